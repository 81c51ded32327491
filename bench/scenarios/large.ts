// The longest stall for what takes more than one request to set up.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fullHistory } from "@muster/client";
import pg from "pg";
import { invoke, issue } from "../../e2e/support/access.ts";
import {
  configFor,
  finished,
  privateDatabaseUrl,
  type Reply,
  startGateway,
  startModel,
  until,
} from "../../e2e/support/index.ts";
import { longestStall, withStallProbe } from "../longest-stall.ts";
import type { Scenario } from "../measure.ts";
import { size } from "../size.ts";

const MESSAGES = size(40, 5);
const EMAIL = String.raw`[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}`;
const SECRET = "x7Kq92mZp4Lw81vRt5Yb";
const hex = (chars: number): string => randomBytes(chars / 2).toString("hex");
/** With few spaces, since the scripted model sends a chunk for each word. */
const prose = (chars: number): string =>
  Array.from({ length: chars / 1000 }, () => hex(800).replaceAll(/.{4}/g, "$&,")).join(" ");

export const run: Scenario = async ({ report, nodeOptions }) => {
  let reply: Reply = { text: "ok" };
  await using model = await startModel(
    () => {
      const next = reply;
      // Calls are made once, though the request after them may be for a summary.
      if (next.calls) reply = { text: "ok" };
      return next;
    },
    { record: false },
  );
  const config = configFor(model, {
    logging: { redactPatterns: [EMAIL] },
    tools: { sessions: { visibility: "all" }, exec: { env: { DEPLOY_TOKEN: SECRET } } },
  });
  await using gateway = await startGateway({ ...withStallProbe(nodeOptions), config });
  const { client } = gateway;
  const viewer = (await issue(gateway, { role: "viewer" })).client.api;

  async function measure(name: string, work: () => Promise<unknown>): Promise<void> {
    report(name, `${(await longestStall(gateway, work)).toFixed(0).padStart(5)} ms`);
  }
  async function say(session: string, message: string): Promise<string> {
    const { taskId } = await client.api.sessions.send.mutate({ sessionKey: `agent:main:${session}`, message });
    return (await finished(client, taskId, 300)).status;
  }
  const succeed = async (session: string, message: string): Promise<void> =>
    assert.equal(await say(session, message), "succeeded");

  await succeed("warm", "hello");
  await measure("An e-mail pattern on 170 KB of hex", () => say("hex", `${hex(170_000)} ann@example.com`));

  const sessionKey = "agent:main:large";
  await measure(`${MESSAGES} messages of 1.9 MB, sent`, async () => {
    for (let count = 0; count < MESSAGES; count++) await say("large", `needle ${prose(1_900_000)}`);
  });
  await measure("The same, searched by a viewer", () =>
    until(
      async () =>
        (await viewer.sessions.search.query({ query: "needle", limit: 25 })).results.length >= Math.min(25, MESSAGES),
      120_000,
    ),
  );
  await measure("The same, read by a viewer", async () => {
    const { items } = await fullHistory(viewer.sessions.history, { sessionKey, limit: 200 });
    assert.equal(items.filter(({ role }) => role === "user").length, MESSAGES);
  });
  await measure("The same, read by another session", () =>
    invoke(gateway, { tool: "sessions_history", parameters: { sessionKey } }),
  );
  await measure("The same, exported", async () =>
    text((await gateway.fetch(`/v1/sessions/export?sessionKey=${sessionKey}`)).body!),
  );
  const peak = /VmHWM:\s+(\d+)/.exec(await readFile(`/proc/${gateway.pid}/status`, "utf8").catch(() => ""))?.[1];
  if (peak) report("The gateway's peak memory so far", `${(Number(peak) / 1024).toFixed(0).padStart(5)} MB`);

  reply = { text: prose(4_000_000) };
  await measure("A reply of 4 MB", () => succeed("reply", "hello"));
  await measure("The same, to another session", () =>
    invoke(gateway, {
      tool: "sessions_send",
      parameters: { sessionKey: "agent:main:warm", message: "hello", timeoutSeconds: 120 },
    }),
  );

  reply = {
    calls: Array.from({ length: 500 }, (_, n) => ({ name: "write", args: { path: `many/${n}`, content: hex(500) } })),
  };
  const database = new pg.Client(privateDatabaseUrl(gateway));
  await database.connect();
  const written = async (): Promise<number> =>
    Number((await database.query("SELECT pg_current_wal_lsn() - '0/0' AS at")).rows[0].at);
  const before = await written();
  await measure("500 calls in one reply", () => succeed("calls", "hello"));
  report("What Postgres wrote for them", `${(((await written()) - before) / 1e6).toFixed(1).padStart(5)} MB`);
  await database.end();

  await writeFile(join(gateway.workspace("main"), "secrets.txt"), `${`${SECRET}\n`.repeat(470_000)}old`);
  const parameters = { path: "secrets.txt", edits: [{ oldText: "old", newText: "new" }] };
  await measure("An edit of 10 MB of nothing but secrets", async () =>
    assert.equal((await invoke(gateway, { tool: "edit", parameters })).error, undefined),
  );

  for (let n = 0; n < 1000; n++) {
    const folder = join(gateway.workspace("main"), "skills", `skill-${n}`);
    await mkdir(folder, { recursive: true });
    await writeFile(
      join(folder, "SKILL.md"),
      `---\nname: skill-${n}\ndescription: ${prose(1000)}\n---\n${prose(20_000)}`,
    );
  }
  await measure("A first load of 1,000 skills", async () =>
    assert.equal((await viewer.skills.list.query({ agentId: "main" })).items.length, 1000),
  );
};
