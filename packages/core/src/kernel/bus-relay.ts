import { setTimeout as sleep } from "node:timers/promises";
import type { RawBuilder } from "kysely";
import pg from "pg";
import type { BusMessage } from "./bus.ts";
import type { App } from "./context.ts";
import { APPLICATION_NAME } from "./database.ts";
import { execute } from "./execute.ts";
import { withRetryRule } from "./retry.ts";
import { sql, type Statement } from "./sql.ts";
import { type Routed, StreamRoutes, type WatchNews } from "./stream-routes.ts";

/** Not the channel of 0.1.0, whose gateway would crash on these batches if it woke after an upgrade. */
const CHANNEL = "muster_relay";
/** NOTIFY takes under 8,000 bytes, and a UTF-16 unit is at most three. */
const PIECE = /[^]{1,1900}/gu;
const MAX_BACKLOG = 20_000;
const TIMEOUT_MS = 5000;
/** News that only wakes lists and waiters leaves at most this often, or with anything more pressing. */
const PACE_MS = 20;

/** `routed` goes to one gateway, on its own channel. The rest goes to all. */
interface Batch {
  messages?: BusMessage[];
  news?: WatchNews | null;
  routed?: Routed[];
}

const channelOf = (gatewayId: string): string => `${CHANNEL} ${gatewayId}`;
const mayWait = ({ topic, key }: BusMessage): boolean =>
  topic === "task" || (topic === "changed" && (key === "tasks" || key === "sessions" || key === "audit"));

export interface BusRelay {
  /** On the listening connection, so it never queues behind runs. If it fails, that connection is made anew. */
  query<Row>(statement: Statement<Row>): Promise<Row[]>;
  /** Nothing is sent while this gateway is alone. */
  setPeers(gatewayIds: string[]): void;
  close(): Promise<void>;
}

/**
 * Carries bus messages between gateways with LISTEN and NOTIFY. They are sent after their commit and in batches,
 * because a NOTIFY inside a transaction makes all commits take turns. So a crash can lose one, and every gap that can
 * be detected (a peer comes or goes, a connection drops) is announced as a `resync`.
 */
export async function startBusRelay(app: App, connection: pg.ClientConfig): Promise<BusRelay> {
  let messages: BusMessage[] = [];
  let routed = new Map<string, Routed[]>();
  let backlog = 0;
  let sending: Promise<void> | null = null;
  let pause: NodeJS.Timeout | undefined;
  /** Whether something is to leave as soon as it can, or once the pause is over. */
  let due: "now" | "soon" | null = null;
  let listener: pg.Client;
  let closed = false;
  const routes = new StreamRoutes(app, (gatewayId, each) => {
    const waiting = routed.get(gatewayId);
    if (waiting) waiting.push(each);
    else routed.set(gatewayId, [each]);
    added("now");
  });

  function takeBatches(): [channel: string, batch: Batch][] {
    const news = routes.takeNews();
    // First, so that a revocation comes before the events that followed it.
    const batches: [string, Batch][] = messages.length > 0 || news ? [[CHANNEL, { messages, news }]] : [];
    for (const [gatewayId, each] of routed) batches.push([channelOf(gatewayId), { routed: each }]);
    [messages, routed, backlog, due] = [[], new Map(), 0, null];
    return batches;
  }

  async function drain(): Promise<void> {
    while (!closed && (due === "now" || (due && !pause))) {
      // One statement's notifications arrive together and in order, so pieces of two batches never mix.
      const notes = takeBatches().flatMap(([channel, batch]) => {
        const pieces = JSON.stringify(batch).match(PIECE) ?? [];
        return pieces.map((piece, index) => [channel, `${app.gatewayId} ${pieces.length - index - 1} ${piece}`]);
      });
      if (notes.length === 0) continue;
      pause ??= setTimeout(() => ((pause = undefined), startSending()), PACE_MS).unref();
      const [channels, payloads] = [notes.map(([channel]) => channel), notes.map(([, payload]) => payload)];
      try {
        await ask(listener, sql`SELECT pg_notify(unnest(${channels}::text[]), unnest(${payloads}::text[]))`);
      } catch {
        startAfresh();
        await sleep(500);
      }
    }
    sending = null;
  }

  function startSending(): void {
    // A batch that was tried again could arrive twice.
    if (due) sending ??= withRetryRule(undefined, () => Promise.resolve().then(drain));
  }

  function added(when: "now" | "soon"): void {
    if (closed) return;
    if (++backlog > MAX_BACKLOG) startAfresh();
    if (due !== "now") due = when;
    startSending();
  }

  function startAfresh(): void {
    [messages, routed, backlog, due] = [[{ topic: "resync" }], new Map(), 0, "now"];
    routes.tellAll();
  }

  function send(message: BusMessage): void {
    if (message.topic === "session") return routes.route(message);
    if (message.topic === "resync") routes.tellAll();
    messages.push(message);
    added(mayWait(message) ? "soon" : "now");
  }

  function setHasPeers(hasPeers: boolean): void {
    if (hasPeers && !app.bus.relay) send({ topic: "resync" });
    app.bus.relay = hasPeers ? send : null;
  }

  function receive(sender: string, batch: Batch): void {
    setHasPeers(true);
    if (batch.news) routes.hear(sender, batch.news);
    for (const message of batch.messages ?? []) app.bus.deliver(message);
    for (const each of batch.routed ?? []) routes.receive(each);
  }

  app.bus.onWatch = (key, listens): void => {
    routes.listen(key, listens);
    if (app.bus.relay) added("soon");
  };
  app.bus.on("resync", null, () => {
    if (!app.bus.relay) return;
    routes.tellAll();
    added("now");
  });

  async function listen(): Promise<void> {
    const client = new pg.Client({
      ...connection,
      connectionTimeoutMillis: TIMEOUT_MS,
      query_timeout: TIMEOUT_MS,
    });
    let batch = "";
    client.on("notification", ({ payload = "" }) => {
      const [sender = "", left] = payload.split(" ", 2);
      if (sender === app.gatewayId) return;
      batch += payload.slice(`${sender} ${left} `.length);
      if (left !== "0") return;
      const whole = JSON.parse(batch) as Batch;
      batch = "";
      receive(sender, whole);
    });
    client.on("error", () => void client.end());
    await client.connect();
    await ask(client, sql`SET application_name = ${sql.lit(APPLICATION_NAME)}`);
    for (const channel of [channelOf(app.gatewayId), CHANNEL]) await ask(client, sql`LISTEN ${sql.id(channel)}`);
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
    setPeers(gatewayIds): void {
      routes.keepOnly(gatewayIds);
      setHasPeers(gatewayIds.length > 0);
    },
    async close(): Promise<void> {
      if (due) added("now");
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
