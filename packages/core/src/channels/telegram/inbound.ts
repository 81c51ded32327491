import type { Document, Message, User, UserFromGetMe } from "grammy/types";
import type { ChannelAccount } from "../../kernel/config.ts";
import type { InboundMessage, Sender } from "../adapter.ts";
import type { Attachment } from "../attachments.ts";
import { apiOf, type Signal } from "./api.ts";

const DOWNLOAD_BYTES = 20_000_000;
/** Telegram's apps cut a long text into messages of about this length. */
const CUT_CHARS = 4000;

function senderOf(user: User): Sender {
  return { id: String(user.id), name: [user.first_name, user.last_name].filter(Boolean).join(" ") };
}

export function toInbound(account: ChannelAccount, me: UserFromGetMe, message: Message): InboundMessage | null {
  const { from, chat, reply_to_message: repliedTo } = message;
  // What is sent in a chat's name has a stand-in for its sender.
  if (!from || from.is_bot || message.sender_chat) return null;
  const written = message.text ?? message.caption ?? "";
  const text = written.replace(new RegExp(`(?<=^|\\W|^/\\w+)@${me.username}\\b`, "gi"), "");
  const peerId = String(chat.id);
  // Outside a topic, a reply has a thread id too, which `sendMessage` refuses.
  const threadId = message.is_topic_message ? String(message.message_thread_id) : null;
  const entities = message.entities ?? message.caption_entities ?? [];
  return {
    id: `${me.id}:${peerId}:${message.message_id}`,
    address: { kind: chat.type === "private" ? "direct" : "group", peerId, threadId },
    label: chat.title ?? null,
    sender: senderOf(from),
    groupKeys: threadId ? [`${peerId}:topic:${threadId}`, peerId] : [peerId],
    mentioned:
      text !== written ||
      (repliedTo?.from?.id === me.id && !repliedTo.forum_topic_created) ||
      entities.some((entity) => entity.type === "text_mention" && entity.user.id === me.id),
    text: text.trim(),
    attachments: attachmentsOf(account, message),
    quoted: quotedBy(account, me, message),
    isPart: message.media_group_id !== undefined || written.length >= CUT_CHARS,
  };
}

/** `quote` is the part that the sender chose, and is all there is of a message in another chat. */
function quotedBy(
  account: ChannelAccount,
  me: UserFromGetMe,
  { reply_to_message: reply, quote }: Message,
): InboundMessage["quoted"] {
  // Every message of a topic replies to the one that opened it.
  const message = reply?.forum_topic_created ? undefined : reply;
  if (!message && !quote) return undefined;
  const from = message?.from;
  return {
    author: from?.id === me.id ? null : from ? senderOf(from) : { id: "someone", name: null },
    text: quote?.text ?? message?.text ?? message?.caption ?? "",
    attachments: message ? attachmentsOf(account, message) : [],
  };
}

function attachmentsOf(account: ChannelAccount, message: Message): Attachment[] {
  const { photo, document, voice, audio, video, video_note: videoNote } = message;
  const size = photo?.at(-1);
  const file: Document | undefined =
    (size && { ...size, file_name: "photo.jpg", mime_type: "image/jpeg" }) ??
    (voice && { ...voice, file_name: "voice.ogg" }) ??
    (videoNote && { ...videoNote, file_name: "video.mp4" }) ??
    document ??
    audio ??
    video;
  if (!file) return [];
  const open = async (signal: AbortSignal): Promise<Response> => {
    const { file_path: path } = await apiOf(account).getFile(file.file_id, signal as Signal);
    const { apiRoot, botToken } = account.settings;
    return fetch(`${apiRoot}/file/bot${botToken}/${path}`, { signal, redirect: "error" });
  };
  const { mime_type: mimeType, file_name: name = mimeType?.replace("/", ".") ?? "file" } = file;
  return [{ name, mimeType, bytes: file.file_size, mostBytes: DOWNLOAD_BYTES, open }];
}
