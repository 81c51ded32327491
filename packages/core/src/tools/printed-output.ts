import { headAndTail, OutputBuffer } from "@muster/sandbox";
import { type App, SYSTEM } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { printingOn } from "../runs/printed.ts";
import { keepPrinted } from "../tasks/ledger.ts";
import { PlainTextStream } from "./builtin/terminal-text.ts";

/** A call that ends sooner than this after its first output costs no statement. A killed gateway loses this much. */
const SAVE_AFTER_MS = 1000;

/** Keeps what a task's call prints, in case the call never gets to give its result. */
export class PrintedOutput {
  readonly #app: App;
  readonly #task: { id: string; lease: number };
  readonly #maxBytes: number;
  readonly #cleaner = new PlainTextStream();
  readonly #lines: OutputBuffer;
  #timer: NodeJS.Timeout | undefined;
  #saving: Promise<void> | undefined;
  #unsaved = false;
  #closed = false;

  constructor(app: App, task: { id: string; lease: number }) {
    const { toolOutputModelBytes, toolOutputKeptBytes } = app.config.current.limits;
    this.#app = app;
    this.#task = task;
    this.#maxBytes = Math.min(toolOutputModelBytes, toolOutputKeptBytes);
    this.#lines = new OutputBuffer(this.#maxBytes);
  }

  get lease(): number {
    return this.#task.lease;
  }

  push(text: string): void {
    if (this.#closed) return;
    printingOn(this.#app).set(this.#task.id, this);
    this.#lines.push(Buffer.from(this.#cleaner.push(text)));
    this.#unsaved = true;
    this.#saveSoon();
  }

  text(): string {
    const { secrets } = this.#app;
    // Taking terminal codes out can join the parts of a secret.
    const open = headAndTail(secrets.text(this.#cleaner.end()), Math.floor(this.#maxBytes / 2)).text;
    return secrets.text(this.#lines.text(this.#maxBytes - Buffer.byteLength(open))) + open;
  }

  /** No save comes after this, so none can be taken for the next call's. A gateway that shuts down saves the rest. */
  async close(signal: AbortSignal): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#saving;
    if (this.#unsaved && signal.aborted && signal.reason !== LEASE_LOST) await this.#save();
    const printing = printingOn(this.#app);
    if (printing.get(this.#task.id) === this) printing.delete(this.#task.id);
  }

  #saveSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#saving = this.#save().then(() => {
        this.#timer = undefined;
        if (this.#unsaved && !this.#closed) this.#saveSoon();
      });
    }, SAVE_AFTER_MS);
  }

  async #save(): Promise<void> {
    this.#unsaved = false;
    await this.#app.db
      .transaction(SYSTEM, async (tx) => keepPrinted(tx, this.#task, this.text()))
      .catch((error: unknown) => logFailure(this.#app, "Could not save a command's output", error));
  }
}
