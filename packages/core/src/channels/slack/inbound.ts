import type { FileShareMessageEvent } from "@slack/web-api";
import type { ChannelAccount } from "../../kernel/config.ts";
import type { Address, InboundMessage, Quoted } from "../adapter.ts";
import { fetchFile } from "../attachments.ts";
import { clientOf, explain, FILE_HOST } from "./api.ts";

/** The most pages of a thread that are read. Slack gives the oldest first. */
const THREAD_PAGES = 5;
/** The other subtypes are edits, joins and the like. */
const SPEECH = [undefined, "file_share", "thread_broadcast"];

export type MessageEvent = Omit<FileShareMessageEvent, "type" | "subtype" | "text"> & {
  type: string;
  subtype?: string;
  text?: string;
  bot_id?: string;
};

export interface SlashCommand {
  user_id: string;
  channel_id: string;
  trigger_id: string;
  command: string;
  text: string;
}

function plainText(text: string): string {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&").trim();
}

function withoutMention(text: string, me: string): string {
  return text.replace(new RegExp(`<@${me}(?:\\|[^>]*)?>`, "g"), "");
}

function placeOf(channel: string, threadId: string | null): { address: Address; label: null; groupKeys: string[] } {
  const kind = channel.startsWith("D") ? "direct" : "group";
  return { address: { kind, peerId: channel, threadId }, label: null, groupKeys: [channel] };
}

/** Slack keeps some names, such as `/status`, for itself. So the app has one command, and `/muster status` stands for that. */
export function commandIn({ command, text }: SlashCommand): string {
  const said = plainText(text);
  return (command === "/muster" ? `/${said.replace(/^\//, "")}` : `${command} ${said}`).trim();
}

export function fromCommand(
  { user_id: id, channel_id: channel, trigger_id: trigger }: SlashCommand,
  text: string,
): InboundMessage {
  return { id: `${channel}:${trigger}`, ...placeOf(channel, null), sender: { id, name: null }, mentioned: true, text };
}

export function toInbound(account: ChannelAccount, me: string, event: MessageEvent): InboundMessage | null {
  const { type, user, channel, thread_ts: threadId = null, text: written = "" } = event;
  const isSpeech = (type === "message" || type === "app_mention") && SPEECH.includes(event.subtype);
  if (!isSpeech || !user || event.bot_id || user === me || user === "USLACKBOT") return null;
  const text = withoutMention(written, me);
  const { botToken, apiRoot = FILE_HOST, replyToMode, replyToBot, threadParticipation } = account.settings;
  const opensThread = !threadId && text !== written && !channel.startsWith("D") && replyToMode !== "off";
  const headers = { authorization: `Bearer ${botToken}` };
  return {
    // A mention comes as two events, and this is the same in both.
    id: `${channel}:${event.ts}`,
    ...placeOf(channel, threadId),
    sender: { id: user, name: null },
    mentioned: text !== written || (event.parent_user_id === me && replyToBot === "on"),
    mayFollowUp: threadId !== null && threadParticipation === "on",
    text: plainText(text),
    earlier: threadId ? () => readThread(account, me, event) : undefined,
    opensThread: opensThread ? event.ts : undefined,
    attachments: (event.files ?? []).map(({ name, mimetype, size, url_private: url = "" }) => ({
      name: name ?? "file",
      mimeType: mimetype,
      bytes: size,
      open: (signal) => fetchFile(url, [FILE_HOST, apiRoot], { signal, headers }),
    })),
  };
}

async function readThread(
  account: ChannelAccount,
  me: string,
  { channel, ts: latest, thread_ts: ts = "" }: MessageEvent,
): Promise<(Quoted & { id: string })[]> {
  const earlier: (Quoted & { id: string })[] = [];
  for (let page = 0, cursor = ""; page < THREAD_PAGES; page++) {
    const { messages = [], response_metadata: more } = await clientOf(account)
      .conversations.replies({ channel, ts, latest, limit: 200, ...(cursor && { cursor }) })
      .catch(explain);
    for (const { ts: at, user, bot_id: bot, text = "", files = [] } of messages) {
      const id = `${channel}:${at}`;
      // Each page starts with the thread's first message.
      if (at === latest || (page > 0 && at === ts)) continue;
      const said = [plainText(withoutMention(text, me)), ...files.map(({ name }) => `[file: ${name}]`)].join(" ");
      earlier.push({ id, author: user === me ? null : { id: user ?? bot ?? "someone", name: null }, text: said });
    }
    cursor = more?.next_cursor ?? "";
    if (!cursor) return earlier;
  }
  throw new Error("The thread is too long.");
}
