import { Api, GrammyError, HttpError, InputFile } from "grammy";
import type { Document, Message, UserFromGetMe } from "grammy/types";
import type { ChannelAccount } from "../../kernel/config.ts";
import { type ChannelAdapter, FILE_TRY_SECONDS, type InboundMessage, refusal, shortLabel } from "../adapter.ts";
import type { Attachment } from "../attachments.ts";
import { type Markup, render } from "../markup.ts";

const POLL_SECONDS = 25;
const ALERT_CHARS = 200;
const PHOTO_BYTES = 10_000_000;
const DOWNLOAD_BYTES = 20_000_000;
/** Telegram drops the entities after this many, and would then find mentions in what was code. */
const MAX_ENTITIES = 100;

/** grammY declares its own copy of this type. */
type Signal = Parameters<Api["getMe"]>[0];

/** Telegram finds `@name` in any text but code, and has no switch for that. A full-width sign is as long. */
const unping = (text: string): string => text.replace(/(?<![a-z\d])@(?=\w)/gi, "＠");

const HTML: Markup = {
  bold: (inner) => `<b>${inner}</b>`,
  italic: (inner) => `<i>${inner}</i>`,
  strike: (inner) => `<s>${inner}</s>`,
  code: (inner) => `<code>${inner}</code>`,
  block: (inner, language) => `<pre>${language ? `<code class="language-${language}">${inner}</code>` : inner}</pre>`,
  link: (label, url) => `<a href="${url}">${label}</a>`,
};

/** Mentions are looked for in the whole, since an escape or a tag can stand between the sign and the name. */
function toHtml(markdown: string): string {
  const codeTagOrSign = /<(code|pre)\b[^]*?<\/\1>|<[^>]*>|(?<![a-z\d])@(?=[\w<])/gi;
  return render(markdown, HTML).replace(codeTagOrSign, (found) => (found === "@" ? "＠" : found));
}

function apiOf({ settings: { botToken = "", apiRoot = "" } }: ChannelAccount, timeoutSeconds = POLL_SECONDS + 15): Api {
  return new Api(botToken, { apiRoot, timeoutSeconds });
}

function explain(error: unknown): never {
  if (error instanceof GrammyError) {
    const { error_code: status, description, parameters } = error;
    throw refusal(`Telegram answered ${status}: ${description}`, status, parameters.retry_after);
  }
  // The cause's own message holds the URL, and so the token.
  const code = error instanceof HttpError && (error.error as NodeJS.ErrnoException).code;
  throw code ? new Error(`Telegram could not be reached (${code}).`) : error;
}

export const adapter: ChannelAdapter = {
  async send(account, { address: { peerId, threadId }, text, buttons, signal }) {
    const api = apiOf(account);
    const options = {
      ...(threadId && { message_thread_id: Number(threadId) }),
      link_preview_options: { is_disabled: true },
      ...(buttons && {
        reply_markup: {
          inline_keyboard: buttons.map((button) => [{ text: shortLabel(button), callback_data: button.command }]),
        },
      }),
    };
    const sendPlain = (): Promise<unknown> => api.sendMessage(peerId, unping(text), options, signal as Signal);
    const html = toHtml(text);
    if (html.split("</").length > MAX_ENTITIES) {
      await sendPlain().catch(explain);
      return;
    }
    await api
      .sendMessage(peerId, html, { ...options, parse_mode: "HTML" }, signal as Signal)
      .catch((error: unknown) => {
        const isMarkup = error instanceof GrammyError && /entit|too long|empty|url/i.test(error.description);
        if (isMarkup && error.error_code === 400) return sendPlain();
        throw error;
      })
      .catch(explain);
  },

  async sendFile(account, { address: { peerId, threadId }, name, data, signal }) {
    const api = apiOf(account, FILE_TRY_SECONDS);
    const options = threadId ? { message_thread_id: Number(threadId) } : {};
    const asDocument = (): Promise<unknown> =>
      api.sendDocument(peerId, new InputFile(data, name), options, signal as Signal);
    // Telegram takes as a photo only what it can read and what has usual proportions.
    const asPhoto = (): Promise<unknown> =>
      api.sendPhoto(peerId, new InputFile(data, name), options, signal as Signal).catch((error: unknown) => {
        if (error instanceof GrammyError && error.error_code === 400) return asDocument();
        throw error;
      });
    await (/\.(?:png|jpe?g)$/i.test(name) && data.length <= PHOTO_BYTES ? asPhoto() : asDocument()).catch(explain);
  },

  async listen(account, listening) {
    const api = apiOf(account);
    const signal = listening.signal as Signal;
    const me = await api.getMe(signal).catch(explain);
    // An offset acknowledges all that came before it, so it moves only past what is stored.
    let offset = 0;
    for (let timeout = 0; ; timeout = POLL_SECONDS) {
      const updates = await api
        .getUpdates({ offset, timeout, allowed_updates: ["message", "callback_query"] }, signal)
        .catch(explain);
      if (timeout === 0) listening.onConnected();
      for (const { update_id: id, message, callback_query: press } of updates) {
        const inbound = message && toInbound(account, me, message);
        if (inbound) await listening.receive(inbound);
        if (press?.data) {
          const reply = await listening.press({ senderId: String(press.from.id), command: press.data });
          const alert = reply ? { text: reply.slice(0, ALERT_CHARS).toWellFormed(), show_alert: true } : {};
          // Telegram refuses this for an old press, which has had its effect all the same.
          await api.answerCallbackQuery(press.id, alert, signal).catch(() => {});
        }
        offset = id + 1;
      }
    }
  },
};

function toInbound(account: ChannelAccount, me: UserFromGetMe, message: Message): InboundMessage | null {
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
    sender: { id: String(from.id), name: [from.first_name, from.last_name].filter(Boolean).join(" ") },
    groupKeys: threadId ? [`${peerId}:topic:${threadId}`, peerId] : [peerId],
    mentioned:
      text !== written ||
      (repliedTo?.from?.id === me.id && !repliedTo.forum_topic_created) ||
      entities.some((entity) => entity.type === "text_mention" && entity.user.id === me.id),
    text: text.trim(),
    attachments: attachmentsOf(account, message),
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
