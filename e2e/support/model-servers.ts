// Real llama.cpp and Ollama servers on loopback, which serve the model of tiny-model.ts.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { findModelServer } from "../../scripts/model-servers.mjs";
import { reservePort } from "./ports.ts";
import { GO_TEMPLATE, JINJA_TEMPLATE, tinyModel } from "./tiny-model.ts";
import { until } from "./waiting.ts";

const PROGRAMS = { llamaCpp: findModelServer("llama-server"), ollama: findModelServer("ollama") };
export const HAS_MODEL_SERVERS = Object.values(PROGRAMS).every(Boolean);
if (!HAS_MODEL_SERVERS)
  process.stderr.write(
    "\nSKIPPING THE TESTS ON LLAMA.CPP AND OLLAMA: `npm test` installs them if it has micromamba.\n\n",
  );

/** It ends with its input, so that a test run that is killed leaves no server behind. */
const UNTIL_INPUT_ENDS = `"$0" "$@" 2>&1 & read -r _; kill $!; wait`;

export interface ModelServer extends AsyncDisposable {
  /** With no path. */
  url: string;
  /** All that it has printed. */
  log(): string;
}

async function serve(program: string, args: string[], env: NodeJS.ProcessEnv, url: string): Promise<ModelServer> {
  const folder = env.HOME as string;
  const child = spawn("sh", ["-c", UNTIL_INPUT_ENDS, program, ...args], {
    cwd: folder,
    env: { PATH: process.env.PATH, OMP_NUM_THREADS: "1", MKL_NUM_THREADS: "1", ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  let log = "";
  child.stdout.on("data", (chunk: Buffer) => (log += chunk.toString()));
  async function stop(): Promise<void> {
    child.stdin.end();
    await exited;
    await rm(folder, { recursive: true, force: true });
  }
  try {
    await until(async () => (await fetch(`${url}/v1/models`).catch(() => null))?.ok);
  } catch (cause) {
    await stop();
    throw new Error(`${program} did not start:\n${log}`, { cause });
  }
  return { url, log: () => log, [Symbol.asyncDispose]: stop };
}

async function modelFolder(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "muster-model-"));
  await writeFile(join(folder, "tiny.gguf"), tinyModel());
  return folder;
}

/** To restart one, give the next the same port. */
export async function startLlamaCpp(window: number, port: number): Promise<ModelServer> {
  const home = await modelFolder();
  await writeFile(join(home, "tiny.jinja"), JINJA_TEMPLATE);
  const args = `-m tiny.gguf --jinja --chat-template-file tiny.jinja -c ${window} -t 1 --host 127.0.0.1 --port ${port}`;
  return serve(PROGRAMS.llamaCpp as string, args.split(" "), { HOME: home }, `http://127.0.0.1:${port}`);
}

/** On its defaults. `models` gives each model's name and the lines that it adds to the Modelfile. */
export async function startOllama(models: Record<string, string>): Promise<ModelServer> {
  const [program, home, host] = [PROGRAMS.ollama as string, await modelFolder(), `127.0.0.1:${await reservePort()}`];
  const env = { HOME: home, OLLAMA_HOST: host, OLLAMA_NO_CLOUD: "1" };
  await using started = new AsyncDisposableStack();
  const server = started.use(await serve(program, ["serve"], env, `http://${host}`));
  for (const [name, lines] of Object.entries(models)) {
    const modelfile = `FROM ./tiny.gguf\nTEMPLATE """${GO_TEMPLATE}"""\nPARAMETER num_thread 1\n${lines}`;
    await writeFile(join(home, "Modelfile"), modelfile);
    await promisify(execFile)(program, ["create", name], { cwd: home, env });
  }
  started.move();
  return server;
}
