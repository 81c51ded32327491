import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { Writable } from "node:stream";
import { inheritedEnv, MusterError } from "@muster/protocol";
import type { ExecRequest, ExecResult } from "../sandbox.ts";
import { explain, hasCode } from "../system-error.ts";
import { within } from "../within.ts";
import { launch, STALL_MS } from "./launch.ts";
import type { Program } from "./launcher/messages.ts";

const programs = new Map<string, string>();

/** Looked up on the gateway's PATH, so that a call's own cannot choose it. */
export function findProgram(name: string): string {
  const found =
    programs.get(name) ??
    [...(process.env.PATH ?? "").split(delimiter), "/bin"]
      .map((folder) => join(folder, name))
      .find((path) => isAbsolute(path) && existsSync(path));
  if (!found) throw new MusterError("unavailable", `${name} is not installed on the gateway's host`);
  programs.set(name, found);
  return found;
}

export function shellWords(command: ExecRequest["command"]): string[] {
  return typeof command === "string" ? [findProgram("bash"), "--noprofile", "--norc", "-c", "--", command] : command;
}

function programFor({ command, workdir, env, stdin }: ExecRequest): Program {
  const id = randomUUID();
  return {
    argv: shellWords(command),
    cwd: workdir,
    env: { ...inheritedEnv(process.env), ...env, MUSTER_COMMAND_ID: id },
    marker: `MUSTER_COMMAND_ID=${id}`,
    takesInput: stdin !== undefined,
  };
}

function cannotStart({ command }: ExecRequest, error: Error): unknown {
  if (hasCode(error, "E2BIG"))
    return new MusterError("tool_error", "The command or its env is too long for the system; put it in a script file");
  return explain(error, `Cannot start ${typeof command === "string" ? "the command" : command[0]}`);
}

/** `workdir` is a real path. A `program` is started in the command's place, and runs it. */
export async function exec(request: ExecRequest, program = programFor(request)): Promise<ExecResult> {
  const { signal, stdin } = request;
  signal.throwIfAborted();
  const started = Promise.withResolvers<void>();
  let onTaken: (() => void) | undefined;
  const { order, kill, ending } = launch(program, (report) => {
    if (report.type === "output") return request.onOutput(report.stream, report.chunk);
    if (report.type === "taken") return onTaken?.();
    stdin?.pipe(
      new Writable({
        write: (chunk: Buffer, _encoding, done) => ((onTaken = done), order({ type: "input", chunk })),
        final: (done) => (order({ type: "input", chunk: null }), done()),
      }),
    );
    started.resolve();
    request.onStart?.();
  });
  // The time that a new launcher takes to start is not the command's.
  await within(STALL_MS, Promise.race([started.promise, ending]), signal);
  if (!(await within(request.timeoutMs, ending, signal))) kill();
  const end = await ending;
  stdin?.unpipe();
  signal.throwIfAborted();
  if (end.type === "ended") return { exitCode: end.exitCode, timedOut: end.exitCode === null };
  if (end.type === "failed") throw cannotStart(request, Object.assign(new Error(), end));
  throw new MusterError("tool_error", `Interrupted, outcome unknown: the command's launcher ended (${end.cause}).`);
}
