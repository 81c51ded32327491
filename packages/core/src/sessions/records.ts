import type { Session, SessionKind, ThinkingLevel, Usage } from "@muster/protocol";
import { raw, sql, type Sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";

export interface SessionRow {
  key: string;
  agentId: string;
  kind: SessionKind;
  ancestors: string[];
  incognito: boolean;
  sandboxed: boolean;
  /** A guest's words are in its context, or in that of the session at the root of its tree. */
  guest: boolean;
  model: string | null;
  thinking: ThinkingLevel | null;
  lastSeq: number;
  resetSeq: number;
  resetPending: boolean;
  contextTokens: number;
}

export const SESSION_ROW =
  raw(`s.key, s.agent_id AS "agentId", s.kind, s.ancestors, s.incognito, s.sandboxed, s.guest, s.model, s.thinking,
  s.last_seq AS "lastSeq", s.reset_seq AS "resetSeq", s.reset_pending AS "resetPending",
  s.context_tokens AS "contextTokens"`);

/** Sessions and tasks count usage in columns of the same names. */
export function usageOf(alias: string): string {
  return `json_strip_nulls(json_build_object('inputTokens', ${alias}.input_tokens, 'outputTokens', ${alias}.output_tokens,
    'cacheReadTokens', ${alias}.cache_read_tokens, 'cacheWriteTokens', ${alias}.cache_write_tokens,
    'estimated', nullif(${alias}.usage_estimated, false))) AS usage, ${alias}.cost`;
}

export function addUsage(usage: Usage | undefined, cost: number | undefined): Sql {
  return sql`input_tokens = input_tokens + ${usage?.inputTokens ?? 0},
    output_tokens = output_tokens + ${usage?.outputTokens ?? 0},
    cache_read_tokens = cache_read_tokens + ${usage?.cacheReadTokens ?? 0},
    cache_write_tokens = cache_write_tokens + ${usage?.cacheWriteTokens ?? 0}, cost = cost + ${cost ?? 0},
    usage_estimated = usage_estimated OR ${usage?.estimated ?? false}`;
}

export type SessionBrief = Pick<
  Session,
  "sessionKey" | "agentId" | "kind" | "label" | "parentSessionKey" | "pinned" | "ownerId" | "state" | "lastActive"
>;

/** Selects a `SessionBrief` from `sessions s`. */
export const SESSION_BRIEF = raw(`s.key AS "sessionKey", s.agent_id AS "agentId", s.kind, s.label,
  s.parent_key AS "parentSessionKey", s.pinned, s.owner_id AS "ownerId", s.last_active_at AS "lastActive",
  coalesce((SELECT CASE WHEN h.parked IS NULL THEN 'running' ELSE 'waiting' END
    FROM tasks h WHERE h.session_key = s.key AND h.head), 'idle') AS state`);

/** Selects a `Session` from `sessions s`. */
export const SESSION_VIEW = sql`${SESSION_BRIEF}, cardinality(s.ancestors) AS depth,
  coalesce((SELECT true FROM sessions c WHERE c.parent_key = s.key LIMIT 1), false) AS "hasChildren",
  s.incognito, s.archived, s.model, s.thinking, ${raw(usageOf("s"))}, s.created_at AS "createdAt"`;

/** For a session that the caller has already been found to see. */
export async function readSessionView(reader: Reader, key: string): Promise<Session> {
  const [session] = await reader.query<Session>(sql`SELECT ${SESSION_VIEW} FROM sessions s WHERE s.key = ${key}`);
  if (!session) throw new Error(`Session ${key} is gone`);
  return session;
}

export interface NewSession {
  key: string;
  agentId: string;
  kind: SessionKind;
  createdBy: string | null;
  parent?: Pick<SessionRow, "key" | "ancestors" | "guest">;
  label?: string | undefined;
  model?: string | null;
  incognito?: boolean;
  sandboxed?: boolean;
}

/** Does nothing if the session exists. */
export function insertSession(tx: Tx, session: NewSession): void {
  const { key, agentId, kind, createdBy, parent, label, model, incognito = false, sandboxed = false } = session;
  tx.write(sql`
    INSERT INTO sessions (key, agent_id, kind, created_by, parent_key, ancestors, label, model, incognito, sandboxed, guest)
    VALUES (${key}, ${agentId}, ${kind}, ${createdBy}, ${parent?.key}, ${parent ? [...parent.ancestors, parent.key] : []},
      ${label}, ${model}, ${incognito}, ${sandboxed}, ${parent?.guest ?? false})
    ON CONFLICT DO NOTHING`);
  tx.publish({ topic: "changed", key: "sessions", sessionKey: key });
}
