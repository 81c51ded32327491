import { MusterError, type UpdateAutomationInput } from "@muster/protocol";
import { ADMIN_GRANT, keyLapse } from "../access/key-records.ts";
import { closure, type Peer, peerOf } from "../conversations/standing.ts";
import type { App, Ctx, KeyActor, Rights } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { allOf, raw, sql, type Sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { mainSessionKey } from "../sessions/session-keys.ts";
import { visibleTo } from "../sessions/visibility.ts";

export interface AutomationRow extends UpdateAutomationInput {
  position: number;
  keyId: string;
  keyName: string;
  keyLapse: "was revoked" | "has expired" | null;
  /** Who gets its results. */
  peer: Peer | null;
  rights: Rights;
  paused: boolean;
  stoppedReason: string | null;
  nextAt: string | null;
  lastTaskId: string | null;
  updatedAt: string;
}

const COLUMNS = raw(`a.id, a.position, a.name, a.agent_id AS "agentId", a.message, a.schedule,
  a.session_key AS "sessionKey", a.conversation_id AS "conversationRef", a.timeout_seconds AS "timeoutSeconds",
  a.catch_up AS "catchUp", a.key_id AS "keyId", a.rights, a.paused, a.stopped_reason AS "stoppedReason",
  a.next_at AS "nextAt", a.last_task_id AS "lastTaskId", a.updated_at AS "updatedAt"`);

/** `rest` follows WHERE, on `automations a`. */
export function selectAutomations(reader: Reader, rest: Sql): Promise<AutomationRow[]> {
  return reader.query<AutomationRow>(sql`
    SELECT ${COLUMNS}, coalesce(k.name, ${ADMIN_GRANT.name}) AS "keyName", ${keyLapse} AS "keyLapse",
      (SELECT ${peerOf()} FROM conversations c WHERE c.id = a.conversation_id) AS peer
    FROM automations a LEFT JOIN api_keys k ON k.id = a.key_id WHERE ${rest}`);
}

/** A key sees its agents' automations. One that is limited to some sessions sees only those that run in them. */
export function automationVisibleTo(ctx: Ctx<KeyActor>): Sql {
  const { agents, sessions } = ctx.actor.grant;
  return allOf(
    agents && sql`a.agent_id = ANY(${agents})`,
    sessions && sql`EXISTS (SELECT FROM sessions s WHERE s.key = a.session_key AND ${visibleTo(ctx, "content")})`,
  );
}

export async function requireAutomation(ctx: Ctx<KeyActor>, reader: Reader, id: string): Promise<AutomationRow> {
  const [row] = await selectAutomations(reader, sql`a.id = ${id} AND ${automationVisibleTo(ctx)}`);
  if (!row) throw new MusterError("not_found", `There is no automation "${id}".`);
  return row;
}

/**
 * Taken before any session's lock. The row is read by a later statement, so that it is joined to the key that it has
 * once the wait for the lock is over.
 */
export function lockAutomation(tx: Tx, id: string): void {
  tx.write(sql`SELECT FROM automations WHERE id = ${id} FOR UPDATE`);
}

/** Why it cannot fire, if it cannot. */
export function obstacleTo(app: App, { keyLapse: lapse, keyName, agentId, peer }: AutomationRow): string | null {
  if (lapse) return `The key "${keyName}", which saved it, ${lapse}. Save it with another key.`;
  const closed = peer && closure(app, peer);
  if (closed) return `Its results have nowhere to go. ${closed}`;
  return app.config.current.agents.has(agentId) ? null : `Its agent "${agentId}" is no longer in the config.`;
}

/** Schedules follow the database's clock, as their jobs do, so the gateways' clocks need not agree. */
export async function databaseTime(reader: Reader): Promise<number> {
  const [row] = await reader.query<{ now: string }>(sql`SELECT now()`);
  return Date.parse(row?.now ?? "");
}

/** `now` is the transaction's `databaseTime`. A job for the time that this replaces will find nothing due. */
export function setNextTime(tx: Tx, id: string, next: number | null, now: number): void {
  if (next === null) return tx.write(sql`UPDATE automations SET next_at = NULL WHERE id = ${id}`);
  const dueAt = new Date(next).toISOString();
  tx.write(sql`UPDATE automations SET next_at = ${dueAt} WHERE id = ${id}`);
  addJob(tx, "fire", { automationId: id, dueAt }, (next - now) / 1000);
}

/** Told under a session's key, so that keys for other agents hear nothing. */
export function announceChange(tx: Tx, automation: Pick<AutomationRow, "agentId" | "sessionKey">): void {
  const sessionKey = automation.sessionKey ?? mainSessionKey(automation.agentId);
  tx.publish({ topic: "changed", key: "automations", sessionKey });
}
