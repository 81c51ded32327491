import { headOf } from "@muster/sandbox";
import { z } from "zod";
import { inWorkspace } from "../in-workspace.ts";
import { grepDialect } from "../mend/dialects.ts";
import { collectResults, searchParameters } from "./search-results.ts";

const MAX_LINE_BYTES = 1000;

const parameters = searchParameters.extend({
  glob: z.string().max(10_000).optional(),
  context: z.int().min(0).max(100).optional(),
});

export const grepTool = inWorkspace<z.infer<typeof parameters>>({
  name: "grep",
  description: "Search file contents with a regular expression; (?i) ignores case. Gives path:line:text.",
  parameters,
  groups: ["fs"],
  profiles: ["coding"],
  dialect: grepDialect,
  everyday: true,
  changes: () => false,
  parallel: true,
  execute: ({ pattern, path = ".", limit, glob, context }, call) =>
    collectResults(
      call,
      "matches",
      limit,
      async function* (signal) {
        for await (const match of call.sandbox.grep({ pattern, path, glob, context, signal })) {
          const start = headOf(match.text, MAX_LINE_BYTES);
          yield start === match.text ? match : { ...match, text: `${start}[... line cut]` };
        }
      },
      (match) => `${match.path}:${match.line}${match.context ? "-" : ":"}${match.text}`,
    ),
});
