import { randomBytes } from "node:crypto";
import { mkdtempDisposable, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Bench } from "../measure.ts";
import { folderOf } from "./install.ts";
import { peerProcess } from "./peer-process.ts";
import { openClawApi, type System } from "./system.ts";

/** Its default. The namespace is new, so the port is free. */
const URL = "http://127.0.0.1:18789";

/** Its defaults, apart from the model, the HTTP route, where it logs, and whatever would reach for a network. */
function configFor(modelUrl: string, token: string, home: string): object {
  const small = { id: "small", name: "small", contextWindow: 128_000, maxTokens: 4000 };
  return {
    gateway: {
      mode: "local",
      bind: "loopback",
      auth: { mode: "token", token },
      http: { endpoints: { chatCompletions: { enabled: true } } },
    },
    models: {
      catalogRefresh: { enabled: false },
      providers: { local: { baseUrl: modelUrl, apiKey: "none", api: "openai-completions", models: [small] } },
    },
    agents: { defaults: { model: { primary: "local/small" } } },
    logging: { file: join(home, "openclaw.log") },
    update: { checkOnStart: false },
    telemetry: { enabled: false },
    discovery: { mdns: { mode: "off" } },
    browser: { enabled: false },
    memory: { search: { provider: "none" } },
  };
}

export async function startOpenClaw({ modelUrl }: Bench): Promise<System> {
  await using stack = new AsyncDisposableStack();
  const home = stack.use(await mkdtempDisposable(join(tmpdir(), "muster-openclaw-"))).path;
  const token = randomBytes(24).toString("hex");
  await writeFile(join(home, "openclaw.json"), JSON.stringify(configFor(modelUrl, token, home)));
  const args = [join(folderOf("openclaw"), "node_modules/openclaw/openclaw.mjs"), "gateway", "run"];
  const { start, stop, pid } = stack.use(peerProcess(args, home, { OPENCLAW_STATE_DIR: home }, `${URL}/readyz`));
  await start();
  const owned = stack.move();

  return {
    ...openClawApi({ url: URL, adminKey: token }),
    start,
    stop,
    pids: () => [pid()],
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}
