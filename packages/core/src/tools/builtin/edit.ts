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
  path: z.string().min(1),
  edits: z
    .array(z.strictObject({ oldText: text.min(1), newText: text, replaceAll: z.boolean().optional() }))
    .min(1)
    .max(MAX_EDITS),
  encoding: encodingParameter,
});

/** Whether the job is too small to be worth a thread. Its diff takes the file's size times the lines changed. */
function isSmall(file: Buffer, edits: Edit[]): boolean {
  const texts = edits.map(({ oldText, newText }) => `${oldText}\n${newText}`).join("\n");
  if (file.length + texts.length > ON_LOOP_BYTES || edits.some((edit) => edit.replaceAll)) return false;
  return texts.split("\n").length <= ON_LOOP_LINES;
}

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
