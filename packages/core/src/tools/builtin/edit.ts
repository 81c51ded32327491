import { textContent } from "@muster/protocol";
import { z } from "zod";
import { offLoop } from "../../kernel/off-loop.ts";
import { inWorkspace } from "../in-workspace.ts";
import { editDialect } from "../mend/dialects.ts";
import { applyEdits, type Edit, type Edited } from "./apply-edits.ts";
import { encodingParameter } from "./read.ts";

/** Each edit scans the file. */
const MAX_EDITS = 100;
const ON_LOOP_BYTES = 32 * 1024;
const ON_LOOP_LINES = 100;

const text = z.string().refine((each) => each.isWellFormed(), "Cannot hold half of a surrogate pair");

const parameters = z.strictObject({
  /** As for `read`. The file may have up to `limits.toolOutputKeptBytes`. */
  path: z.string().min(1),
  /** If one of them fails, nothing is written. */
  edits: z
    .array(
      z.strictObject({
        /** The text to find. LF in it also matches CRLF, unless it has a carriage return. */
        oldText: text.min(1),
        /** What replaces it. It takes the line ending that was found there. */
        newText: text,
        /** Replaces every occurrence, up to 10,000. */
        replaceAll: z.boolean().optional(),
      }),
    )
    .min(1)
    .max(MAX_EDITS),
  /** As for `read`. Without it, a file that is not UTF-8 takes only ASCII. */
  encoding: encodingParameter,
});

/** Whether the job is too small to be worth a thread. Its diff takes the file's size times the lines changed. */
function isSmall(file: Buffer, edits: Edit[]): boolean {
  const texts = edits.map(({ oldText, newText }) => `${oldText}\n${newText}`).join("\n");
  if (file.length + texts.length > ON_LOOP_BYTES || edits.some((edit) => edit.replaceAll)) return false;
  return texts.split("\n").length <= ON_LOOP_LINES;
}

/**
 * All other bytes are kept, and the file is replaced as `write` does it. If an `oldText` misses only by look-alike
 * characters or whitespace, the error gives the line and the text to use. `diff` is a unified diff, or null if working
 * it out would take over 250 ms, span over 250,000 lines or pass 1 MB.
 *
 * It also takes `file_path`, and `old_string`, `new_string` and `replace_all`, outside `edits` too.
 */
export const editTool = inWorkspace<z.infer<typeof parameters>>({
  name: "edit",
  description: "Replace exact text in a file. Each oldText must occur once in the original and overlap no other.",
  parameters,
  groups: ["fs"],
  profiles: ["coding"],
  dialect: editDialect,
  everyday: true,
  changes: () => true,
  // As JSON, so that no text can pass for the end of one edit and the start of another.
  change: ({ path, ...edits }) => ({ path, text: `It will get these edits:\n${JSON.stringify(edits, null, 2)}` }),
  async execute(params, { sandbox, signal, limits: { toolOutputKeptBytes: maxBytes } }) {
    const { path, edits } = params;
    let edited!: Edited;
    await sandbox.update(path, maxBytes, async (before) => {
      edited = await (isSmall(before, edits)
        ? applyEdits(before, params, maxBytes)
        : offLoop(applyEdits, [before, params, maxBytes], signal));
      signal.throwIfAborted();
      return Buffer.from(edited.after);
    });
    const { count, diff = null } = edited;
    return {
      content: textContent(`Made ${count} ${count === 1 ? "edit" : "edits"} to ${path}`),
      details: { path, diff },
    };
  },
});
