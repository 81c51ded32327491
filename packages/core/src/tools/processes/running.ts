import { randomBytes } from "node:crypto";
import { PassThrough } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import type { ExecRequest } from "@muster/sandbox";
import { type App, perApp } from "../../kernel/context.ts";
import { logFailure, toPublicError } from "../../kernel/failures.ts";
import { remote } from "../../kernel/remote.ts";
import type { WorkspaceCall } from "../in-workspace.ts";
import { type LogSlice, ProcessLog } from "./process-log.ts";
import { deleteProcess, type Ending, endProcess, insertProcess } from "./records.ts";

const RETRY_MS = 1000;

interface Running {
  log: ProcessLog;
  stdin: PassThrough;
  confinedAs: string | undefined;
  killer: AbortController;
  /** Settles once the ending is in the database. */
  recorded: Promise<void>;
}

export type ProcessAction = { id: string; offset: number } & (
  | { action: "read" | "kill" }
  /** With `confinedAs` nobody was asked, so it is only for a process that is confined in the same way. */
  | { action: "write"; data: string; eof: boolean; confinedAs?: string | undefined }
);

/** The `rule` of the refusal of such a write. */
export const LESS_CONFINED_RULE = "process.lessConfined";

const stateOf = perApp((app) => {
  const state = { running: new Map<string, Running>(), stopping: false };
  reachProcess.serve(app);
  app.onStop(async () => {
    state.stopping = true;
    await Promise.all(Array.from(state.running.values(), kill));
  });
  return state;
});

function kill({ killer, recorded }: Running): Promise<void> {
  killer.abort();
  return recorded;
}

function write({ stdin }: Running, data: string, eof: boolean, limit: number): void {
  if (!stdin.writable) throw new MusterError("tool_error", "The process's input is closed.");
  if (stdin.writableLength > limit) {
    throw new MusterError(
      "tool_error",
      `The process has over ${limit} bytes of unread input (limits.processLogBytes).`,
    );
  }
  if (eof) stdin.end(data);
  else stdin.write(data);
}

/** Null if the process has ended, and its record then has the rest. */
export const reachProcess = remote("process", async (app: App, asked: ProcessAction): Promise<LogSlice | null> => {
  const running = stateOf(app).running.get(asked.id);
  if (!running) return null;
  if (asked.action === "kill") return kill(running).then(() => null);
  if (asked.action === "write" && asked.confinedAs && asked.confinedAs !== running.confinedAs)
    throw new MusterError("forbidden", "The process has more rights than this work.", { rule: LESS_CONFINED_RULE });
  if (asked.action === "write") write(running, asked.data, asked.eof, app.config.current.limits.processLogBytes);
  return running.log.from(asked.offset);
});

/** Keeps trying, as the process would otherwise read as running for as long as this gateway does. */
async function record(app: App, change: () => Promise<void>): Promise<void> {
  for (;;) {
    try {
      return await change();
    } catch (error) {
      if (stateOf(app).stopping) return logFailure(app, "Could not record the end of a process", error);
      await sleep(RETRY_MS);
    }
  }
}

/** Returns the process's id once it runs. From then on it outlives the call. */
export async function startProcess(
  call: WorkspaceCall,
  request: Pick<ExecRequest, "workdir" | "env" | "timeoutMs"> & { command: string },
): Promise<string> {
  const { ctx, sandbox, signal, limits } = call;
  const { app } = ctx;
  const { running } = stateOf(app);
  const id = `proc-${randomBytes(6).toString("hex")}`;
  const [log, stdin, killer] = [new ProcessLog(limits.processLogBytes), new PassThrough(), new AbortController()];
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  const start = Promise.withResolvers<void>();
  const recorded = Promise.withResolvers<void>();
  let started = false;

  async function run(): Promise<void> {
    let ending: Ending;
    try {
      await insertProcess(ctx, id, request.command);
      signal.throwIfAborted();
      const { exitCode, timedOut } = await sandbox.exec({
        ...request,
        stdin,
        signal: killer.signal,
        onStart: () => ((started = true), start.resolve()),
        onOutput: (stream, chunk) => log.push(decoders[stream].write(chunk)),
      });
      ending = { status: timedOut ? "timed_out" : "exited", exitCode };
      start.resolve();
    } catch (error) {
      if (!started) return record(app, () => deleteProcess(app, id)).then(() => start.reject(error));
      ending = { status: killer.signal.aborted ? "killed" : "lost", exitCode: null };
      if (!killer.signal.aborted) log.push(`\n[${toPublicError(app, error).message}]\n`);
    }
    stdin.destroy();
    log.push(decoders.stdout.end() + decoders.stderr.end());
    await record(app, () => endProcess(app, id, ending, log.from(0)));
  }

  running.set(id, { log, stdin, killer, confinedAs: call.confinedAs, recorded: recorded.promise });
  void run().finally(() => (running.delete(id), recorded.resolve()));
  const cancel = (): void => killer.abort(signal.reason);
  signal.addEventListener("abort", cancel);
  await start.promise.finally(() => signal.removeEventListener("abort", cancel));
  return id;
}
