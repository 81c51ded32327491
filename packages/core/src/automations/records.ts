import { agentsFor, MusterError } from "@muster/protocol";
import type { InferResult, UpdateObject } from "kysely";
import { keyLapse } from "../access/key-records.ts";
import { keyName, principalName } from "../access/names.ts";
import { closure, peerOf, senderLapse } from "../conversations/standing.ts";
import type { App, Ctx, KeyActor } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { revisionOf } from "../kernel/revision.ts";
import { aliased, allOf, anyOf, type Condition, now as databaseNow, q, sql, type Tables } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { mainSessionKey } from "../sessions/session-keys.ts";
import { visibleTo } from "../sessions/visibility.ts";

const a = aliased<"automations", "a">();

/** Of `automations as a`. */
export const ASKER = sql<string | null>`${a.ref("a.rights")} ->> 'asker'`;

export const AUTOMATIONS = q
  .selectFrom("automations as a")
  .leftJoin("apiKeys as k", "k.id", "a.keyId")
  .select((eb) => [
    "a.id",
    "a.position",
    "a.name",
    "a.agentId",
    "a.message",
    "a.schedule",
    "a.sessionKey",
    "a.conversationId as conversationRef",
    "a.timeoutSeconds",
    "a.catchUp",
    "a.origin",
    "a.isolated",
    "a.secret",
    "a.task",
    "a.keyId",
    "a.rights",
    "a.paused",
    "a.stoppedReason",
    "a.nextAt",
    "a.lastTaskId",
    "a.updatedAt",
    sql<string>`coalesce(${keyName(eb.ref("a.keyId"))}, ${principalName(ASKER)}, '')`.as("keyName"),
    keyLapse.as("keyLapse"),
    // Who gets its results.
    eb
      .selectFrom("conversations as c")
      .select(peerOf().as("peer"))
      .whereRef("c.id", "=", "a.conversationId")
      .as("peer"),
  ]);

export type AutomationRow = InferResult<typeof AUTOMATIONS>[number];

/** By the time of the last save, and not the message, which a viewer sees only masked. */
export function automationRevision({ updatedAt }: AutomationRow): string {
  return revisionOf({ updatedAt });
}

/**
 * A key sees its agents' automations. One that is limited to some sessions sees only those that run in them.
 * What an asker had an agent make is as private as the session in which they asked.
 */
export function automationVisibleTo(ctx: Ctx<KeyActor>, permission: "oversee" | "operate" = "oversee"): Condition {
  const { grant } = ctx.actor;
  const agents = agentsFor(grant, permission);
  const seesSession = a.exists(
    a
      .selectFrom("sessions as s")
      .select("s.key")
      .whereRef("s.key", "=", "a.sessionKey")
      .where(visibleTo(ctx, permission === "oversee" ? "content" : permission)),
  );
  return allOf(
    agents && a("a.agentId", "=", anyOf(agents)),
    grant.sessions
      ? seesSession
      : seesSession.or(grant.person ? a("a.sessionKey", "is", null) : a("a.origin", "<>", "chat")),
  );
}

export async function requireAutomation(
  ctx: Ctx<KeyActor>,
  reader: Reader,
  id: string,
  permission?: "operate",
): Promise<AutomationRow> {
  const [row] = await reader.query(AUTOMATIONS.where("a.id", "=", id).where(automationVisibleTo(ctx, permission)));
  if (!row) throw new MusterError("not_found", `There is no automation "${id}".`);
  return row;
}

/**
 * Taken before any session's lock. The row is read by a later statement, so that it is joined to the key that it has
 * once the wait for the lock is over.
 */
export function lockAutomation(tx: Tx, id: string): void {
  tx.write(q.selectFrom("automations").select("id").where("id", "=", id).forUpdate());
}

export function writeAutomation(tx: Tx, id: string, changes: UpdateObject<Tables, "automations">): void {
  tx.write(q.updateTable("automations").set(changes).where("id", "=", id));
}

/** Why it cannot fire, if it cannot. */
export function obstacleTo(
  app: App,
  { keyLapse: lapse, keyName: name, agentId, peer, rights }: AutomationRow,
): string | null {
  if (lapse) return `The key "${name}", which saved it, ${lapse}. Save it with another key.`;
  // A chat sender's automation always delivers to the chat in which they asked.
  const [, senderId] = /^sender:[^:]*:[^:]*:(.*)$/s.exec(rights.via ?? rights.asker ?? "") ?? [];
  const gone = peer && senderId && senderLapse(app, { ...peer, senderId }, rights.trust === "owner" && !rights.via);
  if (gone) return gone;
  const closed = peer && closure(app, peer);
  if (closed) return `Its results have nowhere to go. ${closed}`;
  return app.config.current.agents.has(agentId) ? null : `Its agent "${agentId}" is no longer in the config.`;
}

/** Whether it waits for its next time, or for a webhook. */
export function isArmed({ schedule, nextAt, paused, stoppedReason }: AutomationRow): boolean {
  return schedule.kind === "webhook" ? !paused && !stoppedReason : nextAt !== null;
}

/** Schedules follow the database's clock, as their jobs do, so the gateways' clocks need not agree. */
export async function databaseTime(reader: Reader): Promise<number> {
  const [row] = await reader.query(q.selectNoFrom(databaseNow.as("now")));
  return Date.parse(row?.now ?? "");
}

/** `now` is the transaction's `databaseTime`. A job for the time that this replaces will find nothing due. */
export function setNextTime(tx: Tx, id: string, next: number | null, now: number): void {
  if (next === null) return writeAutomation(tx, id, { nextAt: null });
  const dueAt = new Date(next).toISOString();
  writeAutomation(tx, id, { nextAt: dueAt });
  addJob(tx, "fire", { automationId: id, dueAt }, (next - now) / 1000);
}

/** Published under a session's key, so that keys for other agents hear nothing. */
export function announceChange(tx: Tx, automation: Pick<AutomationRow, "agentId" | "sessionKey">): void {
  const sessionKey = automation.sessionKey ?? mainSessionKey(automation.agentId);
  tx.publish({ topic: "changed", key: "automations", sessionKey });
}
