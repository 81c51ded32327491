import { inWorkspace } from "../in-workspace.ts";
import { globDialect } from "../mend/dialects.ts";
import { collectResults, searchParameters, type SearchParams } from "./search-results.ts";

/**
 * `*.ts` matches at any depth, `./*.ts` at the top only, and `src/**` anywhere under `src`. A glob that is more than
 * stars also finds an ignored file or folder whose own name it matches.
 *
 * `glob` and `grep` run ripgrep. They include hidden files, skip `.git`, follow no links that they come across, and
 * obey `.ignore` files and, in a git repository, `.gitignore`. Results are in order and relative to the workspace. A
 * search stops at `limit`, `limits.toolOutputModelBytes` or `limits.commandSeconds`, and says so.
 *
 * It also takes `dir_path` and `head_limit`.
 */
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
