import { setTimeout as sleep } from "node:timers/promises";
import type { RawBuilder } from "kysely";
import pg from "pg";
import type { BusMessage } from "./bus.ts";
import type { App } from "./context.ts";
import { APPLICATION_NAME } from "./database.ts";
import { execute } from "./execute.ts";
import { withRetryRule } from "./retry.ts";
import { q, sql, type Statement } from "./sql.ts";

const CHANNEL = "muster_bus";
/** NOTIFY takes under 8,000 bytes, and a UTF-16 unit is at most three. */
const PIECE = /[^]{1,1900}/gu;
const MAX_BACKLOG = 20_000;
const TIMEOUT_MS = 5000;

export interface BusRelay {
  /** On the listening connection, so it never queues behind runs. If it fails, that connection is made anew. */
  query<Row>(statement: Statement<Row>): Promise<Row[]>;
  /** Nothing is sent while this gateway is alone. */
  setHasPeers(hasPeers: boolean): void;
  close(): Promise<void>;
}

/**
 * Carries bus messages between gateways with LISTEN and NOTIFY. They are sent after their commit and in batches,
 * because a NOTIFY inside a transaction makes all commits take turns. So a crash can lose one, and every gap that can
 * be detected (a peer comes or goes, a connection drops) is announced as a `resync`.
 */
export async function startBusRelay(app: App, connection: pg.ClientConfig): Promise<BusRelay> {
  let backlog: BusMessage[] = [];
  let sending: Promise<void> | null = null;
  let listener: pg.Client;
  let closed = false;

  async function drain(): Promise<void> {
    while (backlog.length > 0 && !closed) {
      const pieces = JSON.stringify(backlog).match(PIECE) ?? [];
      backlog = [];
      // One statement's notifications arrive together and in order, so pieces of two batches never mix.
      const payloads = pieces.map((piece, index) => `${app.gatewayId} ${pieces.length - index - 1} ${piece}`);
      try {
        await app.db.query(q.selectNoFrom(sql`pg_notify(${CHANNEL}, unnest(${payloads}::text[]))`.as("sent")));
      } catch {
        backlog = [{ topic: "resync" }];
        await sleep(500);
      }
    }
    sending = null;
  }

  function send(message: BusMessage): void {
    if (closed) return;
    if (backlog.push(message) > MAX_BACKLOG) backlog = [{ topic: "resync" }];
    // A batch that was tried again could arrive twice.
    sending ??= withRetryRule(undefined, () => Promise.resolve().then(drain));
  }

  function setHasPeers(hasPeers: boolean): void {
    if (hasPeers && !app.bus.relay) send({ topic: "resync" });
    app.bus.relay = hasPeers ? send : null;
  }

  async function listen(): Promise<void> {
    const client = new pg.Client({
      ...connection,
      connectionTimeoutMillis: TIMEOUT_MS,
      query_timeout: TIMEOUT_MS,
    });
    let batch = "";
    client.on("notification", ({ payload = "" }) => {
      const [sender, left] = payload.split(" ", 2);
      if (sender === app.gatewayId) return;
      batch += payload.slice(`${sender} ${left} `.length);
      if (left !== "0") return;
      const messages = JSON.parse(batch) as BusMessage[];
      batch = "";
      setHasPeers(true);
      for (const message of messages) app.bus.deliver(message);
    });
    client.on("error", () => void client.end());
    await client.connect();
    await ask(client, sql`SET application_name = ${sql.lit(APPLICATION_NAME)}`);
    await ask(client, sql`LISTEN ${sql.id(CHANNEL)}`);
    client.once("end", () => void reconnect());
    listener = client;
    // Also tells the others that this gateway is listening.
    send({ topic: "resync" });
  }

  async function reconnect(): Promise<void> {
    while (!closed) {
      try {
        await listen();
        if (closed) await listener.end();
        else app.bus.deliver({ topic: "resync" });
        return;
      } catch {
        await sleep(500, undefined, { ref: false });
      }
    }
  }

  await listen();
  return {
    query: (statement) => ask(listener, statement),
    setHasPeers,
    async close(): Promise<void> {
      await Promise.race([sending, sleep(1000, undefined, { ref: false })]);
      closed = true;
      await listener.end();
    },
  };
}

async function ask<Row>(client: pg.Client, statement: Statement<Row> | RawBuilder<unknown>): Promise<Row[]> {
  try {
    return await execute<Row>(client, statement, false);
  } catch (error) {
    void client.end();
    throw error;
  }
}
