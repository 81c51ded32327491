import { randomBytes } from "node:crypto";
import { type Conversation, MusterError } from "@muster/protocol";
import type { Address } from "../kernel/channels.ts";
import type { Ctx } from "../kernel/context.ts";
import { allOf, json, raw, sql, type Sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";

/** Selects a `Conversation` from `conversations c`. */
export const CONVERSATION_VIEW = raw(`c.id AS "conversationRef", c.agent_id AS "agentId", c.channel, c.account, c.kind,
  c.label, c.peer_id AS "peerId", nullif(c.thread_id, '') AS "threadId", c.session_key AS "sessionKey",
  c.last_active_at AS "lastActive"`);

/** A session reaches those of its own agent's conversations that its work's rights do, and a key its agents'. */
export function reachableBy({ actor }: Ctx): Sql {
  if (actor.kind === "system") return sql`true`;
  if (actor.kind === "session") {
    const { ids, ofSessions } = actor.rights.conversations;
    return allOf(
      sql`c.agent_id = ${actor.agentId}`,
      ids && sql`c.id = ANY(${ids})`,
      ofSessions && sql`c.session_key = ANY(${ofSessions})`,
    );
  }
  if (actor.kind !== "key" || actor.grant.sessions) return sql`false`;
  return actor.grant.agents ? sql`c.agent_id = ANY(${actor.grant.agents})` : sql`true`;
}

export async function requireConversation(ctx: Ctx, ref: string): Promise<Conversation> {
  if (ref.startsWith("agent:")) {
    throw new MusterError(
      "invalid_request",
      "conversationRef: a session key is not an address. Take a reference from conversations_list.",
    );
  }
  const [found] = await ctx.app.db.query<Conversation>(
    sql`SELECT ${CONVERSATION_VIEW} FROM conversations c WHERE c.id = ${ref} AND ${reachableBy(ctx)}`,
  );
  if (!found) throw new MusterError("not_found", `There is no conversation "${ref}".`);
  return found;
}

export interface Whereabouts extends Address {
  agentId: string;
  channel: string;
  account: string;
  label: string | null;
  sessionKey: string | null;
  /** Of the message that came from there. An address that an admin opens has none, and is open whatever the lists say. */
  from?: { senderId: string; groupKeys: string[] };
}

export async function upsertConversation(tx: Tx, place: Whereabouts): Promise<Conversation> {
  const { agentId, channel, account, kind, peerId, threadId, label, sessionKey, from } = place;
  const [conversation] = await tx.query<Conversation>(sql`
    INSERT INTO conversations AS c (id, agent_id, channel, account, kind, peer_id, thread_id, label, session_key,
      sender_id, group_keys)
    VALUES (${`conv_${randomBytes(12).toString("hex")}`}, ${agentId}, ${channel}, ${account}, ${kind}, ${peerId},
      ${threadId ?? ""}, ${label?.slice(0, 200).toWellFormed()}, ${sessionKey}, ${from?.senderId}, ${json(from?.groupKeys)})
    ON CONFLICT (agent_id, channel, account, peer_id, thread_id) DO UPDATE SET kind = excluded.kind,
      label = coalesce(excluded.label, c.label), session_key = coalesce(excluded.session_key, c.session_key),
      sender_id = excluded.sender_id, group_keys = excluded.group_keys, last_active_at = now()
    RETURNING ${CONVERSATION_VIEW}`);
  tx.publish({ topic: "changed", key: "conversations" });
  return conversation as Conversation;
}
