// The automations that an asker has an agent make. Each carries that asker's rights, and answers where they asked.
import { isDeepStrictEqual } from "node:util";
import { MusterError, type Schedule } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { passedOnBy } from "../access/rights.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import { advisoryLock, aliased, allOf, type Condition, json, now as databaseNow, q } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import type { SessionRow } from "../sessions/records.ts";
import {
  announceChange,
  ASKER,
  type AutomationRow,
  AUTOMATIONS,
  databaseTime,
  lockAutomation,
  setNextTime,
} from "./records.ts";
import { firstTime, upcomingTimes } from "./schedule.ts";

export interface Asking extends Ctx<SessionActor> {
  session: SessionRow;
  /** The chat that the work came by. */
  chat: string | null;
}

export interface AskedSettings {
  name: string;
  message: string;
  schedule: Schedule;
  isolated: boolean;
  conversationRef: string | null;
  timeoutSeconds: number | null;
  paused: boolean;
}

const a = aliased<"automations", "a">();

export async function askingIn(ctx: Ctx<SessionActor>, session: SessionRow): Promise<Asking> {
  const [root] = await ctx.app.db.query(
    q
      .selectFrom("tasks as t")
      .innerJoin("tasks as root", (join) => join.on((on) => on("root.id", "=", on.fn.coalesce("t.rootTaskId", "t.id"))))
      .select("root.conversationId")
      .where("t.id", "=", ctx.actor.task?.id ?? ""),
  );
  return { ...ctx, session, chat: root?.conversationId ?? null };
}

/** Whether the work has all of the agent, and nobody else reads along. */
export function isOwnersOwn({ actor: { rights }, session }: Asking): boolean {
  return rights.trust === "owner" && !rights.mixed && !rights.sessions && session.kind !== "group";
}

/** An asker's own from this session. An owner also has those from their other sessions, and any that write to this chat. */
function inReach(asking: Asking): Condition {
  const { actor, chat } = asking;
  const { asker, firedBy } = actor.rights;
  if (firedBy) return a("a.id", "=", firedBy).and("a.origin", "=", "chat");
  const own = allOf(a("a.origin", "=", "chat"), a(ASKER, "=", asker), a("a.agentId", "=", actor.agentId));
  if (!isOwnersOwn(asking)) return allOf(own, a("a.sessionKey", "=", actor.sessionKey));
  const plain = allOf(a("a.origin", "=", "key"), a("a.secret", "is", null), a("a.task", "is", null));
  return a.or([own, allOf(plain, a("a.conversationId", "=", chat))]);
}

export function listAsked(asking: Asking): Promise<AutomationRow[]> {
  return asking.app.db.query(AUTOMATIONS.where(inReach(asking)).orderBy("a.position"));
}

export async function requireAsked(asking: Asking, reader: Reader, id: string): Promise<AutomationRow> {
  const [row] = await reader.query(AUTOMATIONS.where("a.id", "=", id).where(inReach(asking)));
  if (!row) throw new MusterError("not_found", `There is no automation "${id}". Take a jobId from the list.`);
  return row;
}

export function changeAsked<T>(
  asking: Asking,
  id: string,
  change: (tx: Tx, old: AutomationRow) => Promise<T>,
): Promise<T> {
  return asking.app.db.transaction(asking.actor, async (tx) => {
    lockAutomation(tx, id);
    return change(tx, await requireAsked(asking, tx, id));
  });
}

/** Saves a new one, or replaces `old`, which is locked. From then on it has the rights of this work. */
export async function saveAsked(
  asking: Asking,
  tx: Tx,
  settings: AskedSettings,
  old?: AutomationRow,
): Promise<AutomationRow> {
  const { actor, session } = asking;
  const { attended: _attended, ...rights } = passedOnBy(actor);
  const { schedule, conversationRef: conversationId, ...plain } = settings;
  const now = await databaseTime(tx);
  await checkLimits(asking, tx, schedule, now, old);
  const id = old?.id ?? uuid();
  const row = {
    ...plain,
    id,
    origin: "chat",
    agentId: actor.agentId,
    sessionKey: actor.sessionKey,
    conversationId,
    schedule: json(schedule),
    catchUp: true,
    keyId: rights.keyId,
    rights: json(rights),
    stoppedReason: null,
    updatedAt: databaseNow,
  } as const;
  tx.write(
    q
      .insertInto("automations")
      .values(row)
      .onConflict((conflict) => conflict.column("id").doUpdateSet(row)),
  );
  const keepsTime = old?.nextAt && isDeepStrictEqual(old.schedule, schedule);
  if (settings.paused) setNextTime(tx, id, null, now);
  else if (!keepsTime) setNextTime(tx, id, firstTime(schedule, now), now);
  writeAudit(asking, tx, { action: "automation.save", target: id, session, arguments: settings });
  announceChange(tx, row);
  return requireAsked(asking, tx, id);
}

async function checkLimits(
  { app, actor }: Asking,
  tx: Tx,
  schedule: Schedule,
  now: number,
  old?: AutomationRow,
): Promise<void> {
  const { automationsPerAsker, guestAutomationSeconds } = app.config.current.limits;
  const { asker, trust } = actor.rights;
  const refuse = (message: string, rule: string): never => {
    throw new MusterError("forbidden", `${message} (${rule}).`, { rule });
  };
  const times = trust === "guest" && schedule.kind !== "once" ? upcomingTimes(schedule, now, 60) : [];
  if (times.some((time, index) => time - (times[index - 1] ?? -Infinity) < guestAutomationSeconds * 1000))
    refuse(`This sender's automations are at least ${guestAutomationSeconds} s apart`, "limits.guestAutomationSeconds");
  if (old) return;
  tx.write(advisoryLock(`automations ${asker}`));
  const own = await tx.query(
    q.selectFrom("automations as a").select("a.id").where("a.origin", "=", "chat").where(ASKER, "=", asker),
  );
  if (own.length >= automationsPerAsker)
    refuse(`This asker has ${own.length} automations already. Remove one first`, "limits.automationsPerAsker");
}
