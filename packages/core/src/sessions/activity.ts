import { setTimeout as sleep } from "node:timers/promises";
import { type Activity, ACTIVITY_TOPICS, type ActivityTopic, isSignedInPerson } from "@muster/protocol";
import { deciderOf } from "../access/approvers.ts";
import { authorize } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { anyOf, q } from "../kernel/sql.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { visibleTo } from "./visibility.ts";

const MIN_GAP_MS = 250;
const MAX_KEYS = 5000;
const ADMIN_TOPICS = new Set<ActivityTopic>(["keys", "secrets", "notifications", "audit"]);

/** Says which lists have changed, counting only sessions that the caller can see. */
export async function* subscribeToActivity(ctx: Ctx, signal: AbortSignal): AsyncGenerator<Activity> {
  authorize(ctx, "read");
  const isAdmin = ctx.actor.kind === "key" && ctx.actor.grant.role === "admin";
  // A person's account page lists their keys.
  const isPerson = ctx.actor.kind === "key" && isSignedInPerson(ctx.actor.grant);
  const topics = ACTIVITY_TOPICS.filter(
    (topic) => isAdmin || !ADMIN_TOPICS.has(topic) || (isPerson && topic === "keys"),
  );
  // For each topic, the sessions in which it changed; or true, if the caller is to be told whichever they were.
  const everything = (): Map<ActivityTopic, Set<string> | true> => new Map(topics.map((topic) => [topic, true]));
  let pending = everything();
  using wakeup = new Wakeup(signal);
  using _resyncs = ctx.app.bus.on("resync", null, () => {
    pending = everything();
    wakeup.notify();
  });
  using _changes = ctx.app.bus.on("changed", null, ({ key: topic, sessionKey }) => {
    const keys = pending.get(topic) ?? new Set<string>();
    if (keys === true || !topics.includes(topic)) return;
    pending.set(topic, isAdmin || !sessionKey || keys.size >= MAX_KEYS || keys.add(sessionKey));
    wakeup.notify();
  });

  while (!signal.aborted) {
    const batch = pending;
    pending = new Map();
    const changed: ActivityTopic[] = [];
    for (const [topic, keys] of batch) if (keys === true || (await seesAny(ctx, topic, [...keys]))) changed.push(topic);
    if (changed.length > 0) yield { changed };
    await sleep(MIN_GAP_MS, undefined, { ref: false });
    await wakeup.next();
  }
}

async function seesAny(ctx: Ctx, topic: ActivityTopic, keys: string[]): Promise<boolean> {
  const sessions = q.selectFrom("sessions as s").select("s.key").where("s.key", "=", anyOf(keys));
  // A named approver is told of requests from sessions that they do not see.
  const approves = topic === "approvals" ? (await deciderOf(ctx)).agents : [];
  const rows = await ctx.app.db.query(
    sessions.where((eb) => eb.or([visibleTo(ctx, "existence"), eb("s.agentId", "=", anyOf(approves))])).limit(1),
  );
  return rows.length > 0;
}
