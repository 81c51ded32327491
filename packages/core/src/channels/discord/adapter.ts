import { hash } from "node:crypto";
import { DiscordAPIError, HTTPError, RateLimitError, type RequestData, REST } from "@discordjs/rest";
import {
  type APIChannel,
  type APIRole,
  type APIUser,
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
  keepShowing,
  type Outgoing,
  refusal,
} from "../adapter.ts";
import { rowOf, takePress } from "./buttons.ts";
import { toInbound } from "./inbound.ts";
import { followMessages } from "./socket.ts";

/** Discord shows it for ten seconds. */
const TYPING_MS = 8000;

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

function unlessRefused(error: unknown): undefined {
  if (!(error instanceof ChannelError && error.permanent)) throw error;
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

  async showWorking(account, { address, signal }) {
    const route = Routes.channelTyping(await channelOf(account, address, signal));
    await keepShowing(TYPING_MS, signal, () => restOf(account).post(route, { signal }));
  },

  async listen(account, listening) {
    const rest = restOf(account);
    const { signal } = listening;
    const me = (await rest.get(Routes.user(), { signal }).catch(explain)) as APIUser;
    const rooms = new LRUCache<string, APIChannel>({
      max: 10_000,
      ttl: 3_600_000,
      fetchMethod: (id) => rest.get(Routes.channel(id), { signal }).catch(explain) as Promise<APIChannel>,
    });
    // Discord gives a bot a role of the same name, and offers both when someone types it. Others may share its other roles.
    const ownRoles = new LRUCache<string, string>({
      max: 10_000,
      ttl: 3_600_000,
      async fetchMethod(guildId): Promise<string> {
        const roles = (await rest.get(Routes.guildRoles(guildId), { signal }).catch(explain)) as APIRole[];
        return roles.find(({ tags }) => tags?.bot_id === me.id)?.id ?? "";
      },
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
      const room = await rooms.fetch(message.channel_id).catch(unlessRefused);
      if (!room) return;
      const { mention_roles: roles } = message;
      const own = roles.length > 0 ? await ownRoles.fetch(message.guild_id).catch(unlessRefused) : undefined;
      await listening.receive(
        toInbound(
          account,
          me,
          message,
          room,
          roles.find((id) => id === own),
        ),
      );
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
