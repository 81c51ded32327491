import { type ChildProcess, spawn } from "node:child_process";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";

const ROOT = join(import.meta.dirname, "../..");
const START_TIMEOUT_MS = 60_000;
/** Nothing from the developer's own set-up may reach a gateway under test, least of all a provider's key. */
const NOT_INHERITED = /^(MUSTER_|ANTHROPIC_|OPENAI_|OPENROUTER_|GEMINI_|GOOGLE_|NODE_ENV$|VITEST|(HTTPS?|NO)_PROXY$)/i;

export interface GatewayProcess {
  url: string;
  signInLink: string;
  pid: number;
  /** Resolves with the exit code, or null if a signal ended the process. */
  exited: Promise<number | null>;
  signal(name: NodeJS.Signals): void;
}

const running = new Set<ChildProcess>();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/** Resolves when the gateway says that it is ready. Rejects, with all that it printed, if it exits first. */
export function launch(
  env: NodeJS.ProcessEnv,
  onOutput: (text: string) => void,
  program?: string,
): Promise<GatewayProcess> {
  const entry = process.env.MUSTER_E2E_SOURCE ? "apps/cli/src/main.ts" : "bin/muster.mjs";
  const inherited = Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name));
  const child = spawn(process.execPath, [program ?? join(ROOT, entry), "gateway", "run"], {
    env: { ...Object.fromEntries(inherited), ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  running.add(child);
  const exited = new Promise<number | null>((resolve) => child.on("exit", resolve)).finally(() =>
    running.delete(child),
  );
  const timer = setTimeout(() => child.kill("SIGKILL"), START_TIMEOUT_MS);

  return new Promise<GatewayProcess>((resolve, reject) => {
    let startUp: string | null = "";
    function read(text: string): void {
      onOutput(text);
      if (startUp === null) return;
      startUp += stripVTControlCharacters(text);
      const url = /Muster is ready at (\S+)\s/.exec(startUp)?.[1];
      const signInLink = /Sign in \(works once\): (\S+)\s/.exec(startUp)?.[1];
      if (!url || !signInLink) return;
      startUp = null;
      resolve({
        url: new URL(url).origin,
        signInLink,
        pid: child.pid!,
        exited,
        signal: (name) => void child.kill(name),
      });
    }
    child.stdout.setEncoding("utf8").on("data", read);
    child.stderr.setEncoding("utf8").on("data", read);
    child.on("error", reject);
    child.on("close", (code, signal) =>
      reject(new Error(`The gateway ended (${code ?? signal}) before it was ready:\n${startUp}`)),
    );
  }).finally(() => clearTimeout(timer));
}
