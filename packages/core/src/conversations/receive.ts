import { type ContentBlock, type Grant, grantMay, textContent } from "@muster/protocol";
import { keyActor, senderPrincipal } from "../access/principals.ts";
import { rightsOf, senderRights } from "../access/rights.ts";
import { shouldAudit } from "../access/throttle.ts";
import { recordAnonymous } from "../audit/record.ts";
import type { InboundMessage, InboundOutcome } from "../channels/adapter.ts";
import { definitionOf } from "../channels/registry.ts";
import { attachedIds } from "../files/attached.ts";
import { useFiles } from "../files/store.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import { type App, type KeyActor, type Rights, SYSTEM } from "../kernel/context.ts";
import { aliased, q } from "../kernel/sql.ts";
import { linkedGrant } from "../people/sender-links.ts";
import { parseChatCommand } from "../runs/chat-command.ts";
import { joinNotes } from "../runs/chat-notes.ts";
import { lockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
import type { RunInput } from "../tasks/records.ts";
import { answerWhatWaits, isAwaitedIn } from "./answers.ts";
import { enqueueOrJoin, holdWhileFetching, waitSeconds } from "./burst.ts";
import { findPairing, offerPairing } from "./pairing.ts";
import { briefingOf, quoteOf, speakerOf, threadOf } from "./quotes.ts";
import { conversationOf, upsertConversation } from "./records.ts";
import { type Admission, admit, chooseAgent, chooseSession } from "./route.ts";
import { takeFiles } from "./take-files.ts";

/** Returns once the message and its task are committed. The adapter has checked that it comes from the service. */
export async function receiveMessage(
  app: App,
  account: ChannelAccount,
  message: InboundMessage,
): Promise<InboundOutcome> {
  const senderId = message.sender.id;
  const sender = senderPrincipal({ channel: account.channel, account: account.account, senderId });
  const [pairing, linked] = await Promise.all([
    account.dmPolicy === "pairing" ? findPairing(app, account, senderId) : undefined,
    linkedGrant(app, sender.id),
  ]);
  const config = app.config.current;
  const agentId = chooseAgent(config, account, message);
  const judge = (mentioned: boolean): Admission =>
    asLinked(admit(account, { ...message, mentioned }, pairing !== undefined), linked, agentId);
  let admission = judge(message.mentioned);
  if (admission.verdict === "ignore" && message.mayFollowUp) {
    const { peerId, threadId } = message.address;
    const known = await app.db.query(conversationOf({ ...account, agentId, peerId, threadId }));
    admission = judge(known.length > 0);
  }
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
  // A bare mention asks about what it replies to.
  const isAboutOthers = message.mentioned && (message.quoted ?? message.earlier);
  if (!message.text.trim() && !message.attachments?.length && !isAboutOthers) return { status: "ignored" };

  const command = admission.known && !message.attachments?.length ? parseChatCommand(message.text) : null;
  const { opensThread: threadId, address: written } = message;
  // A command or an answer is meant for what goes on where it was written.
  const opens = threadId && !command && !(await isAwaitedIn(app, account, written.peerId));
  const address = opens ? { ...written, threadId } : written;
  const person = linked ? keyActor(linked, "key") : undefined;
  const { key, kind } = chooseSession(config, agentId, account, { ...message, address }, linked ?? undefined);
  // A direct chat is the person's own. In a group they are one guest among others, under their own name.
  const holder = kind === "group" ? undefined : person;
  const { id, name: authorName } = person?.principal ?? { id: sender.id, name: nameOf(message, account) };
  const { channel, account: name } = account;
  const received = { channel, account: name, messageId: message.id };
  const isReceived = aliased<"inboundMessages", "inboundMessages">().and(received);
  const asReceived = q.selectFrom("inboundMessages").select("taskId").where(isReceived);
  const wait = command ? 0 : waitSeconds(account, message);
  if (message.attachments?.length || message.quoted?.attachments.length || message.earlier) {
    const [first] = await app.db.query(asReceived);
    if (first) return { status: "duplicate", taskId: first.taskId };
    if (wait > 0) await holdWhileFetching(app, key, id);
  }
  const [attachments, quote, thread] = await Promise.all([
    takeFiles(app, id, message.attachments ?? []),
    command ? [] : quoteOf(app, account, message, id),
    opens ? briefingOf(app, account, agentId, written.peerId) : command ? [] : threadOf(app, account, message, key),
  ]);
  const text = kind === "group" && !command ? `${speakerOf(message.sender)}: ${message.text}` : message.text;
  const content: ContentBlock[] = [...(text.trim() ? textContent(text) : []), ...attachments, ...quote, ...thread];
  const label = app.redactor.value(message.label ?? message.sender.name);
  // Every member of a group steers the context that they share, and reads the replies.
  const owner = kind !== "group" && (pairing?.owner === true || account.owners.includes(senderId));
  // The main session is shared only where the config says so, and stays the admin's.
  const guest = !owner && !holder && kind !== "main";

  return app.db.transaction(SYSTEM, async (tx): Promise<InboundOutcome> => {
    const fresh = await tx.query(
      q
        .insertInto("inboundMessages")
        .values(received)
        .onConflict((conflict) => conflict.doNothing())
        .returning("messageId"),
    );
    if (fresh.length === 0) {
      const [first] = await tx.query(asReceived);
      return { status: "duplicate", taskId: first?.taskId ?? null };
    }
    insertSession(tx, {
      key,
      agentId,
      kind,
      createdBy: null,
      starter: holder?.principal.id ?? null,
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
    const place = { ...address, agentId, channel, account: name, label, sessionKey: key, from };
    const conversationId = await upsertConversation(tx, place);
    if (session.lastSeq === 0) await joinNotes(app, tx, key);
    const origin = { conversationId, sessionKey: key, by: person?.principal ?? sender };
    const waiter = command ? null : await answerWhatWaits(app, tx, origin, message, attachments);
    const input: RunInput = {
      message: { role: "user", content, author: { id, name: authorName }, ...(command && { local: true }) },
      ...(!command && { chat: { messageId: message.id, parts: 1 } }),
      ...(command?.immediate && { immediate: true }),
    };
    const rights = holder
      ? rightsInChat(app, holder, agentId, conversationId)
      : senderRights(id, owner, { sessionKey: key, conversationId });
    // A webhook account with no url cannot be asked.
    if (!definitionOf(channel).callsIn || account.settings.url) rights.attended = true;
    const linkedRights = person && { ...rights, keyId: person.grant.id, via: sender.id };
    const run = { kind: "chat", session, rights: linkedRights ?? rights, input, conversationId } as const;
    const taskId = waiter ?? (await enqueueOrJoin(app, tx, run, wait));
    useFiles(tx, taskId, attachedIds(content), false);
    tx.write(q.updateTable("inboundMessages").set({ taskId }).where(isReceived));
    return { status: "accepted", taskId };
  });
}

/** A linked sender has no more than their person. */
function asLinked(admission: Admission, linked: Grant | null | undefined, agentId: string): Admission {
  if (admission.verdict !== "admit" || linked === undefined || (linked && grantMay(linked, "chat", agentId)))
    return admission;
  return {
    verdict: "refuse",
    reason: `This sender's person ${linked ? `may not use agent "${agentId}"` : "has left"}.`,
  };
}

/** A member reaches no conversation but the one that they write from. */
export function rightsInChat(app: App, actor: KeyActor, agentId: string, conversationId: string): Rights {
  const rights = rightsOf({ app, actor }, agentId);
  return rights.member ? { ...rights, conversations: { ids: [conversationId], ofSessions: null } } : rights;
}

export function nameOf(
  { sender: { id, name } }: Pick<InboundMessage, "sender">,
  { channel }: Pick<ChannelAccount, "channel">,
): string {
  const address = `${id} on ${channel}`;
  return name
    ? `${name
        .replaceAll(/[\p{Cc}\p{Cf}]/gu, "")
        .slice(0, 40)
        .toWellFormed()} (${address})`
    : address;
}
