import { randomUUID } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { inheritedEnv, MusterError } from "@muster/protocol";
import { assignment, quote } from "../docker/shell-script.ts";
import { exec, shellWords } from "../host/exec.ts";
import type { ExecRequest, ExecResult } from "../sandbox.ts";
import type { CommandLimits, Jail, View } from "./jail.ts";

const WATCH_MS = 250;
/** On stderr, it parts what was said while the sandbox was set up from what the command says. */
const STARTED = 0;

/**
 * Closes any descriptor that the gateway was started with, but for bash's own. The command's variables are set last, as
 * one such as LD_PRELOAD would otherwise act on what confines it.
 */
function scriptFor({ command, workdir }: ExecRequest, env: Record<string, string>, limits: CommandLimits): string {
  // Memory gets no such limit, as Node, Go and Java reserve far more than they use. One that is lower already stays.
  const ulimit = `ulimit -u ${limits.processes};`;
  return `{ ${process.platform === "linux" ? ulimit : ""} ulimit -c 0; } 2>/dev/null
for fd in /dev/fd/*; do case \${fd##*/} in [012] | 255 | *[!0-9]*) ;; *) eval "exec \${fd##*/}>&-" ;; esac; done
cd ${quote(workdir)} || exit; unset OLDPWD
set -- ${shellWords(command).map(quote).join(" ")}
${Object.entries(env).map(assignment).join(" ")}
type -P -- "$1" >/dev/null || exit 127
printf '\\0' >&2; exec -- "$@"`;
}

/** Which limit the processes of a PID namespace have passed together. The kernel's limit on processes spares root. */
async function passedLimit(init: number, limits: CommandLimits): Promise<string | null> {
  const proc = `/proc/${init}/root/proc`;
  const pids = (await readdir(proc).catch(() => [])).filter(Number);
  let [threads, bytes] = [pids.length, 0];
  for (const pid of pids) {
    if (threads > limits.processes) break;
    const status = await readFile(`${proc}/${pid}/status`, "latin1").catch(() => "");
    threads += Number(/^Threads:\s*(\d+)/m.exec(status)?.[1] ?? 1) - 1;
    for (const [, size] of status.matchAll(/^Rss(?:Anon|Shmem):\s*(\d+)/gm)) bytes += Number(size) * 1024;
  }
  if (threads > limits.processes) return `${limits.processes} processes and threads (limits.confinedProcesses)`;
  return bytes > limits.memoryBytes ? `${limits.memoryBytes} bytes of memory (limits.confinedMemoryBytes)` : null;
}

/** `workdir` is a real path. */
export async function run(jail: Jail, view: View, limits: CommandLimits, request: ExecRequest): Promise<ExecResult> {
  const { HOME: _, ...inherited } = inheritedEnv(process.env) as Record<string, string>;
  const script = scriptFor(request, jail.env(view, { ...inherited, ...request.env }), limits);
  const id = randomUUID();
  const program = {
    ...jail.program(view, script),
    cwd: "/",
    env: { MUSTER_COMMAND_ID: id },
    marker: `MUSTER_COMMAND_ID=${id}`,
    takesInput: request.stdin !== undefined,
  };
  let [setUp, started] = ["", false];
  const ended = new AbortController();

  async function watch(init: number): Promise<void> {
    for (;;) {
      await sleep(WATCH_MS, null, { signal: ended.signal });
      const limit = await passedLimit(init, limits);
      if (!limit || ended.signal.aborted) continue;
      // The kernel kills a namespace's processes with its first, all at once.
      process.kill(init, "SIGKILL");
      return request.onOutput("stderr", Buffer.from(`\n[Killed: the command had over ${limit}]\n`));
    }
  }

  function onOutput(stream: "stdout" | "stderr", chunk: Buffer): void {
    if (started || stream === "stdout") return request.onOutput(stream, chunk);
    const at = chunk.indexOf(STARTED);
    setUp += chunk.subarray(0, at < 0 ? undefined : at).toString();
    if (at < 0) return;
    started = true;
    const init = /"child-pid": *(\d+)/.exec(setUp)?.[1];
    if (init) watch(Number(init)).catch(() => {});
    request.onStart?.();
    if (at + 1 < chunk.length) request.onOutput(stream, chunk.subarray(at + 1));
  }

  const result = await exec({ ...request, onStart() {}, onOutput }, program).finally(() => ended.abort());
  if (started || result.timedOut) return result;
  const complaint = setUp.replace(/\{[^}]*\}/, "").trim();
  if (result.exitCode === 127 && !complaint)
    throw new MusterError("tool_error", `Cannot start ${shellWords(request.command)[0]}: no such file or directory`);
  throw new MusterError("tool_error", `Not run, as the command could not be confined: ${complaint}`);
}
