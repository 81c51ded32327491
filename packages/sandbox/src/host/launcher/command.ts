import { once } from "node:events";
import { constants } from "node:os";
import type { Readable, Writable } from "node:stream";
import { DRAIN_MS, within } from "../../within.ts";
import { killGroup, killTree } from "../kill-trees.ts";
import type { Order, Program, Report } from "./messages.ts";
import { type Started, startProgram } from "./start-program.ts";

/** How far a running command's output may get ahead of the gateway. */
const AHEAD_BYTES = 256 * 1024;
/** More than its pipes can hold, so that a busy gateway still gets all that the shell wrote before it exited. */
const AHEAD_BYTES_AFTER_EXIT = 8 * 1024 * 1024;

type Tell = (report: Report, sent?: () => void) => void;

/** One command inside the launcher, from its start until nothing of it is left. */
export class Command {
  /** Never rejects. */
  readonly over: Promise<void>;
  readonly #tell: Tell;
  readonly #killer = new AbortController();
  readonly #outputs: Readable[] = [];
  #input: Writable | null = null;
  #room = AHEAD_BYTES;

  constructor(program: Program, tell: Tell) {
    this.#tell = tell;
    const { signal } = this.#killer;
    this.over = startProgram(program, signal, (started) => this.#supervise(started, program.marker)).then(
      (exitCode) => tell({ type: "ended", exitCode }),
      ({ message, code, errno }: NodeJS.ErrnoException) =>
        tell(signal.aborted ? { type: "ended", exitCode: null } : { type: "failed", message, code, errno }),
    );
  }

  obey(order: Exclude<Order, { type: "start" }>): void {
    if (order.type === "kill") this.#killer.abort();
    else if (order.chunk === null) this.#input?.end();
    else this.#input?.write(order.chunk, (error) => error ?? this.#tell({ type: "taken" }));
  }

  async #supervise({ child, ...outputs }: Started, marker: string): Promise<number | null> {
    const { pid } = child;
    const { signal } = this.#killer;
    // A command may close its input at any time.
    this.#input = child.stdin?.on("error", () => {}) ?? null;
    if (pid) this.#tell({ type: "started", pid });
    const drained = Promise.all((["stdout", "stderr"] as const).map((name) => this.#relay(name, outputs[name])));
    try {
      const exited = await within(Infinity, once(child, "exit"), signal);
      this.#makeRoom(AHEAD_BYTES_AFTER_EXIT);
      if (exited && pid && (await within(DRAIN_MS, drained)) && !signal.aborted) {
        killGroup(pid);
      } else {
        await killTree({ pid, marker });
        await within(DRAIN_MS, drained);
      }
      if (!exited) return null;
      return child.signalCode ? 128 + constants.signals[child.signalCode] : child.exitCode;
    } finally {
      this.#input?.destroy();
      for (const output of this.#outputs) output.destroy();
    }
  }

  async #relay(stream: "stdout" | "stderr", output: Readable | null): Promise<void> {
    if (!output) return;
    this.#outputs.push(output);
    output.on("data", (chunk: Buffer) => {
      if ((this.#room -= chunk.length) < 0) output.pause();
      this.#tell({ type: "output", stream, chunk }, () => this.#makeRoom(chunk.length));
    });
    await once(output, "close");
  }

  #makeRoom(bytes: number): void {
    if ((this.#room += bytes) >= 0) for (const output of this.#outputs) output.resume();
  }
}
