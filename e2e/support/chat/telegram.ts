import { EventEmitter, once } from "node:events";
import { until } from "../waiting.ts";
import { type Answer, formOf, type MockServer, PNG, type SentFile, serve } from "./server.ts";

export const TELEGRAM_TOKEN = "700:mock-telegram-token";
export const TELEGRAM_BOT = { id: 700, is_bot: true, first_name: "Muster", username: "muster_bot" };

export interface TelegramPost {
  at: number;
  chat_id: string;
  text: string;
  parse_mode?: string;
  message_thread_id?: number;
  reply_markup?: { inline_keyboard: { text: string; callback_data: string }[][] };
}

export interface Telegram extends MockServer {
  tries: TelegramPost[];
  sent: TelegramPost[];
  /** What the bot has sent by `sendDocument` and `sendPhoto`. */
  sentFiles: (SentFile & { method: string })[];
  /** The calls of `sendChatAction`. */
  actions: { chat_id: string; action: string }[];
  /** The groups that have become supergroups, with their new ids. Nothing can be sent to the old. */
  migrated: Map<number, number>;
  /** What `getFile` has, by id. */
  files: Record<string, Buffer>;
  /** The answers to the next calls that send a message or a file. */
  refusals: Answer[];
  /** The ids of the files that were asked for. */
  downloads: string[];
  /** The updates that no offset has confirmed. */
  unconfirmed: { update_id: number; message?: object; callback_query?: object }[];
  /** The long polls that are open, and the most that ever were at once. */
  polls: { open: number; most: number };
  /** A direct message from that user, unless `fields` say otherwise. */
  say(userId: number, text: string | undefined, fields?: object): void;
  /** Presses a button that has this data, and gives what that user is then shown. */
  press(userId: number, data: string): Promise<string | null>;
  texts(chatId: number, count?: number): Promise<string[]>;
}

export function telegramError(status: number, description: string, parameters?: object): Answer {
  return { status, body: { ok: false, error_code: status, description, parameters } };
}

/** The Bot API's long polling and limits. The file `image` is one; `page` and `huge` only claim to be. */
export async function startTelegram(): Promise<Telegram> {
  const [tries, sent]: [TelegramPost[], TelegramPost[]] = [[], []];
  const refusals: Answer[] = [];
  const sentFiles: Telegram["sentFiles"] = [];
  const actions: Telegram["actions"] = [];
  const migrated: Telegram["migrated"] = new Map();
  const downloads: string[] = [];
  const unconfirmed: Telegram["unconfirmed"] = [];
  const polls = { open: 0, most: 0 };
  const arrivals = new EventEmitter();
  const files: Record<string, Buffer> = {
    image: PNG,
    page: Buffer.from("<html>"),
    huge: Buffer.concat([PNG], 20_000_001),
  };
  const ok = (result: unknown): Answer => ({ body: { ok: true, result } });
  const alerts = new Map<string, string | null>();
  let count = 0;
  let allowed: string[] = [];

  const server = await serve(async (call) => {
    const { path, body, signal } = call;
    const [, isFile, token, method = ""] = /^(\/file)?\/bot([^/]+)\/(.+)$/.exec(path) ?? [];
    if (token !== TELEGRAM_TOKEN) return telegramError(401, "Unauthorized");
    if (isFile) return { body: files[method] };
    const form = formOf(call);
    const input = form?.fields ?? JSON.parse(body || "{}");
    const newId = migrated.get(Number(input.chat_id));
    if (newId)
      return telegramError(400, "Bad Request: group chat was upgraded to a supergroup chat", {
        migrate_to_chat_id: newId,
      });
    if (method === "sendChatAction")
      return /^(?:typing|upload_\w+|record_\w+)$/.test(input.action)
        ? ok(actions.push(input) > 0)
        : telegramError(400, "Bad Request: wrong parameter action in request");
    if (method === "sendDocument" || method === "sendPhoto") {
      const field = method.slice(4).toLowerCase();
      const file = form?.files.get(input[field]?.replace("attach://", "") ?? field);
      if (!file) return telegramError(400, `Bad Request: there is no ${field} in the request`);
      if (file.data.length === 0) return telegramError(400, "Bad Request: file must be non-empty");
      if (file.data.length > 50 * 2 ** 20) return telegramError(413, "Request Entity Too Large");
      if (field === "photo" && (file.data.length > 10 * 2 ** 20 || ![0x89, 0xff].includes(file.data[0] ?? 0)))
        return telegramError(400, "Bad Request: IMAGE_PROCESS_FAILED");
      const sentFile = { ...file, method, to: input.chat_id, thread: input.message_thread_id };
      return refusals.shift() ?? ok({ message_id: sentFiles.push(sentFile) });
    }
    if (method === "getMe") return ok(TELEGRAM_BOT);
    if (method === "getFile") {
      downloads.push(input.file_id);
      const size = files[input.file_id]?.length;
      if (size === undefined) return telegramError(400, "Bad Request: invalid file_id");
      if (size > 20 * 2 ** 20) return telegramError(400, "Bad Request: file is too big");
      return ok({ file_path: input.file_id });
    }
    if (method === "answerCallbackQuery") {
      if (input.text?.length > 200) return telegramError(400, "Bad Request: MESSAGE_TOO_LONG");
      alerts.set(input.callback_query_id, input.text ?? null);
      return ok(true);
    }
    if (method === "getUpdates") {
      allowed = input.allowed_updates;
      while (unconfirmed[0] && unconfirmed[0].update_id < input.offset) unconfirmed.shift();
      if (unconfirmed.length === 0 && input.timeout > 0) {
        polls.most = Math.max(polls.most, ++polls.open);
        const waiting = AbortSignal.any([signal, AbortSignal.timeout(input.timeout * 1000)]);
        await once(arrivals, "update", { signal: waiting }).catch(() => {});
        polls.open--;
      }
      return ok(unconfirmed);
    }
    if (method !== "sendMessage") return telegramError(404, "Not Found");
    const post: TelegramPost = { ...input, at: Date.now() };
    tries.push(post);
    if (post.reply_markup?.inline_keyboard.flat().some((button) => Buffer.byteLength(button.callback_data) > 64))
      return telegramError(400, "Bad Request: BUTTON_DATA_INVALID");
    const shown = post.parse_mode ? post.text.replace(/<[^>]*>/g, "").replace(/&\w+;/g, "&") : post.text;
    const refusal = shown.length > 4096 ? telegramError(400, "Bad Request: message is too long") : refusals.shift();
    return refusal ?? ok({ message_id: sent.push(post) });
  });

  function say(id: number, text: string | undefined, fields: object = {}): void {
    const from = { id, is_bot: false, first_name: `User ${id}` };
    const message = { message_id: ++count, date: 1, from, chat: { id, type: "private" }, text, ...fields };
    unconfirmed.push({ update_id: count, message });
    arrivals.emit("update");
  }
  async function press(userId: number, data: string): Promise<string | null> {
    if (!allowed.includes("callback_query")) throw new Error("The bot did not ask for presses");
    const id = String(++count);
    unconfirmed.push({ update_id: count, callback_query: { id, from: { id: userId, is_bot: false }, data } });
    arrivals.emit("update");
    await until(() => alerts.has(id), 25_000);
    return alerts.get(id) ?? null;
  }
  const texts: Telegram["texts"] = (chatId, wanted = 1) =>
    until(() => {
      const got = sent.filter((post) => post.chat_id === String(chatId)).map(({ text }) => text);
      return got.length >= wanted && got;
    }, 25_000);
  return {
    ...server,
    tries,
    sent,
    sentFiles,
    actions,
    migrated,
    files,
    refusals,
    downloads,
    unconfirmed,
    polls,
    say,
    press,
    texts,
  };
}
