import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byId = procedure.input(protocol.byIdInput);

export const conversationRouters = {
  channels: {
    /** Each account's state, its error, and the gateway that holds its connection. */
    list: procedure.query(({ ctx }) => core.listChannels(ctx)),
    /** Has a failed account try again now. */
    reconnect: procedure
      .input(protocol.channelAccountInput)
      .mutation(({ ctx, input }) => core.reconnectChannel(ctx, input)),
    /** The channels that this gateway can serve. */
    names: procedure.query(() => ({ items: core.CHANNEL_NAMES })),
  },
  conversations: {
    /** The direct chats, rooms and threads that the caller's agents can write to. */
    list: procedure
      .input(core.listConversationsInput.prefault({}))
      .query(({ ctx, input }) => core.listConversations(ctx, input)),
    /** Gives the conversation at an address, even one that has never written. */
    open: procedure.input(core.openConversationInput).mutation(({ ctx, input }) => core.openConversation(ctx, input)),
  },
  notifications: {
    /** The rules, without their secrets. */
    rules: procedure.query(({ ctx }) => core.listNotificationRules(ctx)),
    /** Adds a rule to the managed config, or edits the one in `replaces`. A secret that is left out stays. */
    save: procedure
      .input(protocol.saveNotificationRuleInput)
      .mutation(({ ctx, input }) => core.saveNotificationRule(ctx, input)),
    /** Removes a rule. */
    remove: procedure
      .input(protocol.removeNotificationRuleInput)
      .mutation(({ ctx, input }) => core.removeNotificationRule(ctx, input)),
    /** Sends a test by a rule, and returns its id among the deliveries. */
    test: procedure.input(protocol.byIdInput).mutation(({ ctx, input }) => core.testNotificationRule(ctx, input)),
    /** What was sent, newest first, with each status and error. */
    deliveries: procedure
      .input(protocol.listNotificationsInput.prefault({}))
      .query(({ ctx, input }) => core.listNotifications(ctx, input)),
  },
  outbox: {
    /** How many outgoing messages have failed, and how many are stuck. */
    problems: procedure.query(({ ctx }) => core.listOutboxProblems(ctx)),
    /** The messages to chats, sent or not. */
    list: procedure.input(protocol.listOutboxInput.prefault({})).query(({ ctx, input }) => core.listOutbox(ctx, input)),
    /** Sends a message again. */
    redeliver: byId.mutation(({ ctx, input }) => core.redeliverMessage(ctx, input)),
    /** Gives a message up. */
    dismiss: byId.mutation(({ ctx, input }) => core.dismissMessage(ctx, input)),
  },
  senders: {
    /** The chat senders who are paired, or wait to be. */
    list: procedure
      .input(protocol.listSendersInput.prefault({}))
      .query(({ ctx, input }) => core.listSenders(ctx, input)),
    /** Lets a sender in, or changes whether they are an owner. `id` may be their code. */
    approve: procedure.input(protocol.approveSenderInput).mutation(({ ctx, input }) => core.approveSender(ctx, input)),
    /** Refuses a request, or unpairs a sender and cancels their open work. */
    revoke: byId.mutation(({ ctx, input }) => core.revokeSender(ctx, input)),
  },
};
