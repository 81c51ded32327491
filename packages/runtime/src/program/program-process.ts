import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { programEnv } from "@muster/network";
import { inheritedEnv } from "@muster/protocol";
import { jsonLines } from "./json-lines.ts";
import { type Program, ProgramFault } from "./types.ts";

const STDERR_KEPT_CHARS = 16_384;
/** How long the pipes may stay open after the exit, held by a process that left the group. */
const DRAIN_MS = 200;

/** Its input ends when the gateway does, however that ends. Detached, so that a signal to the gateway's group misses it. */
function startGuard(pid: number): ChildProcess {
  const script = 'read -r _; kill -s KILL -- "-$1"';
  return spawn("/bin/sh", ["-c", script, "muster-guard", String(pid)], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
}

function startFault(error: unknown, { cwd }: Program): ProgramFault {
  const { code, message } = error as NodeJS.ErrnoException;
  const missing = existsSync(cwd) ? "there is no such program" : `the folder ${cwd} does not exist`;
  return new ProgramFault(`could not be started: ${code === "ENOENT" ? missing : message}`);
}

/** A running program, in a process group of its own, and the messages to and from it. */
export class ProgramProcess {
  /** The end of what it wrote there, and of the lines on stdout that were no messages. */
  stderr = "";
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #guard: ChildProcess;
  readonly #silence: NodeJS.Timeout;
  readonly #ended: Promise<void>;
  #fault: ProgramFault | undefined;
  #exit: ProgramFault | undefined;
  #killed = false;
  #excuses = 0;

  static async start(program: Program, silenceMs: number): Promise<ProgramProcess> {
    try {
      const env = { ...inheritedEnv(process.env), ...programEnv(), ...program.env };
      const child = spawn(program.command, program.args, { cwd: program.cwd, env, detached: true });
      if (child.pid) return new ProgramProcess(child, child.pid, silenceMs);
      throw await new Promise<Error>((resolve) => child.on("error", resolve));
    } catch (error) {
      throw startFault(error, program);
    }
  }

  private constructor(child: ChildProcessWithoutNullStreams, pid: number, silenceMs: number) {
    this.#child = child;
    this.#guard = startGuard(pid).on("error", (error) => this.kill(`could not be watched: ${error.message}`));
    this.#silence = setTimeout(() => {
      if (this.#excuses === 0) this.kill(`sent nothing for ${silenceMs / 1000} s`);
    }, silenceMs);
    // A write fails only if the program has gone or closed its input, which its exit or its silence reports.
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => this.#log(text));
    const drained = new Promise((resolve) => child.stderr.on("close", resolve));
    this.#ended = new Promise((resolve) => {
      child.on("exit", (code, signal) => {
        const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
        this.#exit = new ProgramFault(`${how} before it answered`);
        this.#killGroup();
        void Promise.race([drained, sleep(DRAIN_MS)]).then(() => resolve());
      });
    });
  }

  /** Never ends quietly: when there is no more to read, it throws the cause. */
  async *messages(): AsyncGenerator<object> {
    try {
      for await (const message of jsonLines(this.#child.stdout, (line) => this.#log(`[stdout] ${line}\n`))) {
        if (this.#fault) break;
        this.#silence.refresh();
        yield message;
      }
    } catch (error) {
      throw this.#fault ?? error;
    }
    await this.#ended;
    throw this.#fault ?? this.#exit ?? new ProgramFault("closed its output");
  }

  /** Settles once the program has taken the message, or has gone. */
  send(message: unknown): Promise<void> {
    return new Promise((resolve) => this.#child.stdin.write(`${JSON.stringify(message)}\n`, () => resolve()));
  }

  /** While the program waits for `work`, its silence is no fault. */
  async excusing<T>(work: () => Promise<T>): Promise<T> {
    this.#excuses++;
    try {
      return await work();
    } finally {
      this.#excuses--;
      this.#silence.refresh();
    }
  }

  kill(cause: string): void {
    this.#fault ??= this.#exit ?? new ProgramFault(cause);
    this.#killGroup();
    this.#child.stdin.destroy();
    this.#child.stdout.destroy();
  }

  async close(): Promise<void> {
    clearTimeout(this.#silence);
    this.kill("was stopped");
    await this.#ended;
    this.#child.stderr.destroy();
  }

  #log(text: string): void {
    this.stderr += text;
    if (this.stderr.length > 2 * STDERR_KEPT_CHARS) this.stderr = this.stderr.slice(-STDERR_KEPT_CHARS);
  }

  /** Only once, since the group's id may later be another's. */
  #killGroup(): void {
    if (this.#killed || !this.#child.pid) return;
    this.#killed = true;
    try {
      process.kill(-this.#child.pid, "SIGKILL");
    } catch {
      // The group is already empty.
    }
    this.#guard.kill("SIGKILL");
  }
}
