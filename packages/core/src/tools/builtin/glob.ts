import { inWorkspace } from "../in-workspace.ts";
import { globDialect } from "../mend/dialects.ts";
import { collectResults, searchParameters, type SearchParams } from "./search-results.ts";

export const globTool = inWorkspace<SearchParams>({
  name: "glob",
  description: "List files that match a glob such as src/**/*.ts. A pattern with no slash matches at any depth.",
  parameters: searchParameters,
  groups: ["fs"],
  profiles: ["coding"],
  dialect: globDialect,
  everyday: true,
  changes: () => false,
  parallel: true,
  execute: ({ pattern, path = ".", limit }, call) =>
    collectResults(call, "files", limit, (signal) => call.sandbox.glob({ pattern, path, signal }), String),
});
