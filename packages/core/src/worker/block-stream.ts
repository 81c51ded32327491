import type { App } from "../kernel/context.ts";
import { withLease } from "../runs/lease.ts";
import { accountOf, postPieces } from "../runs/outbox.ts";
import { splitText } from "../runs/split-text.ts";
import { stripScaffolding } from "../sessions/scaffolding.ts";
import type { TaskRow } from "../tasks/records.ts";

/** Sends each piece of a long reply to its conversation as soon as the piece is finished. */
export class BlockStream {
  readonly #app: App;
  readonly #task: TaskRow;
  readonly #conversationId: string;
  readonly #limit: number;
  #buffer = "";
  #began = false;
  #sending: Promise<unknown> = Promise.resolve();

  static async open(app: App, task: TaskRow): Promise<BlockStream | null> {
    const { conversationId } = task;
    const account = conversationId ? await accountOf(app, app.db, conversationId) : undefined;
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

  push(text: string): void {
    const before = Math.floor(this.#buffer.length / this.#limit);
    this.#buffer += text;
    // Thinking that a model writes into its text can only be told from the reply once the message is whole.
    if (
      Math.floor(this.#buffer.length / this.#limit) === before ||
      stripScaffolding(this.#buffer) !== this.#buffer.trim()
    )
      return;
    const pieces = splitText(this.#app.secrets.text(this.#buffer), this.#limit);
    this.#buffer = pieces.pop() ?? "";
    if (pieces.length === 0) return;
    this.#began = true;
    const post = { conversationId: this.#conversationId, taskId: this.#task.id, isReply: true };
    this.#sending = this.#sending.then(() =>
      withLease(this.#app, this.#task, async (tx) => postPieces(tx, post, pieces)),
    );
    this.#sending.catch(() => {});
  }

  /** At the end of a message: what is still to be sent of it, or undefined if none of it has been. */
  async takeRest(): Promise<string | undefined> {
    const rest = this.#began ? this.#buffer : undefined;
    this.#buffer = "";
    this.#began = false;
    await this.#sending;
    return rest;
  }
}
