// A file's encoding is what its byte order mark or the caller says, and otherwise UTF-8. It is never guessed.
import { MusterError } from "@muster/protocol";

export interface Encoding {
  name: string;
  /** Empty if the file has none. */
  mark: Buffer;
  encode(text: string): Buffer;
  decode(bytes: Buffer): string;
  /** Turns one chunk after another into UTF-8. */
  transcoder: () => (chunk: Buffer) => Buffer;
}

const NO_MARK = Buffer.alloc(0);
const MARKS = Object.entries({
  efbbbf: "UTF-8",
  fffe0000: "UTF-32LE",
  "0000feff": "UTF-32BE",
  fffe: "UTF-16LE",
  feff: "UTF-16BE",
});

const UTF8: Encoding = {
  name: "UTF-8",
  mark: NO_MARK,
  encode: (text) => Buffer.from(text),
  decode: (bytes) => bytes.toString(),
  transcoder: () => (chunk) => chunk,
};

export const BINARY =
  'a binary file, or UTF-16 with no byte order mark, which needs the encoding "utf-16le" or "utf-16be"';
export const NAME_IT = 'give its encoding, such as "windows-1252" or "shift_jis"';

export async function namedEncoding(name: string): Promise<Encoding> {
  if (/^utf-?8$/i.test(name)) return UTF8;
  const { default: iconv } = await import("iconv-lite");
  // It also knows some that are not for text, and some that choose a byte order by guessing.
  const unfit = /^(base64|hex|utf16|utf32|ucs4)$/i.test(name.replace(/[^a-z\d]/gi, ""));
  if (unfit || !iconv.encodingExists(name)) {
    throw new MusterError(
      "tool_error",
      `"${name}" is not an encoding such as utf-8, utf-16le, windows-1252 or shift_jis`,
    );
  }
  return {
    name,
    mark: NO_MARK,
    encode: (text) => iconv.encode(text, name),
    decode: (bytes) => iconv.decode(bytes, name, { stripBOM: false }),
    transcoder() {
      const decoder = iconv.getDecoder(name, { stripBOM: false });
      return (chunk) => Buffer.from(decoder.write(chunk));
    },
  };
}

/** The encoding of a file that begins with `start`. Its mark counts before the caller's word. */
export async function encodingOf(start: Buffer, named = "UTF-8"): Promise<Encoding> {
  const hex = start.toString("hex", 0, 4);
  const [mark, name] = MARKS.find(([each]) => hex.startsWith(each)) ?? ["", named];
  return { ...(await namedEncoding(name)), mark: Buffer.from(mark, "hex") };
}

export function isPlainUtf8({ name }: Encoding): boolean {
  return name === UTF8.name;
}

/** UTF-16 with no mark counts too, until its encoding is given. */
export function isBinary(start: Buffer, encoding: Encoding): boolean {
  return isPlainUtf8(encoding) && start.subarray(0, 64 * 1024).includes(0);
}

export function isAscii(text: string): boolean {
  return Buffer.byteLength(text) === text.length;
}

/** A whole file, with one mark if the encoding has one. Refuses a text that would not read back the same. */
export function encodeFile(whole: string, encoding: Encoding): Buffer {
  const text = encoding.mark.length > 0 ? whole.replace(/^\uFEFF/, "") : whole;
  const bytes = encoding.encode(text);
  const back = isPlainUtf8(encoding) ? text : encoding.decode(bytes);
  if (back === text) return Buffer.concat([encoding.mark, bytes]);
  let at = 0;
  while (text[at] === back[at]) at++;
  const [character] = text.slice(at, at + 2);
  refuse(`${encoding.name} cannot hold ${JSON.stringify(character)}`);
}

export function refuse(reason: string): never {
  throw new MusterError("tool_error", `${reason}. Nothing was changed.`);
}
