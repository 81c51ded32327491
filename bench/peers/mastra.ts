import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { copyFile, mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { get, stream } from "../calls.ts";
import type { Bench } from "../measure.ts";
import { LOOKUP, STEPS, writeSources } from "../real-runs.ts";
import { startOwnPostgres } from "../../e2e/support/own-postgres.ts";
import { folderOf } from "./install.ts";
import { peerProcess } from "./peer-process.ts";
import type { System } from "./system.ts";

/** The namespace is new, so every port is free. */
const PORT = "4111";

export async function startMastra({ modelUrl }: Bench): Promise<System> {
  await using stack = new AsyncDisposableStack();
  const home = stack.use(await mkdtempDisposable(join(tmpdir(), "muster-mastra-"))).path;
  const postgres = stack.use(await startOwnPostgres());
  const program = join(folderOf("mastra"), "server.mjs");
  await copyFile(join(import.meta.dirname, "mastra-server.mjs"), program);
  await writeSources(home);
  const server = { url: `http://127.0.0.1:${PORT}`, adminKey: "none" };
  const env = {
    MASTRA_TELEMETRY_DISABLED: "1",
    MASTRA_OFFLINE: "1",
    NODE_ENV: "production",
    DATABASE_URL: postgres.url,
    MODEL_URL: modelUrl,
    LOOKUP: JSON.stringify(LOOKUP.command),
    PORT,
  };
  const { start, stop, pid } = stack.use(peerProcess([program], home, env, `${server.url}/ready`));
  await start();
  const owned = stack.move();

  return {
    doesRealRuns: true,
    async chat(content, session): Promise<string> {
      let reply = "";
      await stream<{ type: string; payload: { text: string } }>(
        server,
        "/api/agents/main/stream",
        {
          messages: [{ role: "user", content }],
          maxSteps: STEPS + 1,
          memory: { thread: session ?? randomUUID(), resource: "bench" },
        },
        ({ type, payload }) => {
          if (type === "error") assert.fail(JSON.stringify(payload));
          if (type === "text-delta") reply += payload.text;
        },
      );
      return reply;
    },
    async listSessions(limit): Promise<void> {
      const path = `/api/memory/threads?agentId=main&resourceId=bench&perPage=${limit}`;
      const ids = (await get<{ threads: { id: string }[] }>(server, path)).threads.map(({ id }) => id);
      assert.deepEqual(ids, ["main"]);
    },
    start,
    stop,
    pids: () => [pid(), postgres.pid],
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}
