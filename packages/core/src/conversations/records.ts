import { randomBytes } from "node:crypto";
import { agentsFor, type Channel, type Conversation, MusterError } from "@muster/protocol";
import { matchesPatterns } from "../access/session-patterns.ts";
import type { Address } from "../channels/adapter.ts";
import { definitionOf } from "../channels/registry.ts";
import type { Ctx } from "../kernel/context.ts";
import { aliased, allOf, anyOf, type Condition, json, now, q, type Select } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { visibleTo } from "../sessions/visibility.ts";

const c = aliased<"conversations", "c">();

/** Selects a `Conversation` from `conversations as c`. */
export const CONVERSATION_VIEW = [
  "c.id as conversationRef",
  "c.agentId",
  "c.channel",
  "c.account",
  "c.kind",
  "c.label",
  "c.peerId",
  c.fn<string | null>("nullif", ["c.threadId", c.val("")]).as("threadId"),
  "c.sessionKey",
  "c.lastActiveAt as lastActive",
] as const;

/** A key reaches its agents' conversations. A session reaches its own agent's, as far as its work's rights allow. */
export function reachableBy(ctx: Ctx, permission: "oversee" | "operate" = "oversee"): Condition {
  const { actor } = ctx;
  if (actor.kind === "system") return c.lit(true);
  if (actor.kind === "session") {
    const { ids, ofSessions } = actor.rights.conversations;
    return allOf(
      c("c.agentId", "=", actor.agentId),
      ids && c("c.id", "=", anyOf(ids)),
      ofSessions &&
        c("c.sessionKey", "=", anyOf(ofSessions)).or(
          matchesPatterns(c.ref("c.sessionKey"), ofSessions) ?? c.lit(false),
        ),
    );
  }
  if (actor.kind !== "key" || actor.grant.sessions) return c.lit(false);
  const agents = agentsFor(actor.grant, permission);
  const session = c.selectFrom("sessions as s").select("s.key").whereRef("s.key", "=", "c.sessionKey");
  const seen = c.exists(session.where(visibleTo(ctx, permission === "oversee" ? "content" : permission)));
  // A linked sender's chat is that person's, and another team may have the same agent.
  return allOf(
    agents && c("c.agentId", "=", anyOf(agents)),
    actor.grant.person && c("c.sessionKey", "is", null).or(seen),
  );
}

export async function requireConversation(ctx: Ctx, ref: string, reader: Reader = ctx.app.db): Promise<Conversation> {
  if (ref.startsWith("agent:")) {
    throw new MusterError(
      "invalid_request",
      "conversationRef: a session key is not an address. Take a reference from conversations_list.",
    );
  }
  const [found] = await reader.query(
    q.selectFrom("conversations as c").select(CONVERSATION_VIEW).where("c.id", "=", ref).where(reachableBy(ctx)),
  );
  if (!found) throw new MusterError("not_found", `There is no conversation "${ref}".`);
  return found;
}

interface ConversationInput extends Address {
  agentId: string;
  channel: Channel;
  account: string;
  label: string | null;
  sessionKey: string | null;
  /** Who wrote from there. Absent if an admin opened the address, which sender lists then do not close. */
  from?: { senderId: string; groupKeys: string[] };
}

type Whereabouts = Pick<ConversationInput, "agentId" | "channel" | "account" | "peerId" | "threadId">;

/** Selects the reference of the conversation at an address, if there is one. */
export function conversationOf({ agentId, channel, account, peerId, threadId }: Whereabouts): Select<{ id: string }> {
  return q
    .selectFrom("conversations")
    .select("conversations.id")
    .where((eb) => eb.and({ agentId, channel, account, peerId, threadId: threadId ?? "" }));
}

/** Returns the conversation's reference. */
export async function upsertConversation(tx: Tx, input: ConversationInput): Promise<string> {
  const { agentId, channel, account, kind, peerId, threadId, label, sessionKey, from } = input;
  const [conversation] = await tx.query(
    q
      .insertInto("conversations")
      .values({
        id: `conv_${randomBytes(12).toString("hex")}`,
        agentId,
        channel,
        account,
        kind,
        peerId,
        threadId: threadId ?? "",
        label: label?.slice(0, 200).toWellFormed() ?? null,
        sessionKey,
        senderId: from?.senderId ?? null,
        groupKeys: json(from?.groupKeys),
      })
      .onConflict((conflict) =>
        conflict.columns(["agentId", "channel", "account", "peerId", "threadId"]).doUpdateSet((eb) => ({
          kind: eb.ref("excluded.kind"),
          label: eb.fn.coalesce("excluded.label", "conversations.label"),
          sessionKey: eb.fn.coalesce("excluded.sessionKey", "conversations.sessionKey"),
          senderId: eb.ref("excluded.senderId"),
          groupKeys: eb.ref("excluded.groupKeys"),
          lastActiveAt: now,
        })),
      )
      .returning("id"),
  );
  // What was sent to the sender's own id belongs to the same context.
  if (kind === "direct" && from && sessionKey && definitionOf(channel).namesDirectChats) {
    const bySender = conversationOf({ ...input, peerId: from.senderId, threadId: null });
    tx.write(q.updateTable("conversations").set({ sessionKey }).where("id", "in", bySender));
  }
  tx.publish({ topic: "changed", key: "conversations" });
  return conversation!.id;
}
