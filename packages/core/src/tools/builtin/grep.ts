import { headOf } from "@muster/sandbox";
import { z } from "zod";
import { inWorkspace } from "../in-workspace.ts";
import { grepDialect } from "../mend/dialects.ts";
import { collectResults, searchParameters } from "./search-results.ts";

const MAX_LINE_BYTES = 1000;

const parameters = searchParameters.extend({
  /** Searches only the files that match. */
  glob: z.string().max(10_000).optional(),
  /** The lines to add around each match, as `path:line-text`. */
  context: z.int().min(0).max(100).optional(),
});

/**
 * It finds files as `glob` does, skips binary ones unless `path` names one, and cuts lines at 1,000 bytes.
 *
 * It also takes `-i`, `ignoreCase`, `literal`, `include` and `head_limit`, and `-A`, `-B` and `-C` as `context`.
 */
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
