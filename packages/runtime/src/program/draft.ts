import type { TextBlock, ThinkingBlock } from "@muster/protocol";
import { type LoopRequest, MAX_REPLY_CHARS } from "../types.ts";
import { ProgramFault } from "./types.ts";

/** What a program has streamed since its last stored message. */
export class Draft {
  readonly #request: LoopRequest;
  #blocks: (TextBlock | ThinkingBlock)[] = [];
  #chars = 0;

  constructor(request: LoopRequest) {
    this.#request = request;
  }

  add(channel: "text" | "thinking", text: string): void {
    if (!text || this.#request.signal.aborted) return;
    this.#chars += text.length;
    if (this.#chars > MAX_REPLY_CHARS) {
      throw new ProgramFault(`streamed a reply over the limit of ${MAX_REPLY_CHARS} characters`);
    }
    const last = this.#blocks.at(-1);
    if (channel === "text" && last?.type === "text") last.text += text;
    else if (channel === "thinking" && last?.type === "thinking") last.thinking += text;
    else this.#blocks.push(channel === "text" ? { type: "text", text } : { type: "thinking", thinking: text });
    this.#request.onDelta(channel, text);
  }

  take(): (TextBlock | ThinkingBlock)[] {
    this.#chars = 0;
    return this.#blocks.splice(0);
  }
}
