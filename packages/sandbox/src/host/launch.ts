import { type ChildProcess, fork } from "node:child_process";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { explain } from "../system-error.ts";
import { within } from "../within.ts";
import { killTree, type Tree } from "./kill-trees.ts";
import type { Addressed, Ending, Order, Program, Report } from "./launcher/messages.ts";

/** The launcher ended first. What it was running has been killed. */
export interface Lost {
  type: "lost";
  cause: string;
}

export interface Launched {
  order(order: Order): void;
  /** If the launcher does not obey in time, it is killed too. */
  kill(): void;
  /** Never rejects. */
  ending: Promise<Ending | Lost>;
}

type Listener = (report: Exclude<Report, Ending>) => void;

/** Far longer than a launcher needs to start or to kill a command. */
export const STALL_MS = 10_000;
/** A launcher keeps the memory that a flood of output took, so after this much it is replaced once it is idle. */
const REPLACE_AFTER_BYTES = 32 * 1024 * 1024;
// The bundle is flat, so there the entry lies beside this code.
const ENTRY = join(import.meta.dirname, import.meta.url.endsWith(".ts") ? "launcher/launcher.ts" : "launcher.js");

/** The gateway's end of the launcher process. It keeps the gateway alive only while a command runs. */
class Launcher {
  readonly #child: ChildProcess;
  readonly #running = new Map<number, { tree: Tree; listener: Listener; end(ending: Ending | Lost): void }>();
  #nextSlot = 0;
  #relayedBytes = 0;
  gone = false;

  constructor() {
    const { PATH, LD_LIBRARY_PATH } = process.env;
    this.#child = fork(ENTRY, {
      cwd: "/",
      env: { PATH, LD_LIBRARY_PATH, TMPDIR: resolve(tmpdir()) },
      execArgv: ["--disable-sigusr1", "--max-semi-space-size=1"],
      // A signal to the gateway's process group must not reach it.
      detached: true,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
      serialization: "advanced",
    })
      .on("message", (message) => this.#hear(message as Addressed<Report>))
      .on("error", ({ message, code, errno }: NodeJS.ErrnoException) => {
        if (!this.#child.pid) this.#endAll({ type: "failed", message, code, errno });
      })
      .on("close", (code, signal) => this.#endAll({ type: "lost", cause: signal ?? `exit code ${code}` }));
  }

  start(program: Program, listener: Listener): Launched {
    const slot = this.#nextSlot++;
    const { promise: ending, resolve: end } = Promise.withResolvers<Ending | Lost>();
    // A failure to send means that the launcher has ended, which its own events tell.
    const order = (message: Order): void => {
      if (this.#child.connected) this.#child.send([slot, message] satisfies Addressed<Order>, () => {});
    };
    order({ type: "start", program });
    this.#running.set(slot, { tree: { marker: program.marker }, listener, end });
    this.#child.ref();
    const kill = (): void => {
      order({ type: "kill" });
      void within(STALL_MS, ending).then((ended) => ended || this.#child.kill("SIGKILL"));
    };
    return { order, kill, ending };
  }

  #hear([slot, report]: Addressed<Report>): void {
    const command = this.#running.get(slot);
    if (!command) return;
    if (report.type === "started") command.tree.pid = report.pid;
    if (report.type === "output") this.#relayedBytes += report.chunk.length;
    if (report.type !== "ended" && report.type !== "failed") return command.listener(report);
    this.#running.delete(slot);
    if (this.#running.size === 0) this.#rest();
    command.end(report);
  }

  #rest(): void {
    this.#child.unref();
    this.#child.channel?.unref();
    if (this.#relayedBytes < REPLACE_AFTER_BYTES) return;
    this.gone = true;
    if (this.#child.connected) this.#child.disconnect();
  }

  #endAll(ending: Ending | Lost): void {
    this.gone = true;
    for (const { tree, end } of this.#running.values()) {
      if (ending.type === "lost") void Promise.allSettled([killTree(tree)]).then(() => end(ending));
      else end(ending);
    }
    this.#running.clear();
  }
}

let launcher: Launcher | undefined;

/** All commands share one launcher, which the first of them starts. */
export function launch(program: Program, listener: Listener): Launched {
  try {
    if (!launcher || launcher.gone) launcher = new Launcher();
  } catch (error) {
    throw explain(error, "Cannot start the process that runs commands");
  }
  return launcher.start(program, listener);
}
