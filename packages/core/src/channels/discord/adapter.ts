import { hash } from "node:crypto";
import { DiscordAPIError, HTTPError, RateLimitError, type RequestData, REST } from "@discordjs/rest";
import {
  type APIChannel,
  type APIUser,
  ChannelType,
  type GatewayMessageCreateDispatchData as Message,
  MessageFlags,
  MessageType,
  type RESTPostAPIChannelMessageJSONBody,
  Routes,
} from "discord-api-types/v10";
import { LRUCache } from "lru-cache";
import type { ChannelAccount } from "../../kernel/config.ts";
import {
  type Address,
  type ChannelAdapter,
  ChannelError,
  FILE_TRY_SECONDS,
  type InboundMessage,
  type Outgoing,
  refusal,
} from "../adapter.ts";
import { type Attachment, fetchFile } from "../attachments.ts";
import { rowOf, takePress } from "./buttons.ts";
import { followMessages } from "./socket.ts";

const FILE_HOST = "https://cdn.discordapp.com";
const THREADS = [ChannelType.PublicThread, ChannelType.PrivateThread, ChannelType.AnnouncementThread];

/** A client learns the rate limits from its replies, so it is kept. */
const clients = new LRUCache<string, REST>({ max: 100 });

function restOf({ settings: { token = "", apiRoot = "" } }: ChannelAccount, timeout = 15_000): REST {
  const key = `${apiRoot} ${token} ${timeout}`;
  const rest =
    clients.get(key) ??
    new REST({ api: apiRoot, retries: 0, timeout, rejectOnRateLimit: ({ method }) => method.toUpperCase() === "POST" });
  clients.set(key, rest);
  // It forgets its token at a 401.
  return rest.setToken(token);
}

function explain(error: unknown): never {
  if (error instanceof RateLimitError) {
    throw new ChannelError("Discord's rate limit was reached.", {
      retryAfterMs: Math.max(error.retryAfter, error.timeToReset),
    });
  }
  const answered = error instanceof DiscordAPIError || error instanceof HTTPError;
  throw answered ? refusal(`Discord answered ${error.status}: ${error.message}`, error.status) : error;
}

/** The SDK's own form is never sent: its copy of undici and Node's do not know each other's `FormData`. */
async function withFile(payload: object, file: File): Promise<RequestData> {
  const form = new FormData();
  form.append("payload_json", JSON.stringify(payload));
  form.append("files[0]", file);
  const encoded = new Response(form);
  return { headers: Object.fromEntries(encoded.headers), body: await encoded.bytes(), passThroughBody: true };
}

async function post(
  account: ChannelAccount,
  { address, idempotencyKey, signal }: Omit<Outgoing, "text">,
  content: RESTPostAPIChannelMessageJSONBody,
  file?: File,
): Promise<void> {
  const body: RESTPostAPIChannelMessageJSONBody = {
    ...content,
    allowed_mentions: { parse: [] },
    flags: MessageFlags.SuppressEmbeds,
    // Discord takes 25 characters, and for a few minutes posts no second message with the same ones.
    nonce: hash("sha256", idempotencyKey, "base64url").slice(0, 25),
    enforce_nonce: true,
  };
  const route = Routes.channelMessages(await channelOf(account, address, signal));
  const rest = restOf(account, file && FILE_TRY_SECONDS * 1000);
  await rest.post(route, { signal, ...(file ? await withFile(body, file) : { body }) }).catch(explain);
}

export const adapter: ChannelAdapter = {
  send: (account, { text, buttons, ...outgoing }) =>
    post(account, outgoing, { content: text, ...(buttons && { components: [rowOf(buttons)] }) }),

  sendFile: (account, { name, data, ...outgoing }) =>
    post(
      account,
      outgoing,
      { attachments: [{ id: 0, filename: name }] },
      new File([data as Uint8Array<ArrayBuffer>], name),
    ),

  async listen(account, listening) {
    const rest = restOf(account);
    const { signal } = listening;
    const me = (await rest.get(Routes.user(), { signal }).catch(explain)) as APIUser;
    const rooms = new LRUCache<string, APIChannel>({
      max: 10_000,
      ttl: 3_600_000,
      fetchMethod: (id) => rest.get(Routes.channel(id), { signal }).catch(explain) as Promise<APIChannel>,
    });
    async function takeMessage(message: Message): Promise<void> {
      const isSpeech = message.type === MessageType.Default || message.type === MessageType.Reply;
      if (!isSpeech || message.author.bot || message.webhook_id || message.author.id === me.id) return;
      if (!message.guild_id) {
        directChannels.set(`${account.settings.token} ${message.author.id}`, message.channel_id);
        await listening.receive(toInbound(account, me, message));
        return;
      }
      // A room that is gone, or closed to the bot, could not be answered.
      const room = await rooms.fetch(message.channel_id).catch((error: unknown) => {
        if (!(error instanceof ChannelError && error.permanent)) throw error;
      });
      if (room) await listening.receive(toInbound(account, me, message, room));
    }
    await followMessages(rest, account.settings.token ?? "", listening, takeMessage, (interaction) =>
      takePress(rest, listening, interaction),
    ).catch(explain);
  },
};

const directChannels = new LRUCache<string, string>({ max: 10_000 });

/** A direct conversation is addressed by its user, as on the allow list. */
async function channelOf(
  account: ChannelAccount,
  { kind, peerId, threadId }: Address,
  signal: AbortSignal,
): Promise<string> {
  if (kind === "group") return threadId ?? peerId;
  const key = `${account.settings.token} ${peerId}`;
  const open = (): Promise<unknown> =>
    restOf(account).post(Routes.userChannels(), { body: { recipient_id: peerId }, signal });
  const id = directChannels.get(key) ?? ((await open().catch(explain)) as APIChannel).id;
  directChannels.set(key, id);
  return id;
}

function toInbound(account: ChannelAccount, me: APIUser, message: Message, room?: APIChannel): InboundMessage {
  const { author, channel_id: channelId, guild_id: guildId } = message;
  // An ordinary channel's parent is its category.
  const parentId = room && THREADS.includes(room.type) && "parent_id" in room ? room.parent_id : null;
  return {
    id: message.id,
    address: guildId
      ? { kind: "group", peerId: parentId ?? channelId, threadId: parentId ? channelId : null }
      : { kind: "direct", peerId: author.id, threadId: null },
    label: room?.name ?? null,
    sender: { id: author.id, name: author.global_name ?? author.username },
    groupKeys: guildId ? [channelId, ...(parentId ? [parentId] : []), guildId] : [],
    mentioned: [...message.mentions, message.referenced_message?.author].some((user) => user?.id === me.id),
    text: message.content.replace(new RegExp(`<@!?${me.id}>`, "g"), "").trim(),
    attachments: attachmentsOf(account, message),
  };
}

function attachmentsOf(account: ChannelAccount, { attachments }: Pick<Message, "attachments">): Attachment[] {
  const origins = [FILE_HOST, account.settings.apiRoot ?? FILE_HOST];
  return attachments.map(({ filename: name, content_type: mimeType, size, url }) => ({
    name,
    mimeType,
    bytes: size,
    open: (signal) => fetchFile(url, origins, { signal }),
  }));
}
