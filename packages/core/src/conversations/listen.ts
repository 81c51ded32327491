import { setTimeout as sleep } from "node:timers/promises";
import { type ChannelStatus, MusterError } from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import {
  ChannelError,
  describeChannelFailure,
  type InboundMessage,
  type InboundOutcome,
  type Press,
} from "../channels/adapter.ts";
import { adapterOf, definitionOf, findAccount } from "../channels/registry.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import { type App, type Ctx, SYSTEM } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import { claimResource, ownerOf, releaseResource } from "../kernel/ownership.ts";
import { aliased, type Condition, json, q, sql } from "../kernel/sql.ts";
import { followGroup, withFormerId } from "./moved-groups.ts";

const KIND = "channel";
const CHECK_MS = 1000;
const RETRY_MS = { first: 1000, longest: 60_000 };
/** After a refusal that only a person can mend. Discord resets the token of a bot that connects too often. */
const REFUSED_RETRY_MS = { first: 600_000, longest: 3_600_000 };
const STEADY_MS = 30_000;

/** What takes the things that an account hears. */
interface Receivers {
  message(app: App, account: ChannelAccount, message: InboundMessage): Promise<InboundOutcome>;
  press(app: App, account: ChannelAccount, press: Press): Promise<string | null>;
}

const nameOf = ({ channel, account }: ChannelAccount): string => `${channel}:${account}`;
const hasConnection = ({ channel }: ChannelAccount): boolean => !definitionOf(channel).callsIn;

/** Keeps each account's connection open on exactly one gateway. When that one dies, another claims the account. */
export function listenToChannels(app: App, receivers: Receivers): { stop(): Promise<void> } {
  const held = new Map<string, { settings: string; controller: AbortController; done: Promise<void> }>();
  const stopping = new AbortController();

  async function drop(name: string): Promise<void> {
    const holding = held.get(name);
    held.delete(name);
    holding?.controller.abort();
    await Promise.race([holding?.done, sleep(3000, undefined, { ref: false })]);
  }

  async function reconcile(): Promise<void> {
    const accounts = app.config.current.channels.filter(hasConnection);
    for (const name of held.keys()) {
      if (accounts.some((account) => nameOf(account) === name)) continue;
      await drop(name);
      await releaseResource(app, KIND, name);
    }
    for (const account of accounts) {
      const name = nameOf(account);
      const settings = fingerprint(account.settings);
      const mine = ((await ownerOf(app, KIND, name)) ?? (await claimResource(app, KIND, name))) === app.gatewayId;
      if (!mine || held.get(name)?.settings !== settings) await drop(name);
      if (!mine || held.has(name)) continue;
      const controller = new AbortController();
      held.set(name, { settings, controller, done: hold(app, account, receivers, controller.signal) });
    }
  }

  const dropAll = (): Promise<unknown> => Promise.all(Array.from(held.keys(), drop));
  const loop = (async (): Promise<void> => {
    do {
      // Without the database this gateway can store nothing, and cannot know that an account is still its own.
      await reconcile().catch(async (error: unknown) =>
        isDatabaseAway(error) ? dropAll() : logFailure(app, "Could not check the channels", error),
      );
    } while (await sleep(CHECK_MS, true, { signal: stopping.signal }).catch(() => false));
    await dropAll();
  })();
  return {
    stop(): Promise<void> {
      stopping.abort();
      return loop;
    },
  };
}

async function hold(app: App, account: ChannelAccount, receivers: Receivers, signal: AbortSignal): Promise<void> {
  let reported: Promise<unknown> = Promise.resolve();
  // One after another, so that a "connected" cannot overwrite the failure that followed it.
  const report = (state: ChannelStatus["state"], error: string | null): Promise<unknown> =>
    (reported = reported.then(() => storeState(app, account, state, error)).catch(() => {}));
  await report("connecting", null);
  const isAccount = aliased<"channelStates", "channelStates">().and({
    channel: account.channel,
    account: account.account,
  });
  // A checkpoint means nothing to another bot.
  const settings = fingerprint(account.settings);
  let waitMs = 0;
  do {
    let connectedAt = Infinity;
    let failure: unknown;
    try {
      const adapter = await adapterOf(account.channel);
      await adapter.listen?.(account, {
        signal,
        // Who is let in can change while the connection stays.
        async receive(heard): Promise<InboundOutcome> {
          const message = await withFormerId(app, account, heard);
          return receivers.message(app, findAccount(app.config.current.channels, account) ?? account, message);
        },
        groupMoved: (from, to) => followGroup(app, account, from, to),
        press: (press) => receivers.press(app, account, press),
        async readCheckpoint(): Promise<unknown> {
          const [row] = await app.db.query(q.selectFrom("channelStates").select("checkpoint").where(isAccount));
          return row?.checkpoint?.[settings] ?? null;
        },
        async saveCheckpoint(checkpoint: object): Promise<void> {
          const save = q
            .updateTable("channelStates")
            .set({ checkpoint: json({ [settings]: checkpoint }) })
            .where(isAccount);
          await app.db.transaction(SYSTEM, async (tx) => tx.write(save));
        },
        onConnected(): void {
          connectedAt = Date.now();
          void report("connected", null);
        },
      });
    } catch (error) {
      failure = error;
    }
    if (signal.aborted) return;
    // A connection that fails as soon as it is made must not be made again every second: services ban that.
    if (Date.now() - connectedAt > STEADY_MS) waitMs = 0;
    const message = failure ? app.redactor.text(describeChannelFailure(failure)).slice(0, 500).toWellFormed() : null;
    const refusal = failure instanceof ChannelError ? failure : null;
    const isFirst = waitMs === 0;
    const { first, longest } = refusal?.permanent ? REFUSED_RETRY_MS : RETRY_MS;
    waitMs = Math.max(first, Math.min(waitMs * 2, longest), refusal?.retryAfterMs ?? 0);
    if (message && (isFirst || refusal?.permanent))
      app.log.error(`${nameOf(account)}: ${message} (next try in ${Math.round(waitMs / 1000)} s)`);
    await report(message ? "failed" : "connecting", message);
  } while (await awaitRetry(app, isAccount, waitMs, signal));
}

/** Waits that long, or until an admin asks for a try. False if the signal aborts. */
async function awaitRetry(app: App, isAccount: Condition, waitMs: number, signal: AbortSignal): Promise<boolean> {
  const asked = q
    .selectFrom("channelStates")
    .select("state")
    .where(isAccount)
    .where("state", "=", "connecting")
    .where("error", "is not", null);
  for (const end = Date.now() + waitMs; await sleep(CHECK_MS, true, { signal }).catch(() => false);) {
    if (Date.now() >= end || (await app.db.query(asked).catch(() => [])).length > 0) return true;
  }
  return false;
}

/** Has a failed account connect again now. It keeps its error until then, by which its gateway knows that it was asked. */
export async function reconnectChannel(
  ctx: Ctx,
  { channel, account }: { channel: string; account: string },
): Promise<void> {
  authorize(ctx, "administer");
  const found = findAccount(ctx.app.config.current.channels, { channel, account });
  if (!found) throw new MusterError("not_found", `There is no ${channel} account "${account}".`);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const failed = q.updateTable("channelStates").where((eb) => eb.and({ channel, account, state: "failed" }));
    tx.write(failed.set({ state: "connecting" }));
    writeAudit(ctx, tx, { action: "channel.reconnect", target: nameOf(found) });
    tx.publish({ topic: "changed", key: "conversations" });
  });
}

async function storeState(
  app: App,
  { channel, account }: ChannelAccount,
  state: ChannelStatus["state"],
  error: string | null,
): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(
      q
        .insertInto("channelStates")
        .values({ channel, account, state, error })
        .onConflict((conflict) => conflict.columns(["channel", "account"]).doUpdateSet({ state, error })),
    );
    tx.publish({ topic: "changed", key: "conversations" });
  });
}

export async function listChannels(ctx: Ctx): Promise<{ items: ChannelStatus[] }> {
  authorize(ctx, "administer");
  const states = await ctx.app.db.query(
    q
      .selectFrom("channelStates as c")
      .innerJoin("resourceOwners as o", (join) =>
        join
          .on("o.kind", "=", KIND)
          .on("o.key", "=", (eb) => sql<string>`${eb.ref("c.channel")} || ':' || ${eb.ref("c.account")}`),
      )
      .select(["c.channel", "c.account", "c.state", "c.error", "o.gatewayId"]),
  );
  const items = ctx.app.config.current.channels.map((each): ChannelStatus => {
    const { channel, account } = each;
    const known = states.find((state) => state.channel === channel && state.account === account);
    return (
      known ?? {
        channel,
        account,
        state: hasConnection(each) ? "connecting" : "connected",
        error: null,
        gatewayId: null,
      }
    );
  });
  return { items };
}
