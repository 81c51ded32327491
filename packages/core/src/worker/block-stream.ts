import { partMedia } from "@muster/protocol";
import type { ChannelAccount } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { postPieces } from "../runs/outbox.ts";
import { splitText } from "../runs/split-text.ts";
import { withLease } from "../tasks/holds.ts";
import type { TaskRow } from "../tasks/records.ts";
import type { Spoken } from "./spoken-stream.ts";

/** Sends each piece of a long reply to its conversation as soon as the piece is finished. */
export class BlockStream {
  readonly #app: App;
  readonly #task: TaskRow;
  readonly #conversationId: string;
  readonly #limit: number;
  /** All of the reply so far, and the part of it that is not sent yet. */
  #given = "";
  #buffer = "";
  #began = false;
  #sending: Promise<unknown> = Promise.resolve();

  static open(app: App, task: TaskRow, account: ChannelAccount | undefined): BlockStream | null {
    const { conversationId } = task;
    return conversationId && account?.blockStreaming && account.textLimit
      ? new BlockStream(app, task, conversationId, account.textLimit)
      : null;
  }

  private constructor(app: App, task: TaskRow, conversationId: string, limit: number) {
    this.#app = app;
    this.#task = task;
    this.#conversationId = conversationId;
    this.#limit = limit;
  }

  push({ text, again }: Spoken): void {
    if (again) this.#forget();
    const before = Math.floor(this.#buffer.length / this.#limit);
    this.#given += text;
    this.#buffer += text;
    if (Math.floor(this.#buffer.length / this.#limit) === before) return;
    const pieces = splitText(this.#app.secrets.text(this.#buffer), this.#limit);
    this.#buffer = pieces.pop() ?? "";
    if (pieces.length === 0) return;
    this.#began = true;
    const post = { conversationId: this.#conversationId, taskId: this.#task.id, isReply: true };
    // The files that it names follow at its end.
    const texts = pieces.map((piece) => partMedia(piece).text);
    this.#sending = this.#sending.then(() =>
      withLease(this.#app, this.#task, async (tx) => postPieces(tx, post, texts)),
    );
    this.#sending.catch(() => {});
  }

  /** At the end of a reply: what is still to be sent of `whole`, or undefined if none of it has been. */
  async takeRest(whole: string): Promise<string | undefined> {
    const more = this.#began ? restAfter(this.#given, whole) : undefined;
    const rest = more === undefined ? undefined : this.#buffer + more;
    this.#forget();
    await this.#sending;
    return rest;
  }

  #forget(): void {
    this.#given = this.#buffer = "";
    this.#began = false;
  }
}

/** Undefined unless `whole` starts with `start`. It has a line break between two blocks of text, which a stream has not. */
function restAfter(start: string, whole: string): string | undefined {
  let at = 0;
  for (let index = 0; index < start.length; index++) {
    while (whole[at] === "\n" && start[index] !== "\n") at++;
    if (whole[at++] !== start[index]) return undefined;
  }
  return whole.slice(at);
}
