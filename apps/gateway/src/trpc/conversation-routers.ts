import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byId = procedure.input(protocol.byIdInput);

export const conversationRouters = {
  channels: {
    list: procedure.query(({ ctx }) => core.listChannels(ctx)),
    reconnect: procedure
      .input(protocol.channelAccountInput)
      .mutation(({ ctx, input }) => core.reconnectChannel(ctx, input)),
    names: procedure.query(() => ({ items: core.CHANNEL_NAMES })),
  },
  conversations: {
    list: procedure
      .input(core.listConversationsInput.prefault({}))
      .query(({ ctx, input }) => core.listConversations(ctx, input)),
    open: procedure.input(core.openConversationInput).mutation(({ ctx, input }) => core.openConversation(ctx, input)),
  },
  notifications: {
    rules: procedure.query(({ ctx }) => core.listNotificationRules(ctx)),
    save: procedure
      .input(protocol.saveNotificationRuleInput)
      .mutation(({ ctx, input }) => core.saveNotificationRule(ctx, input)),
    remove: procedure
      .input(protocol.removeNotificationRuleInput)
      .mutation(({ ctx, input }) => core.removeNotificationRule(ctx, input)),
    test: procedure.input(protocol.byIdInput).mutation(({ ctx, input }) => core.testNotificationRule(ctx, input)),
    deliveries: procedure
      .input(protocol.listNotificationsInput.prefault({}))
      .query(({ ctx, input }) => core.listNotifications(ctx, input)),
  },
  outbox: {
    problems: procedure.query(({ ctx }) => core.listOutboxProblems(ctx)),
    list: procedure.input(protocol.listOutboxInput.prefault({})).query(({ ctx, input }) => core.listOutbox(ctx, input)),
    redeliver: byId.mutation(({ ctx, input }) => core.redeliverMessage(ctx, input)),
    dismiss: byId.mutation(({ ctx, input }) => core.dismissMessage(ctx, input)),
  },
  senders: {
    list: procedure
      .input(protocol.listSendersInput.prefault({}))
      .query(({ ctx, input }) => core.listSenders(ctx, input)),
    approve: procedure.input(protocol.approveSenderInput).mutation(({ ctx, input }) => core.approveSender(ctx, input)),
    revoke: byId.mutation(({ ctx, input }) => core.revokeSender(ctx, input)),
  },
};
