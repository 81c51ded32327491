import { spawn } from "node:child_process";
import { join } from "node:path";

export const MUSTER = join(import.meta.dirname, "../../bin/muster.mjs");

export interface Ended {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Starts a program with only these variables. `seen` holds what it has printed so far. A null `input` stays open. */
export function startProgram(command: string, args: string[], env: NodeJS.ProcessEnv, input: string | null = "") {
  const child = spawn(command, args, { env: { PATH: process.env.PATH, ...env } });
  const seen = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text: string) => (seen.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text: string) => (seen.stderr += text));
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  const ended = new Promise<Ended>((resolve) => child.on("close", (code) => resolve({ code, ...seen })));
  return { child, seen, ended, [Symbol.dispose]: () => void child.kill("SIGKILL") };
}

/** The CLI, pointed at a gateway as its admin. */
export function cliFor(gateway: { url: string; adminKey: string }) {
  const env = { MUSTER_URL: gateway.url, MUSTER_KEY: gateway.adminKey };
  const start = (args: string[], more: NodeJS.ProcessEnv = {}, input?: string) =>
    startProgram(process.execPath, [MUSTER, ...args], { ...env, ...more }, input);
  return {
    env,
    start,
    onTerminal(...args: string[]) {
      const command = [process.execPath, MUSTER, ...args];
      const scriptArgs =
        process.platform === "darwin"
          ? ["-q", "/dev/null", ...command]
          : ["-qec", `'${command.join("' '")}'`, "/dev/null"];
      return startProgram("script", scriptArgs, env, null);
    },
    muster: (...args: string[]) => start(args).ended,
    async json(...args: string[]) {
      const { stdout, stderr } = await start([...args, "--json"]).ended;
      if (!stdout) throw new Error(stderr);
      return JSON.parse(stdout);
    },
  };
}
