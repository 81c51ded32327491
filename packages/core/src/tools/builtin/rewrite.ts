// This runs in a worker thread for all but small files.
import { isUtf8 } from "node:buffer";
import { encodeFile, encodingOf, isAscii, isBinary, isPlainUtf8, NAME_IT, namedEncoding, refuse } from "./encodings.ts";

const SAMPLE_BYTES = 64 * 1024;
const LONE_LF = /(?<!\r)\n/;

function toCrlf(text: string): string {
  // A piece at a time, since a replacement takes memory for each line.
  return text.replace(/[^]{1,4096}/g, (piece) => piece.split("\n").join("\r\n"));
}

/** What to store for `content` in place of a file that began with `bytes`, and what of that file's form was kept. */
export async function rewrite(
  bytes: Uint8Array,
  { path, content, encoding: named }: { path: string; content: string; encoding?: string | undefined },
): Promise<{ data: Uint8Array; notes: string[] }> {
  const old = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const was = await encodingOf(old, named);
  const asked = named === undefined ? was : await namedEncoding(named);
  // Two names for one encoding write a mark alike.
  const encoding = was.mark.length === 0 || asked.encode("\uFEFF").equals(was.mark) ? was : asked;
  const binary = isBinary(old, was);
  const unknown = isPlainUtf8(was) && was.mark.length === 0 && !binary && !isUtf8(old);
  if (unknown && content.includes("\uFFFD"))
    refuse(`${path} is not UTF-8, and U+FFFD would replace characters that were not read; to read them, ${NAME_IT}`);
  if (unknown && named === undefined && !isAscii(content))
    refuse(`${path} is not UTF-8, and the content is not ASCII; ${NAME_IT}, or "utf-8" to convert it`);
  const sample = binary ? "" : was.decode(old.subarray(0, SAMPLE_BYTES));
  // A script cannot start with CRLF, and a caller who spells out carriage returns means them.
  const hadCrlf = sample.includes("\r\n") && content.includes("\n") && !content.includes("\r");
  const crlf = hadCrlf && !LONE_LF.test(sample) && !content.startsWith("#!");
  const notes = [
    (!isPlainUtf8(encoding) || encoding !== was || (unknown && named !== undefined)) &&
      `It is saved as ${encoding.name}.`,
    encoding.mark.length > 0 && "Its byte order mark was kept.",
    binary && named === undefined && "It held NUL bytes, as a binary file or UTF-16 does, and is now UTF-8.",
    hadCrlf && (crlf ? "Its CRLF line endings were kept." : "It had CRLF line endings, and now has only LF."),
  ];
  return {
    data: encodeFile(crlf ? toCrlf(content) : content, encoding),
    notes: notes.filter((note) => note !== false),
  };
}
