import {
  type Conversation,
  type ListConversationsInput,
  MusterError,
  type OpenConversationInput,
  type Page,
} from "@muster/protocol";
import { authorize, viewFor } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import { findAccount } from "../kernel/channels.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import { allOf, equals, sql } from "../kernel/sql.ts";
import { CONVERSATION_VIEW, reachableBy, upsertConversation } from "./records.ts";

/** The most recently active first. */
export async function listConversations(ctx: Ctx, input: ListConversationsInput): Promise<Page<Conversation>> {
  authorize(ctx, "read");
  const [, time, id] = /^(\d{1,14}) (.+)$/.exec(input.cursor ?? "") ?? [];
  if (input.cursor && !id) throw new MusterError("invalid_request", "cursor: not a cursor that this gateway gave out");
  const filter = allOf(
    reachableBy(ctx),
    equals("c.agent_id", input.agentId),
    equals("c.channel", input.channel),
    input.query && sql`strpos(lower(c.peer_id || ' ' || coalesce(c.label, '')), lower(${input.query})) > 0`,
    id && sql`(c.last_active_at, c.id) < (${new Date(Number(time))}, ${id})`,
  );
  const newest = sql`
    SELECT ${CONVERSATION_VIEW} FROM conversations c WHERE ${filter}
    ORDER BY c.last_active_at DESC, c.id DESC LIMIT ${input.limit + 1}`;
  const rows = await ctx.app.db.list<Conversation>(newest);
  const page = toPage(
    rows,
    input.limit,
    (row) => row,
    (row) => `${Date.parse(row.lastActive)} ${row.conversationRef}`,
  );
  return { ...page, items: await viewFor(ctx, page.items) };
}

/** For admins, since it lets an agent write to an address that never wrote to it. */
export async function openConversation(ctx: Ctx, input: OpenConversationInput): Promise<Conversation> {
  authorize(ctx, "administer");
  const { agentId, channel, account, threadId = null, label = null } = input;
  requireAgent(ctx, agentId);
  if (!findAccount(ctx.app.config.current.channels, input)) {
    throw new MusterError("invalid_request", `account: the config has no ${channel} account "${account}".`);
  }
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const conversation = await upsertConversation(tx, { ...input, threadId, label, sessionKey: null });
    writeAudit(ctx, tx, {
      action: "conversation.open",
      target: conversation.conversationRef,
      agentId,
      arguments: input,
    });
    return conversation;
  });
}
