import { textContent } from "@muster/protocol";
import { z } from "zod";
import type { Detailed } from "../../runs/task-report.ts";
import type { WorkspaceCall } from "../in-workspace.ts";

/** Left free for the note that says why the search stopped. */
const NOTE_BYTES = 100;

export const searchParameters = z.strictObject({
  /** A glob for `glob`, and a Rust regular expression for `grep`. */
  pattern: z.string().min(1).max(10_000),
  /** Where to search. To search an ignored folder, name it here. Default: the workspace. */
  path: z.string().optional().describe("Where to search; default the workspace"),
  /** The most results. */
  limit: z.int().min(1).optional(),
});
export type SearchParams = z.infer<typeof searchParameters>;

/** Gathers results, one to a line, until the model's share is full or a command's time is up. */
export async function collectResults<T, Field extends string>(
  { limits, signal }: WorkspaceCall,
  field: Field,
  limit: number | undefined,
  search: (signal: AbortSignal) => AsyncIterable<T>,
  format: (result: T) => string,
): Promise<Detailed<Record<Field, T[]> & { truncated: boolean }>> {
  const timeout = AbortSignal.timeout(Math.min(Math.ceil(limits.commandSeconds * 1000), 2 ** 31 - 1));
  const results: T[] = [];
  const lines: string[] = [];
  let room = limits.toolOutputModelBytes - NOTE_BYTES;
  let stoppedAt: string | undefined;
  try {
    for await (const result of search(AbortSignal.any([signal, timeout]))) {
      const line = format(result);
      room -= Buffer.byteLength(line) + 1;
      if (room < 0 || results.length === limit) {
        stoppedAt = room < 0 ? "limits.toolOutputModelBytes" : `the limit of ${limit}`;
        break;
      }
      results.push(result);
      lines.push(line);
    }
  } catch (error) {
    if (!timeout.aborted || error !== timeout.reason) throw error;
    stoppedAt = "limits.commandSeconds";
  }
  if (stoppedAt) lines.push(`[Stopped at ${stoppedAt}. Narrow the pattern or the path.]`);
  return {
    content: textContent(lines.join("\n") || "No matches"),
    details: { ...({ [field]: results } as Record<Field, T[]>), truncated: stoppedAt !== undefined },
  };
}
