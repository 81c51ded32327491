// These run in a worker thread for all but small files.
import { isAscii as isAsciiBytes, isUtf8 } from "node:buffer";
import { spellOut } from "@muster/sandbox/look-alike";
import { BINARY, encodeFile, encodingOf, isAscii, isBinary, isPlainUtf8, NAME_IT, refuse } from "./encodings.ts";
import { lineAt, nearMatch, occurrences } from "./find-text.ts";

const MAX_REPLACEMENTS = 10_000;
const SHOWN_CHARS = 2000;

export interface Edit {
  oldText: string;
  newText: string;
  replaceAll?: boolean | undefined;
}

interface Match {
  index: number;
  edit: Edit;
  start: number;
  end: number;
}

/** The file with CRLF read as LF, and the way back from an offset in that to one in the file itself. */
function withLf(file: string): { text: string; trueOffset: (offset: number) => number } {
  if (!file.includes("\r\n")) return { text: file, trueOffset: (offset) => offset };
  const pieces: string[] = [];
  const starts: [lf: number, real: number][] = [];
  // A piece at a time, since a replacement takes memory for each line.
  for (let [lf, real] = [0, 0]; real < file.length;) {
    const end = real + (file[real + 1023] === "\r" ? 1023 : 1024);
    const piece = file.slice(real, end).split("\r\n").join("\n");
    pieces.push(piece);
    starts.push([lf, real]);
    [lf, real] = [lf + piece.length, end];
  }
  return {
    text: pieces.join(""),
    trueOffset(offset) {
      let [lf, real] = starts.findLast(([start]) => start <= offset) ?? [0, 0];
      for (; lf < offset; lf++) real += file.startsWith("\r\n", real) ? 2 : 1;
      return real;
    },
  };
}

function explainMiss(file: string, oldText: string): string {
  const near = nearMatch(file, oldText);
  if (!near) return "it must match exactly, whitespace included";
  const found = file.slice(near.start, near.end);
  let same = 0;
  while (found.length > SHOWN_CHARS && same < found.length && found[same] === oldText[same]) same++;
  const from = Math.max(0, same - 40);
  const shown = spellOut(found.slice(from, from + SHOWN_CHARS));
  const whole = found.length <= SHOWN_CHARS;
  return `line ${lineAt(file, near.start + from)} has a near match, ${whole ? "which is" : "a part of which is"} ${shown}`;
}

function locate(file: string, edits: Edit[], whyMissing: typeof explainMiss): Match[] {
  const lf = withLf(file);
  const matches: Match[] = [];
  for (const [index, edit] of edits.entries()) {
    const { oldText, replaceAll } = edit;
    // A caller who spells out carriage returns means them, and may be changing them.
    const { text, trueOffset } = oldText.includes("\r") ? { text: file, trueOffset: Number } : lf;
    let last: number | undefined;
    for (const at of occurrences(text, oldText)) {
      if (last !== undefined && !replaceAll) {
        const lines = `lines ${lineAt(text, last)} and ${lineAt(text, at)}`;
        refuse(
          `edits[${index}].oldText occurs more than once, first at ${lines}; add the text around it, or set replaceAll`,
        );
      }
      if (last !== undefined && at < last + oldText.length) continue;
      last = at;
      if (matches.push({ index, edit, start: trueOffset(at), end: trueOffset(at + oldText.length) }) > MAX_REPLACEMENTS)
        refuse(`One call makes at most ${MAX_REPLACEMENTS} replacements`);
    }
    if (last === undefined) refuse(`edits[${index}].oldText is not in the file; ${whyMissing(text, oldText)}`);
  }
  return matches.toSorted((a, b) => a.start - b.start);
}

/** Lines that stay keep their endings, counted from either end of the match. New ones take the ending found there. */
function withEndings({ oldText, newText }: Edit, matched: string, endingAfter: () => string): string {
  if (oldText.includes("\r") || !newText.includes("\n")) return newText;
  const endings = matched.match(/\r?\n/g) ?? [];
  const [before, after] = [oldText.split("\n"), newText.split("\n")];
  let kept = 0;
  while (kept < Math.min(before.length, after.length) && before.at(-1 - kept) === after.at(-1 - kept)) kept++;
  const spare = endings.at(-1) ?? endingAfter();
  return after
    .map((line, at) => {
      const fromEnd = at - (after.length - 1);
      if (fromEnd === 0) return line;
      return line + (line.endsWith("\r") ? "\n" : ((-fromEnd < kept ? endings.at(fromEnd) : endings[at]) ?? spare));
    })
    .join("");
}

function replace(file: string, matches: Match[], maxGrowth: number): string {
  const lastBreak = file.lastIndexOf("\n");
  let nextBreak = -1;
  let result = "";
  let last: Match | undefined;
  for (const next of matches) {
    if (last && next.start < last.end) refuse(`edits[${last.index}] and edits[${next.index}] overlap; merge them`);
    const text = withEndings(next.edit, file.slice(next.start, next.end), () => {
      if (nextBreak < next.end) nextBreak = next.end > lastBreak ? lastBreak : file.indexOf("\n", next.end);
      return file[nextBreak - 1] === "\r" ? "\r\n" : "\n";
    });
    result += file.slice(last?.end ?? 0, next.start) + text;
    if (result.length - next.end > maxGrowth) refuse(`The file would grow by more than ${maxGrowth} characters`);
    last = next;
  }
  return result + file.slice(last?.end ?? 0);
}

/** For a file that is not valid UTF-8. Unless it is `marked` as that, only ASCII can be put in, and only where a character is sure to begin. */
function editBytes(data: Buffer, marked: boolean, edits: Edit[], maxGrowth: number): { after: Buffer; count: number } {
  const file = data.toString("latin1");
  const asBytes = (text: string): string => Buffer.from(text).toString("latin1");
  const plain = edits.map((edit) => ({ ...edit, oldText: asBytes(edit.oldText), newText: asBytes(edit.newText) }));
  const matches = locate(file, plain, () => `the file is not UTF-8, so to match more than ASCII, ${NAME_IT}`);
  for (const { index, edit, start } of marked ? [] : matches) {
    if (!isAscii(edit.newText)) refuse(`The file is not UTF-8, and edits[${index}].newText is not ASCII; ${NAME_IT}`);
    // In Shift-JIS, GBK and Big5, a character's second byte may be an ASCII one.
    if ((data[start - 1] ?? 0) >= 0x80 && (data[start] ?? 0) >= 0x30)
      refuse(`The file is not UTF-8, and edits[${index}].oldText may begin inside a character; ${NAME_IT}`);
  }
  return { after: Buffer.from(replace(file, matches, maxGrowth), "latin1"), count: matches.length };
}

export interface Edited {
  after: Uint8Array;
  count: number;
  diff: string | undefined;
}

/** Every edit is matched against the original, and every byte outside the matches is kept. */
export async function applyEdits(
  bytes: Uint8Array,
  { path, edits, encoding: named }: { path: string; edits: Edit[]; encoding?: string | undefined },
  maxGrowth: number,
): Promise<Edited> {
  const { unifiedDiff } = await import("./unified-diff.ts");
  const data = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const encoding = await encodingOf(data, named);
  const utf8 = isPlainUtf8(encoding);
  if (isBinary(data, encoding)) refuse(`${path} is ${BINARY}`);
  if (utf8 && !isUtf8(data)) {
    const edited = editBytes(data, encoding.mark.length > 0, edits, maxGrowth);
    return { ...edited, diff: unifiedDiff(path, data, edited.after) };
  }
  if (!utf8 && isUtf8(data) && !isAsciiBytes(data) && !data.includes(0))
    refuse(`${path} is UTF-8, not ${encoding.name}`);
  const body = data.subarray(encoding.mark.length);
  const file = encoding.decode(body);
  if (!utf8 && !encoding.encode(file).equals(body)) refuse(`${path} has bytes that ${encoding.name} would not keep`);
  const matches = locate(file, edits, explainMiss);
  const text = replace(file, matches, maxGrowth);
  const after = encodeFile(text, encoding);
  const diff = utf8 ? unifiedDiff(path, data, after) : unifiedDiff(path, Buffer.from(file), Buffer.from(text));
  return { after, count: matches.length, diff };
}
