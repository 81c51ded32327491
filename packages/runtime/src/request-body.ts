// Each request of a run repeats the one before. So a long text is written as JSON once, and its bytes are sent again.
import { randomUUID } from "node:crypto";

const LONG_CHARS = 1000;
/** Where the wire formats have the conversation. */
const CONVERSATION_KEYS = ["messages", "input", "contents"];

/** The bodies of one run's requests, one after another. */
export class RequestBodies {
  /** It is never sent or stored, so no text can hold it. */
  readonly #mark = randomUUID();
  /** Those of the latest request, by the text. */
  #encoded = new Map<string, Buffer>();
  #marked: Buffer[] = [];

  /** A copy of the payload for the SDK, with a numbered mark in the place of each long text. */
  shorten(payload: object): object {
    const earlier = this.#encoded;
    this.#encoded = new Map();
    this.#marked = [];
    const walk = (value: unknown): unknown => {
      if (Array.isArray(value)) return value.map(walk);
      if (typeof value === "object" && value !== null)
        return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, walk(each)]));
      if (typeof value !== "string" || value.length < LONG_CHARS) return value;
      const bytes = earlier.get(value) ?? Buffer.from(JSON.stringify(value)).subarray(1, -1);
      this.#encoded.set(value, bytes);
      return `${this.#mark}${this.#marked.push(bytes) - 1}${this.#mark}`;
    };
    const entries = Object.entries(payload);
    return Object.fromEntries(entries.map(([key, each]) => [key, CONVERSATION_KEYS.includes(key) ? walk(each) : each]));
  }

  /** The whole body, from the JSON that the SDK made of a shortened payload. */
  pieces(json: string): Buffer[] {
    return json
      .split(this.#mark)
      .map((part, at) => (at % 2 ? (this.#marked[Number(part)] as Buffer) : Buffer.from(part)));
  }
}
