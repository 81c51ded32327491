import { GrammyError, InputFile } from "grammy";
import { LRUCache } from "lru-cache";
import { type ChannelAdapter, FILE_TRY_SECONDS, keepShowing, shortLabel } from "../adapter.ts";
import { type Markup, render } from "../markup.ts";
import { apiOf, explain, POLL_SECONDS, type Signal } from "./api.ts";
import { toInbound } from "./inbound.ts";

/** Telegram shows an action for five seconds. */
const TYPING_MS = 4000;
const ALERT_CHARS = 200;
const PHOTO_BYTES = 10_000_000;
/** Telegram drops the entities after this many, and would then find mentions in what was code. */
const MAX_ENTITIES = 100;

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

  showWorking(account, { address: { peerId, threadId }, signal }) {
    const options = threadId ? { message_thread_id: Number(threadId) } : {};
    return keepShowing(TYPING_MS, signal, () =>
      apiOf(account).sendChatAction(peerId, "typing", options, signal as Signal),
    );
  },

  async listen(account, listening) {
    const api = apiOf(account);
    const signal = listening.signal as Signal;
    const me = await api.getMe(signal).catch(explain);
    // An offset acknowledges all that came before it, so it moves only past what is stored.
    let offset = 0;
    // Only one part of an album has its caption, and so the mention.
    const namedAlbums = new LRUCache<string, true>({ max: 1000 });
    for (let timeout = 0; ; timeout = POLL_SECONDS) {
      const updates = await api
        .getUpdates({ offset, timeout, allowed_updates: ["message", "callback_query"] }, signal)
        .catch(explain);
      if (timeout === 0) listening.onConnected();
      const heard = updates.map((update) => ({
        ...update,
        inbound: update.message && toInbound(account, me, update.message),
      }));
      for (const { message, inbound } of heard)
        if (inbound?.mentioned && message?.media_group_id) namedAlbums.set(message.media_group_id, true);
      for (const { update_id: id, message, inbound, callback_query: press } of heard) {
        // Telegram says this in both chats, in either order.
        const [from, to] = [message?.migrate_from_chat_id, message?.migrate_to_chat_id];
        if (message && (from ?? to))
          await listening.groupMoved(String(from ?? message.chat.id), String(to ?? message.chat.id));
        if (inbound)
          await listening.receive({
            ...inbound,
            mentioned: inbound.mentioned || namedAlbums.has(message?.media_group_id ?? ""),
          });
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
