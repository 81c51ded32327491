// What the model is told of other messages than the one that it answers. Anyone may have written them.
import { type ContentBlock, textContent } from "@muster/protocol";
import type { InboundMessage, Quoted, Sender } from "../channels/adapter.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { notice } from "../kernel/images/notes.ts";
import { anyOf, q } from "../kernel/sql.ts";
import { untrusted } from "../kernel/untrusted.ts";
import { parseChatCommand } from "../runs/chat-command.ts";
import { conversationOf } from "./records.ts";
import { admit } from "./route.ts";
import { takeFiles } from "./take-files.ts";

const THREAD_MESSAGES = 20;
const MESSAGE_CHARS = 4000;
const BRIEFING_PIECES = 5;
const BRIEFING_MS = 24 * 3600 * 1000;

/** A display name is the sender's own choice, so the id goes with it. */
export function speakerOf({ id, name }: Sender): string {
  return name ? `${JSON.stringify(name.slice(0, 80))} (${id})` : id;
}

/** As JSON, so that a message cannot pass for two. */
function lineOf({ author, text }: Quoted): string {
  const shown = text.length > MESSAGE_CHARS ? `${text.slice(0, MESSAGE_CHARS).toWellFormed()} [cut]` : text;
  return `${author ? speakerOf(author) : "You"}: ${JSON.stringify(shown)}`;
}

/** Whether its author could have written to the bot in the same place. */
function isLetIn(account: ChannelAccount, message: InboundMessage, { author }: Quoted): boolean {
  if (!author || author.id === message.sender.id) return true;
  return admit(account, { ...message, sender: author }, false).verdict === "admit";
}

/** The message that this one replies to, with its files, which become `owner`'s. */
export async function quoteOf(
  app: App,
  account: ChannelAccount,
  message: InboundMessage,
  owner: string,
): Promise<ContentBlock[]> {
  const { quoted } = message;
  if (!quoted || (!quoted.text && quoted.attachments.length === 0)) return [];
  if (account.contextVisibility === "allowlist" && !isLetIn(account, message, quoted)) return [];
  const files = await takeFiles(app, owner, quoted.attachments);
  const source = `the message that this one replies to${files.length > 0 ? ", whose files follow" : ""}`;
  return [...textContent(untrusted([lineOf(quoted)], "quote", source)), ...files];
}

/** What was said in the thread since the last message that the session got. Of much, the start and the end. */
export async function threadOf(
  app: App,
  account: ChannelAccount,
  message: InboundMessage,
  sessionKey: string,
): Promise<ContentBlock[]> {
  const earlier = await message.earlier?.().catch((error: Error) => {
    app.log.warn(`${account.channel}:${account.account}: could not read a thread. ${app.redactor.text(error.message)}`);
    return null;
  });
  if (earlier === null) return notice("The earlier messages of this thread could not be read.");
  if (!earlier?.length) return [];
  const received = await app.db.query(
    q
      .selectFrom("inboundMessages as m")
      .innerJoin("tasks as t", "t.id", "m.taskId")
      .select("m.messageId")
      .where("m.channel", "=", account.channel)
      .where("m.account", "=", account.account)
      .where("m.messageId", "=", anyOf(earlier.map(({ id }) => id)))
      .where("t.sessionKey", "=", sessionKey),
  );
  const known = new Set(received.map(({ messageId }) => messageId));
  // A command was not shown the thread.
  const last = earlier.findLastIndex(({ id, text }) => known.has(id) && !parseChatCommand(text));
  const lines = earlier
    .slice(last + 1)
    // Its own replies are in its transcript.
    .filter(({ author }) => author !== null || last < 0)
    .filter((each) => account.contextVisibility === "all" || isLetIn(account, message, each))
    .map(lineOf);
  const over = lines.length - THREAD_MESSAGES;
  if (over > 0) lines.splice(1, over, `[${over} left out]`);
  return lines.length > 0 ? textContent(untrusted(lines, "thread", "earlier messages of this thread")) : [];
}

/** A thread that a mention opens is a new session. So it is shown the latest result that its room got within a day. */
export async function briefingOf(
  app: App,
  account: ChannelAccount,
  agentId: string,
  peerId: string,
): Promise<ContentBlock[]> {
  const pieces = await app.db.query(
    q
      .selectFrom("outbox as o")
      .innerJoin("tasks as t", "t.id", "o.taskId")
      .select(["o.taskId", "o.text"])
      .where("o.conversationId", "in", conversationOf({ ...account, agentId, peerId, threadId: null }))
      .where("o.isReply", "=", true)
      .where("o.deliveredAt", ">", new Date(Date.now() - BRIEFING_MS).toISOString())
      .where("t.kind", "<>", "chat")
      .orderBy("o.position", "desc")
      .limit(BRIEFING_PIECES),
  );
  const latest = pieces.filter(({ taskId }) => taskId === pieces[0]?.taskId).toReversed();
  const lines = latest.map(({ text }) => lineOf({ author: null, text }));
  return lines.length > 0 ? textContent(untrusted(lines, "quote", "the latest result that was sent to this room")) : [];
}
