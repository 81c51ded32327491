import { isUtf8 } from "node:buffer";
import { joinEnds } from "./cut-text.ts";

/** With each invalid sequence replaced, as it would be in a string. Decoding costs far more than checking does. */
function validUtf8(bytes: Buffer): Buffer {
  return isUtf8(bytes) ? bytes : Buffer.from(bytes.toString());
}

/** Keeps the two ends of a stream of any length. Once it is full, its second half is a ring. */
export class OutputBuffer {
  readonly #half: number;
  #bytes = Buffer.alloc(0);
  #seen = 0;

  constructor(maxBytes: number) {
    this.#half = Math.ceil(maxBytes / 2);
  }

  push(chunk: Buffer): void {
    const needed = Math.min(this.#seen + chunk.length, 2 * this.#half);
    if (needed > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], Math.min(2 * needed, 2 * this.#half));
    for (let from = 0; from < chunk.length;) {
      const copied = chunk.copy(this.#bytes, this.#next, from);
      from += copied;
      this.#seen += copied;
    }
  }

  /** The size of the stream as text, in which an invalid byte takes three. A lower bound once the buffer overflows. */
  get textBytes(): number {
    return this.#overflowed ? this.#seen : validUtf8(this.#bytes.subarray(0, this.#seen)).length;
  }

  /** `maxBytes` is no more than the buffer was made with. */
  text(maxBytes: number): string {
    if (!this.#overflowed) {
      const all = validUtf8(this.#bytes.subarray(0, this.#seen));
      return all.length <= maxBytes ? all.toString() : joinEnds(all, all, all.length, maxBytes);
    }
    const ring = Buffer.concat([this.#bytes.subarray(this.#next), this.#bytes.subarray(this.#half, this.#next)]);
    return joinEnds(validUtf8(this.#bytes.subarray(0, this.#half)), validUtf8(ring), this.#seen, maxBytes);
  }

  get #next(): number {
    return this.#seen < this.#half ? this.#seen : this.#half + (this.#seen % this.#half);
  }

  get #overflowed(): boolean {
    return this.#seen > 2 * this.#half;
  }
}
