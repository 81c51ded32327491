import { sendInput } from "@muster/protocol";
import { z } from "zod";
import { listConversations, listConversationsInput } from "../../conversations/list.ts";
import { requireConversation } from "../../conversations/records.ts";
import { parkUntilReply, waitForReply } from "../../conversations/turn.ts";
import { noteInChat } from "../../runs/chat-notes.ts";
import { postText } from "../../runs/outbox.ts";
import { jsonResult } from "../../runs/task-report.ts";
import { REHEARSED, type Tool } from "../tool.ts";

const shared = {
  groups: ["sessions", "messaging", "openclaw"],
  profiles: ["messaging", "coding"],
  notFor: ["incognito", "subagents"],
  restrictedPrefix: "conversations_",
  rehearsable: true,
} as const;

const listParameters = z.strictObject(listConversationsInput.pick({ channel: true, query: true }).shape);
const sendParameters = z.strictObject({
  /** From `conversations_list`. It works only for its own agent, and a session key is refused. */
  conversationRef: z.string().min(1).max(255),
  message: sendInput.shape.message,
});
const turnParameters = sendParameters.extend({
  /** How long to wait. Default: 300. */
  timeoutSeconds: z.number().positive().max(86_400).optional().describe("Default 300"),
});

/** An owner's work reaches all of the agent's conversations, and a guest's only the one that they wrote in. */
const list: Tool<z.infer<typeof listParameters>> = {
  name: "conversations_list",
  description: "List the outside chats that this agent can write to.",
  parameters: listParameters,
  ...shared,
  changes: () => false,
  parallel: true,
  async execute(params, { ctx, limits }) {
    const { items, nextCursor } = await listConversations(ctx, { ...params, limit: limits.sessionListRows });
    const conversations = items.map(({ conversationRef, channel, account, kind, label, peerId, lastActive }) => ({
      conversationRef,
      channel,
      account,
      kind,
      label: label ?? peerId,
      peerId,
      lastActive,
    }));
    return jsonResult({ conversations, hasMore: nextCursor !== null });
  },
};

const send: Tool<z.infer<typeof sendParameters>> = {
  name: "conversations_send",
  description: "Send a message to an outside chat. Your own reply needs no call.",
  parameters: sendParameters,
  ...shared,
  family: "message",
  changes: () => true,
  async execute({ conversationRef, message }, { ctx }) {
    await requireConversation(ctx, conversationRef);
    const messageIds = await ctx.app.db.transaction(ctx.actor, async (tx) => {
      const task = { id: ctx.actor.task?.id ?? "", sessionKey: ctx.actor.sessionKey };
      await noteInChat(ctx.app, tx, task, conversationRef, message);
      return postText(ctx.app, tx, { conversationId: conversationRef, taskId: task.id, isReply: false }, message);
    });
    return jsonResult({ status: "queued", conversationRef, messageIds });
  },
};

/**
 * It returns the next message from that conversation, or `timeout`. The run is parked meanwhile, and outlives a
 * restart. The reply that it takes starts no run. In a group it is the next message that the group's rule lets in. One
 * call at a time may wait on a conversation.
 */
const turn: Tool<z.infer<typeof turnParameters>> = {
  name: "conversations_turn",
  description: "Send a message to an outside chat and wait for its reply.",
  parameters: turnParameters,
  ...shared,
  family: "message",
  changes: () => true,
  async execute({ conversationRef, message, timeoutSeconds: seconds = 300 }, { ctx, direct, signal }) {
    await requireConversation(ctx, conversationRef);
    if (ctx.actor.dryRun) return REHEARSED;
    const asked = { conversationId: conversationRef, message, seconds };
    if (direct) return jsonResult(await waitForReply(ctx, asked, signal));
    return { wait: { park: (tx, task) => parkUntilReply(ctx.app, tx, task, asked) } };
  },
};

export const conversationTools = [list, send, turn] as Tool[];
