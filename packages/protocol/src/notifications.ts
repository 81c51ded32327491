import * as z from "zod";
import { agentIdSchema, baseInput, idSchema, pageInput } from "./common.ts";
import type { OutboxMessage } from "./conversations.ts";

/** What a rule can ask to be told of. */
export const NOTIFICATION_EVENTS = [
  "approval.requested",
  "question.asked",
  "task.failed",
  "delivery.failed",
  "budget.nearly_spent",
  "budget.spent",
  "provider.down",
  "gateway.down",
] as const;
export type NotificationEvent = (typeof NOTIFICATION_EVENTS)[number];
export type NotificationType = NotificationEvent | "notification.summary" | "notification.test";

/** An entry of `notifications` in the config. It has `url` and `secret`, or `conversation`. */
export const notificationRuleSchema = z.strictObject({
  id: z
    .string()
    .regex(/^[\w-]{1,64}$/, "a rule's name is 1 to 64 letters, digits, - or _")
    .optional()
    .describe("The rule's name. Without one, it gets a name from its settings"),
  on: z.array(z.enum(NOTIFICATION_EVENTS)).min(1, "choose at least one event").describe("The events to send"),
  url: z.string().trim().min(1).max(2000).optional().describe("The webhook that gets them"),
  secret: z.string().min(1).max(1000).optional().describe("Signs each post: whsec_ and base64, or plain text"),
  conversation: idSchema.optional().describe("In place of url, the reference of the conversation that gets them"),
  agents: z.array(agentIdSchema).min(1).optional().describe("Only the work of these agents"),
  team: idSchema.optional().describe("Only the work of the team with this id"),
  includeText: z
    .boolean()
    .optional()
    .describe("Quote titles, commands, questions and errors. Default: true for a url, false for a conversation"),
});

export interface NotificationRule {
  id: string;
  on: NotificationEvent[];
  /** As it is written, with any credential in it masked. */
  url: string | null;
  conversation: string | null;
  /** Null if there is no such conversation. */
  conversationName: string | null;
  agents: string[] | null;
  team: string | null;
  includeText: boolean;
}

export interface NotificationRules {
  items: NotificationRule[];
  /** The config's. */
  revision: string;
  /** False if the config is a file. */
  editable: boolean;
}

/** `replaces` is the rule that is being edited. Its secret stays if none is given. */
export const saveNotificationRuleInput = z.object({
  ...notificationRuleSchema.shape,
  id: notificationRuleSchema.shape.id.unwrap(),
  /** The id of the rule that is being edited. */
  replaces: idSchema.optional(),
  ...baseInput,
});
export type SaveNotificationRuleInput = z.output<typeof saveNotificationRuleInput>;

export const removeNotificationRuleInput = z.object({ id: idSchema, ...baseInput });

/** One message to one rule's destination. */
export interface NotificationDelivery extends Pick<OutboxMessage, "id" | "status" | "attempts" | "error"> {
  ruleId: string;
  type: NotificationType;
  /** What it says, without anyone's words. */
  headline: string;
  /** The events that it stands for: more than one for a summary. */
  count: number;
  taskId: string | null;
  sentAt: string;
}

export const listNotificationsInput = z.object({ ruleId: idSchema.optional(), ...pageInput });
export type ListNotificationsInput = z.output<typeof listNotificationsInput>;
