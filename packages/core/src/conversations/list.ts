import {
  type Conversation,
  type ListConversationsInput,
  MusterError,
  type OpenConversationInput,
  type Page,
} from "@muster/protocol";
import * as protocol from "@muster/protocol";
import { z } from "zod";
import { authorize, viewFor } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import { CHANNEL_NAMES, findAccount } from "../channels/registry.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import { aliased, allOf, q, sql } from "../kernel/sql.ts";
import { CONVERSATION_VIEW, reachableBy, requireConversation, upsertConversation } from "./records.ts";

// The protocol does not know which channels there are.
const knownChannel = z.enum(CHANNEL_NAMES);
export const listConversationsInput = protocol.listConversationsInput.extend({ channel: knownChannel.optional() });
export const openConversationInput = protocol.openConversationInput.extend({ channel: knownChannel });

/** The most recently active first. */
export async function listConversations(ctx: Ctx, input: ListConversationsInput): Promise<Page<Conversation>> {
  authorize(ctx, "read");
  const [, time, id] = /^(\d{1,14}) (.+)$/.exec(input.cursor ?? "") ?? [];
  if (input.cursor && !id) throw new MusterError("invalid_request", "cursor: not a cursor that this gateway gave out");
  const c = aliased<"conversations", "c">();
  const name = sql`${c.ref("c.peerId")} || ' ' || coalesce(${c.ref("c.label")}, '')`;
  const filter = allOf(
    reachableBy(ctx),
    input.agentId && c("c.agentId", "=", input.agentId),
    input.channel && c("c.channel", "=", input.channel),
    input.query && sql<boolean>`strpos(lower(${name}), lower(${input.query})) > 0`,
    id && sql<boolean>`${c.refTuple("c.lastActiveAt", "c.id")} < (${new Date(Number(time))}, ${id})`,
  );
  const rows = await ctx.app.db.list(
    q
      .selectFrom("conversations as c")
      .select(CONVERSATION_VIEW)
      .where(filter)
      .orderBy("c.lastActiveAt", "desc")
      .orderBy("c.id", "desc")
      .limit(input.limit + 1),
  );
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
    const ref = await upsertConversation(tx, { ...input, threadId, label, sessionKey: null });
    writeAudit(ctx, tx, {
      action: "conversation.open",
      target: ref,
      agentId,
      arguments: input,
    });
    return requireConversation(ctx, ref, tx);
  });
}
