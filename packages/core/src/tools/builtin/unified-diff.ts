import { FILE_HEADERS_ONLY, formatPatch, type StructuredPatch, structuredPatch } from "diff";

/** A diff is quadratic in the lines changed, and takes memory for each line compared. */
const MAX_DIFF_MS = 250;
const MAX_LINES = 250_000;
const MAX_DIFF_CHARS = 1_000_000;
const CONTEXT_LINES = 3;
const BLOCK_BYTES = 4096;
const LF = 0x0a;

/** How many bytes, in whole blocks, are the same in both files. `block` takes the one that lies `bytes` in from an end. */
function sharedBytes(before: Buffer, after: Buffer, block: (file: Buffer, bytes: number) => Buffer): number {
  const most = Math.min(before.length, after.length) - BLOCK_BYTES;
  let bytes = 0;
  while (bytes < most && block(before, bytes).equals(block(after, bytes))) bytes += BLOCK_BYTES;
  return bytes;
}

function countLines(bytes: Buffer): number {
  let lines = 0;
  for (let at = 0; at < bytes.length; at++) if (bytes[at] === LF) lines++;
  return lines;
}

/** The lines at the start that a diff can do without, and their size. */
function spareHead(before: Buffer, after: Buffer): { lines: number; bytes: number } {
  const shared = sharedBytes(before, after, (file, at) => file.subarray(at, at + BLOCK_BYTES));
  let head = before.subarray(0, shared);
  for (let line = 0; line <= CONTEXT_LINES; line++) head = head.subarray(0, head.subarray(0, -1).lastIndexOf(LF) + 1);
  return { lines: countLines(head), bytes: head.length };
}

function spareTailBytes(before: Buffer, after: Buffer): number {
  const shared = sharedBytes(before, after, (file, at) => file.subarray(-at - BLOCK_BYTES, file.length - at));
  let tail = before.subarray(before.length - shared);
  for (let line = 0; line <= CONTEXT_LINES; line++) tail = tail.subarray(tail.indexOf(LF) + 1 || tail.length);
  return tail.length;
}

/** Undefined if it would take too long or be too large. Only the stretch that changed is split into lines and compared. */
export function unifiedDiff(path: string, before: Buffer, after: Buffer): string | undefined {
  const head = spareHead(before, after);
  const [oldRest, newRest] = [before.subarray(head.bytes), after.subarray(head.bytes)];
  const tailBytes = spareTailBytes(oldRest, newRest);
  const compare = (leftOut: number): StructuredPatch | undefined => {
    const middle = (rest: Buffer): string => rest.toString("utf8", 0, rest.length - leftOut);
    if ([oldRest, newRest].some((rest) => countLines(rest.subarray(0, rest.length - leftOut)) > MAX_LINES))
      return undefined;
    const options = { context: CONTEXT_LINES, timeout: MAX_DIFF_MS };
    return structuredPatch(path, path, middle(oldRest), middle(newRest), undefined, undefined, options);
  };
  let patch = compare(tailBytes);
  // Among repeated lines a change slides down, and may reach the cut. Git would take that for the file's end.
  const lastLines = patch?.hunks.at(-1)?.lines.slice(-CONTEXT_LINES) ?? [];
  if (tailBytes > 0 && lastLines.some((line) => !line.startsWith(" "))) patch = compare(0);
  if (!patch) return undefined;
  for (const hunk of patch.hunks) {
    hunk.oldStart += head.lines;
    hunk.newStart += head.lines;
  }
  const diff = formatPatch(patch, FILE_HEADERS_ONLY);
  return diff.length > MAX_DIFF_CHARS ? undefined : diff;
}
