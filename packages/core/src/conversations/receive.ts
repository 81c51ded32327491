import { type ContentBlock, textContent } from "@muster/protocol";
import { senderPrincipal } from "../access/principals.ts";
import { senderRights } from "../access/rights.ts";
import { shouldAudit } from "../access/throttle.ts";
import { recordAnonymous } from "../audit/record.ts";
import type { InboundMessage, InboundOutcome } from "../channels/adapter.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { aliased, q } from "../kernel/sql.ts";
import { parseChatCommand } from "../runs/chat-command.ts";
import { enqueueRun } from "../runs/enqueue.ts";
import { lockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
import type { RunInput } from "../tasks/records.ts";
import { findPairing, offerPairing } from "./pairing.ts";
import { upsertConversation } from "./records.ts";
import { admit, chooseAgent, chooseSession } from "./route.ts";
import { answerWaitingTurn } from "./turn.ts";

/** Returns once the message and its task are committed. The adapter has checked that it comes from the service. */
export async function receiveMessage(
  app: App,
  account: ChannelAccount,
  message: InboundMessage,
): Promise<InboundOutcome> {
  const senderId = message.sender.id;
  const sender = senderPrincipal({ channel: account.channel, account: account.account, senderId });
  const pairing = account.dmPolicy === "pairing" ? await findPairing(app, account, senderId) : undefined;
  const admission = admit(account, message, pairing !== undefined);
  if (admission.verdict === "ignore") return { status: "ignored" };
  if (admission.verdict !== "admit") {
    const reason = admission.verdict === "pair" ? "This sender is not paired." : admission.reason;
    if (shouldAudit(app, sender.name.slice(0, 255)))
      await recordAnonymous(app, sender, {
        action: "sender.refused",
        target: message.address.peerId,
        outcome: "denied",
        reason,
      });
    if (admission.verdict === "pair") await offerPairing(app, account, message);
    return { status: "refused", reason };
  }
  const attachments = (await message.attachments?.()) ?? [];
  if (!message.text.trim() && attachments.length === 0) return { status: "ignored" };

  const config = app.config.current;
  const agentId = chooseAgent(config, account, message);
  const { key, kind } = chooseSession(config, agentId, account, message);
  const command = admission.known && attachments.length === 0 ? parseChatCommand(message.text) : null;
  const text = kind === "group" && !command ? `${speakerOf(message)}: ${message.text}` : message.text;
  const content: ContentBlock[] = [...(text.trim() ? textContent(text) : []), ...attachments];
  const { channel, account: name } = account;
  const label = app.redactor.value(message.label ?? message.sender.name);
  // Every member of a group steers the context that they share, and reads the replies.
  const owner = kind !== "group" && (pairing?.owner === true || account.owners.includes(senderId));
  // The main session is shared only where the config says so, and stays the admin's.
  const guest = !owner && kind !== "main";

  const received = { channel, account: name, messageId: message.id };
  const isReceived = aliased<"inboundMessages", "inboundMessages">().and(received);

  return app.db.transaction(SYSTEM, async (tx): Promise<InboundOutcome> => {
    const fresh = await tx.query(
      q
        .insertInto("inboundMessages")
        .values(received)
        .onConflict((conflict) => conflict.doNothing())
        .returning("messageId"),
    );
    if (fresh.length === 0) {
      const [first] = await tx.query(q.selectFrom("inboundMessages").select("taskId").where(isReceived));
      return { status: "duplicate", taskId: first?.taskId ?? null };
    }
    insertSession(tx, {
      key,
      agentId,
      kind,
      createdBy: null,
      label: kind === "main" ? undefined : label?.slice(0, 200).toWellFormed(),
    });
    // A key may have made a session of this name, and the group policy must apply all the same.
    tx.write(
      q
        .updateTable("sessions")
        .set({ kind, guest })
        .where("key", "=", key)
        .where((eb) => eb("kind", "<>", kind).or("guest", "<>", guest)),
    );
    const session = await lockSession(tx, key);
    const from = { senderId, groupKeys: message.groupKeys };
    const place = { ...message.address, agentId, channel, account: name, label, sessionKey: key, from };
    const conversationId = await upsertConversation(tx, place);
    const waiter = command ? null : await answerWaitingTurn(app, tx, conversationId, message, attachments);
    const input: RunInput = {
      message: { role: "user", content, ...(command && { local: true }) },
      ...(command?.immediate && { immediate: true }),
    };
    const rights = senderRights(sender.id, owner, { sessionKey: key, conversationId });
    const taskId =
      waiter ?? (await enqueueRun(app, tx, { kind: "chat", session, rights, input, conversationId })).taskId;
    tx.write(q.updateTable("inboundMessages").set({ taskId }).where(isReceived));
    return { status: "accepted", taskId };
  });
}

/** A display name is the sender's own choice, so the id goes with it. */
function speakerOf({ sender: { id, name } }: InboundMessage): string {
  return name ? `${JSON.stringify(name.slice(0, 80))} (${id})` : id;
}
