import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { chatWith, invoke, plainTurn, shellTurn } from "../calls.ts";
import { median, type Operation, repeat, type Scenario } from "../measure.ts";
import { startOwnPostgres } from "../../e2e/support/own-postgres.ts";
import { startTap, type Traffic } from "../postgres-tap.ts";
import { size } from "../size.ts";
import { overHttp, sendAndWait } from "../trpc-calls.ts";

const CALLS = { calls: size(15, 7), seconds: Infinity };
/** For what a call leaves behind it, such as the queue's own clean-up. */
const SETTLE_MS = 50;

export const run: Scenario = async ({ start, report }) => {
  await using postgres = await startOwnPostgres();
  using tap = await startTap(postgres.socket);
  await using gateway = await start({}, { privatePostgres: false, databaseUrl: tap.url });
  await using cleanUp = new AsyncDisposableStack();
  const direct = cleanUp.adopt(new pg.Client(postgres.url), (client) => client.end());
  await direct.connect();

  /** Only a transaction that writes takes an id, and only such a commit can have to wait for the disk. */
  async function commitsSoFar(): Promise<number> {
    const { rows } = await direct.query<{ id: string }>("SELECT pg_snapshot_xmax(pg_current_snapshot()) AS id");
    return Number(rows[0]!.id);
  }

  const chat = chatWith(gateway);
  const operations: Record<string, Operation> = {
    "A turn in a new session": (id) => plainTurn(chat, id),
    "A turn with one shell call": (id) => shellTurn(chat, id),
    "A later turn, tRPC send and wait": (id) => plainTurn(sendAndWait(overHttp(gateway), "agent:main:old"), id),
    "A direct call, sessions_list": async () => assert.match(await invoke(gateway, "sessions_list", {}), /main:main/),
    "A direct call, bash": async (id) =>
      assert.equal(await invoke(gateway, "bash", { command: `echo ${id}` }), `${id}`),
  };

  for (const [name, operation] of Object.entries(operations)) {
    const samples: (Traffic & { commits: number })[] = [];
    await repeat(async (id) => {
      const before = await commitsSoFar();
      tap.take();
      await operation(id);
      await sleep(SETTLE_MS);
      samples.push({ ...tap.take(), commits: (await commitsSoFar()) - before });
    }, CALLS);
    // Heartbeats and first uses only ever add, so the calls with the fewest statements are those that met none.
    const fewest = Math.min(...samples.map(({ statements }) => statements.length));
    const clean = samples.filter(({ statements }) => statements.length === fewest);
    const [trips, transactions, commits] = (["roundTrips", "transactions", "commits"] as const).map((field) =>
      median(clean.map((sample) => sample[field])),
    );
    report(name, `${fewest} statements, ${trips} round trips, ${transactions} transactions, ${commits} that write`);
    for (const text of clean[0]!.statements) console.log(`      ${text.replaceAll(/\s+/g, " ").trim().slice(0, 110)}`);
  }
};
