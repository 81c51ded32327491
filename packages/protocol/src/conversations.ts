import * as z from "zod";
import { agentIdSchema, idSchema, pageInput } from "./common.ts";

/** Such as `webhook` or `telegram`. `channels.names` lists those that a gateway has. */
export type Channel = string;

export const OUTBOX_STATUSES = ["pending", "delivered", "failed", "dismissed"] as const;

export interface ChannelStatus {
  channel: Channel;
  account: string;
  /** A webhook has no connection, and is always `connected`. */
  state: "connecting" | "connected" | "failed";
  error: string | null;
  /** The gateway that receives its messages. */
  gatewayId: string | null;
}

export const channelAccountInput = z.strictObject({ channel: z.string().max(40), account: z.string().max(40) });

export interface Conversation {
  /** Opaque, and valid for its agent only. */
  conversationRef: string;
  agentId: string;
  channel: Channel;
  account: string;
  kind: "direct" | "group";
  label: string | null;
  peerId: string;
  threadId: string | null;
  /** Where its latest message went. */
  sessionKey: string | null;
  lastActive: string;
}

export interface OutboxMessage {
  id: string;
  conversationRef: string;
  /** Null for a notification. */
  taskId: string | null;
  text: string;
  status: (typeof OUTBOX_STATUSES)[number];
  attempts: number;
  error: string | null;
  nextTryAt: string | null;
  createdAt: string;
  deliveredAt: string | null;
}

/** The messages that need a person, each kind with the newest one's error. */
export interface OutboxProblem {
  /** A `pending` one counts as stuck once a try has failed, or it has waited for a minute. */
  status: "failed" | "pending";
  messages: number;
  since: string;
  error: string | null;
}

export interface Sender {
  id: string;
  channel: Channel;
  account: string;
  senderId: string;
  name: string | null;
  /** What the sender was told, so that an admin can tell that a request is theirs. */
  code: string;
  /** Null while the request waits. */
  approvedBy: string | null;
  /** The principal id of `approvedBy`. Null if it is not known. */
  approvedById: string | null;
  /** Approved as an owner. A guest's work reaches only its own conversation. */
  owner: boolean;
  createdAt: string;
}

export const approveSenderInput = z.strictObject({
  id: idSchema,
  owner: z.boolean().optional().describe("Left out, a new sender is a guest and a paired one stays as they are"),
});
export type ApproveSenderInput = z.output<typeof approveSenderInput>;

const outsideId = z
  .string()
  .min(1)
  .max(255)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "cannot hold control characters");

export const listConversationsInput = z.object({
  agentId: agentIdSchema.optional(),
  channel: z.string().optional(),
  query: z.string().max(200).optional().describe("Part of a name or id"),
  limit: pageInput.limit,
  cursor: z.string().max(200).nullish(),
});
export type ListConversationsInput = z.output<typeof listConversationsInput>;

/** Names an address that has not written yet, such as a room for an automation's results. */
export const openConversationInput = z.strictObject({
  agentId: agentIdSchema,
  channel: z.string(),
  account: outsideId.default("default"),
  kind: z.enum(["direct", "group"]),
  /** The sender's or the room's id at the service. For a direct chat in Slack, the `D…` channel's. */
  peerId: outsideId,
  threadId: outsideId.optional(),
  label: z.string().max(200).optional(),
});
export type OpenConversationInput = z.output<typeof openConversationInput>;

export const listOutboxInput = z.object({
  conversationRef: idSchema.optional(),
  taskId: idSchema.optional(),
  status: z.enum(OUTBOX_STATUSES).optional(),
  ...pageInput,
});
export type ListOutboxInput = z.output<typeof listOutboxInput>;

const hookId = z.union([outsideId, z.int()], {
  error: "expected text of 1 to 255 characters, or a whole number",
});

/** The body of `POST /hooks/<account>`. */
export const hookInput = z.object({
  conversation: hookId.describe("Comes back with each reply"),
  sender: hookId,
  text: z.string(),
  group: z
    .union([z.boolean(), outsideId])
    .nullish()
    .describe("True, or the group's name, if this is no direct message"),
  mentioned: z.boolean().optional().describe("Counts where the account has requireMention"),
});

export const hookOutput = z.object({
  ok: z.literal(true),
  status: z.enum(["accepted", "duplicate", "ignored"]),
  taskId: z.string().nullable(),
});
