import { textContent } from "@muster/protocol";
import { z } from "zod";
import { inWorkspace } from "../in-workspace.ts";
import { applyEdits } from "./apply-edits.ts";

/** Each edit scans the file, which holds up the event loop. */
const MAX_EDITS = 100;

const parameters = z.strictObject({
  path: z.string().min(1),
  edits: z
    .array(z.strictObject({ oldText: z.string().min(1), newText: z.string() }))
    .min(1)
    .max(MAX_EDITS),
});

export const editTool = inWorkspace<z.infer<typeof parameters>>({
  name: "edit",
  description: "Replace exact text in a file. Each oldText must occur once in the original and overlap no other.",
  parameters,
  changes: () => true,
  async execute({ path, edits }, { sandbox, signal, limits }) {
    const { unifiedDiff } = await import("./unified-diff.ts");
    let diff: string | undefined;
    await sandbox.update(path, limits.toolOutputKeptBytes, (before) => {
      signal.throwIfAborted();
      const after = applyEdits(before, edits);
      diff = unifiedDiff(path, before, after);
      return after;
    });
    return {
      content: textContent(`Made ${edits.length} ${edits.length === 1 ? "edit" : "edits"} to ${path}`),
      details: { path, diff: diff ?? null },
    };
  },
});
