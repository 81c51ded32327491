import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface PeerProcess extends AsyncDisposable {
  start(): Promise<void>;
  stop(): Promise<void>;
  pid(): number;
}

const START_MS = 600_000;
const STOP_MS = 15_000;
const POLL_MS = 10;

/** A Node program that gets nothing of the developer's environment, and is ready when `readyUrl` answers with a 200. */
export function peerProcess(args: string[], home: string, env: NodeJS.ProcessEnv, readyUrl: string): PeerProcess {
  let child: ChildProcess | undefined;
  const running = (): boolean => child?.exitCode === null && child.signalCode === null;
  function signal(name: NodeJS.Signals): void {
    if (running()) process.kill(-child!.pid!, name);
  }
  process.on("exit", () => signal("SIGKILL"));

  async function isReady(): Promise<boolean> {
    const response = await fetch(readyUrl).catch(() => null);
    await response?.arrayBuffer();
    return response?.status === 200;
  }

  async function start(): Promise<void> {
    child = spawn(process.execPath, args, {
      cwd: home,
      env: { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: home, TMPDIR: home, DO_NOT_TRACK: "1", ...env },
      stdio: ["ignore", "pipe", "pipe"],
      // A group of its own, so that what it starts ends with it.
      detached: true,
    });
    let output = "";
    for (const pipe of [child.stdout!, child.stderr!]) {
      pipe.setEncoding("utf8").on("data", (text: string) => (output = (output + text).slice(-4000)));
    }
    const deadline = performance.now() + START_MS;
    while (!(await isReady())) {
      if (!running() || performance.now() > deadline) throw new Error(`${args[0]} did not start:\n${output}`);
      await sleep(POLL_MS);
    }
  }

  async function stop(): Promise<void> {
    if (!running()) return;
    const timer = setTimeout(signal, STOP_MS, "SIGKILL");
    signal("SIGTERM");
    await once(child!, "exit");
    clearTimeout(timer);
  }

  return { start, stop, pid: () => child!.pid!, [Symbol.asyncDispose]: stop };
}
