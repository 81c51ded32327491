import { isUtf8 } from "node:buffer";
import { MusterError } from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { NAME_IT } from "./encodings.ts";

/** Left free for the note that says how to go on. */
const NOTE_BYTES = 150;
const NOT_UTF8 = `[This file is not UTF-8: \uFFFD stands for bytes that could not be read. To read or change them, ${NAME_IT}.]\n`;

export interface Page {
  text: string;
  offset: number;
  lines: number;
  /** Null at the end of the file. */
  nextOffset: number | null;
  /** The size limit, and not the caller's, ended the page. */
  truncated: boolean;
  notUtf8?: true;
}

/** Picks a range of lines out of a stream, holding little more than the page itself. */
export class TextPage {
  readonly #offset: number;
  readonly #limit: number;
  readonly #room: number;
  readonly #chunks: Buffer[] = [];
  #bytes = 0;
  #skipped = 0;
  #midLine = false;

  constructor(offset: number, limit: number, maxBytes: number) {
    this.#offset = offset;
    this.#limit = limit;
    this.#room = Math.max(0, maxBytes - NOTE_BYTES);
  }

  /** Returns whether more is needed. */
  push(chunk: Buffer): boolean {
    let start = 0;
    while (this.#skipped < this.#offset - 1) {
      const end = chunk.indexOf(0x0a, start);
      this.#midLine = end < 0 && start < chunk.length;
      if (end < 0) return true;
      start = end + 1;
      this.#skipped++;
    }
    this.#chunks.push(chunk.subarray(start));
    this.#bytes += chunk.length - start;
    // Holding more than fits shows that the file goes on, and keeps a half-read character off the page.
    return this.#bytes <= this.#room + NOTE_BYTES;
  }

  /** Whether all that was taken for the page is valid, apart from a character that is only half read. */
  #isValid(held: Buffer): boolean {
    const spare = this.#bytes > this.#room + NOTE_BYTES ? [0, 1, 2, 3] : [0];
    return spare.some((bytes) => isUtf8(held.subarray(0, held.length - bytes)));
  }

  finish(): Page {
    const offset = this.#offset;
    if (offset > 1 && this.#bytes === 0) {
      const total = this.#skipped + Number(this.#midLine);
      throw new MusterError("tool_error", `offset ${offset} is past the end of the file, whose last line is ${total}`);
    }
    const held = Buffer.concat(this.#chunks);
    const warning = this.#isValid(held) ? "" : NOT_UTF8;
    const size = Math.max(0, this.#room - Buffer.byteLength(warning));
    const available = held.toString().match(/[^\n]*\n|[^\n]+/g) ?? [];
    let room = size;
    const wanted = available.slice(0, this.#limit);
    const overflow = wanted.findIndex((line) => (room -= Buffer.byteLength(line)) < 0);
    const truncated = overflow >= 0;
    const lines = truncated ? Math.max(1, overflow) : wanted.length;
    const nextOffset = truncated || lines < available.length ? offset + lines : null;
    let text = warning + headOf(wanted.slice(0, lines).join(""), size);
    if (overflow === 0) {
      text += `\n\n[Line ${offset} is too long and was cut. Any further lines start at offset ${nextOffset}.]`;
    } else if (nextOffset !== null) {
      text += `\n[Stopped after line ${nextOffset - 1}. Continue with offset ${nextOffset}.]`;
    }
    return { text, offset, lines, nextOffset, truncated, ...(warning && { notUtf8: true }) };
  }
}
