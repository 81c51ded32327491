import { spawn } from "node:child_process";
import { chownSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { until } from "./waiting.ts";

export const ROOT = join(import.meta.dirname, "../..");
export const NOBODY = { uid: 65534, gid: 65534 };

export interface StartOptions {
  command?: string[];
  cwd?: string;
  uid?: number;
  gid?: number;
}

/** A folder that only its owner can enter, removed after the test. */
export function privateFolder() {
  const path = mkdtempSync(join(tmpdir(), "muster-start-"));
  onTestFinished(() => rmSync(path, { recursive: true, force: true, maxRetries: 10 }));
  return path;
}

/** How to start as an ordinary user, and a home for them. Root lends `nobody` a copy, as the checkout may be closed. */
export function ordinaryUser(libraries: string[] = []): { home: string; options: StartOptions } {
  const folder = privateFolder();
  const home = join(folder, "home");
  if (process.getuid!() !== 0) return { home, options: {} };
  const { files } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  for (const path of ["package.json", "node_modules/@vscode", ...files, ...libraries]) {
    cpSync(join(ROOT, path), join(folder, path), { recursive: true });
  }
  chownSync(folder, NOBODY.uid, NOBODY.gid);
  // By this name Node can be run even from a folder that is closed to the user.
  const command = ["/proc/self/exe", "bin/muster.mjs", "gateway", "run"];
  return { home, options: { ...NOBODY, cwd: folder, command } };
}

/** Starts the gateway as a shell would, in a process group of its own. */
export function start(env: NodeJS.ProcessEnv, { command, ...options }: StartOptions = {}) {
  const [program, ...args] = command ?? [process.execPath, "bin/muster.mjs", "gateway", "run"];
  const child = spawn(program!, args, {
    cwd: ROOT,
    env: { PATH: process.env.PATH, HOME: process.env.HOME, MUSTER_PORT: "0", ...env },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
    ...options,
  });
  let output = "";
  let done = false;
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (output += text));
  // "close" waits for every process that shares the output, so for the gateway behind a launcher too.
  const ended = new Promise<{ code: number | null; output: string }>((resolve) => {
    child.on("close", (code) => {
      done = true;
      resolve({ code, output });
    });
  });
  const ctrlC = () => process.kill(-child.pid!, "SIGINT");
  onTestFinished(async () => {
    if (!done) ctrlC();
    await ended;
  });
  const ready = () =>
    until(() => {
      if (done) throw new Error(`The gateway ended before it was ready:\n${output}`);
      return /Muster is ready at (\S+)\s/.exec(output)?.[1];
    }, 60_000);
  return { child, ready, ended, ctrlC };
}

export function postgresPid(home: string) {
  return parseInt(readFileSync(join(home, "postgres/data/postmaster.pid"), "utf8"));
}

/** The live processes of a home's Postgres: the server, its watchdog and its children. */
export function postgresProcesses(home: string) {
  const server = postgresPid(home);
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid === server || status(pid)?.parent === server);
}

export function isRunning(pid: number) {
  return (status(pid)?.state ?? "Z") !== "Z";
}

function status(pid: number) {
  try {
    const [state, parent] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
    return { state, parent: Number(parent) };
  } catch {
    return undefined;
  }
}
