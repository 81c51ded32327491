import { type WebSocket, WebSocketServer } from "ws";
import { until } from "../waiting.ts";
import { type Answer, formOf, type MockServer, PNG, type SentFile, serve } from "./server.ts";

export const DISCORD_TOKEN = "mock-discord-token";
export const DISCORD_BOT = { id: "900", username: "muster", bot: true };

/** In every server. The bot has the role `902` too, as others may. */
export const DISCORD_BOT_ROLE = "901";

export interface DiscordPost {
  at: number;
  channelId: string;
  content: string;
  nonce: string;
  enforce_nonce?: boolean;
  allowed_mentions?: object;
  components?: { components: { label: string; custom_id: string }[] }[];
}

export interface Discord extends MockServer {
  tries: DiscordPost[];
  sent: DiscordPost[];
  sentFiles: SentFile[];
  /** What `/attachments/<name>` serves. */
  files: Record<string, Buffer>;
  /** The answers to the next messages. With `posted`, the message goes out all the same. */
  refusals: (Answer & { posted?: true })[];
  /** The channels in which the bot has been shown as typing. */
  typing: string[];
  /** Whether the bot may have the Message Content intent, and how often it has been refused that. */
  intent: { allowed: boolean; refusals: number };
  /** How each connection began. */
  handshakes: ("identify" | "resume")[];
  /** A direct message from that user, in the channel `1<userId>`, unless `fields` say otherwise. */
  say(userId: string, content: string, fields?: object): void;
  /** Presses a button in a server's channel, and gives what that user alone is then shown. */
  press(userId: string, customId: string): Promise<string | null>;
  texts(channelId: string, count?: number): Promise<string[]>;
  /** Closes the gateway connection with that code. */
  hangUp(code: number): void;
}

/** The REST API, and a gateway that replays a session. A channel whose id is in `threads` is a thread of its value. */
export async function startDiscord(threads: Record<string, string> = {}): Promise<Discord> {
  const [tries, sent]: [DiscordPost[], DiscordPost[]] = [[], []];
  const refusals: Discord["refusals"] = [];
  const handshakes: Discord["handshakes"] = [];
  const sentFiles: SentFile[] = [];
  const files: Discord["files"] = { image: PNG };
  const typing: string[] = [];
  const intent = { allowed: true, refusals: 0 };
  let events: string[] = [];
  let live: WebSocket | undefined;
  let count = 0;
  const callbacks = new Map<string, { type: number; data?: { content: string; flags: number } }>();

  const server = await serve((call): Answer => {
    const { path, headers, body } = call;
    if (path.startsWith("/attachments/"))
      return files[path.slice(13)] ? { body: files[path.slice(13)] } : { status: 404 };
    const [, interaction] = /\/interactions\/(\d+)\/token-\1\/callback/.exec(path) ?? [];
    if (interaction) return { body: callbacks.set(interaction, JSON.parse(body)) && {} };
    if (headers.authorization !== `Bot ${DISCORD_TOKEN}`) {
      return { status: 401, body: { code: 0, message: "401: Unauthorized" } };
    }
    const route = decodeURIComponent(path).replace("/v10", "");
    if (route === "/users/@me") return { body: DISCORD_BOT };
    if (route === "/users/@me/channels") return { body: { id: `1${JSON.parse(body).recipient_id}`, type: 1 } };
    if (route === "/gateway/bot") {
      const limit = { total: 1000, remaining: 1000, reset_after: 1000, max_concurrency: 1 };
      return { body: { url: socketUrl, shards: 1, session_start_limit: limit } };
    }
    if (/^\/guilds\/\d+\/roles$/.test(route))
      return {
        body: [
          { id: "902" },
          { id: "903", tags: { bot_id: "67" } },
          { id: DISCORD_BOT_ROLE, tags: { bot_id: DISCORD_BOT.id } },
        ],
      };
    const [, typingIn] = /^\/channels\/(\d+)\/typing$/.exec(route) ?? [];
    if (typingIn) return { status: typing.push(typingIn) && 204 };
    const [, channelId = "", isPost] = /^\/channels\/(\d+)(\/messages)?$/.exec(route) ?? [];
    const parent = threads[channelId];
    if (!isPost) return { body: { id: channelId, name: "general", type: parent ? 11 : 0, parent_id: parent ?? "5" } };
    const form = formOf(call);
    const post: DiscordPost = {
      content: "",
      ...JSON.parse(form?.fields.payload_json ?? body),
      channelId,
      at: Date.now(),
    };
    const file = form?.files.get("files[0]");
    if (!file && !post.content) return { status: 400, body: { code: 50_006, message: "Cannot send an empty message" } };
    if (file && file.data.length > 10 * 2 ** 20)
      return { status: 413, body: { code: 40_005, message: "Request entity too large" } };
    tries.push(post);
    const buttons = post.components?.[0]?.components ?? [];
    const badButtons =
      buttons.length > 5 ||
      new Set(buttons.map((button) => button.custom_id)).size < buttons.length ||
      buttons.some((button) => button.label.length > 80 || button.custom_id.length > 100);
    if (post.content.length > 2000 || post.nonce.length > 25 || badButtons) {
      return { status: 400, body: { code: 50_035, message: "Invalid Form Body" } };
    }
    const refusal = refusals.shift();
    const isRepeat = post.enforce_nonce && sent.some(({ nonce }) => nonce === post.nonce);
    if (!isRepeat && (!refusal || refusal.posted)) {
      sent.push(post);
      if (file) sentFiles.push({ ...file, to: channelId });
    }
    return refusal ?? { body: { id: String(sent.length) } };
  });
  const socketUrl: string = server.url.replace("http", "ws");

  function dispatch(t: string, d: object): void {
    const frame = JSON.stringify({ op: 0, t, d, s: events.length + 1 });
    events.push(frame);
    live?.send(frame);
  }
  new WebSocketServer({ server: server.server }).on("connection", (socket) => {
    socket.send(JSON.stringify({ op: 10, d: { heartbeat_interval: 41_250 } }));
    socket.on("error", () => {});
    // A normal close ends the session.
    socket.on("close", (code) => code === 1000 && live === socket && (events = []));
    socket.on("message", (data: Buffer) => {
      const { op, d } = JSON.parse(data.toString());
      if (op === 1) return socket.send(JSON.stringify({ op: 11 }));
      if (d.token !== DISCORD_TOKEN) return socket.close(4004);
      if (!intent.allowed) return socket.close(++intent.refusals && 4014);
      if (op === 6 && events.length === 0) return socket.send(JSON.stringify({ op: 9, d: false }));
      live = socket;
      handshakes.push(op === 6 ? "resume" : "identify");
      if (op !== 6) {
        events = [];
        return dispatch("READY", { session_id: "session", resume_gateway_url: socketUrl, user: DISCORD_BOT });
      }
      for (const frame of events.slice(d.seq)) socket.send(frame);
      dispatch("RESUMED", {});
    });
  });

  function say(id: string, content: string, fields: object = {}): void {
    const message = { id: String(++count), type: 0, channel_id: `1${id}`, author: { id, username: `user${id}` } };
    dispatch("MESSAGE_CREATE", { ...message, content, mentions: [], mention_roles: [], attachments: [], ...fields });
  }
  async function press(userId: string, customId: string): Promise<string | null> {
    const id = String(++count);
    const data = { component_type: 2, custom_id: customId };
    dispatch("INTERACTION_CREATE", { id, token: `token-${id}`, type: 3, member: { user: { id: userId } }, data });
    const { data: reply } = await until(() => callbacks.get(id), 25_000);
    if (reply && reply.flags !== 64) throw new Error("The whole channel was shown the answer to a press");
    return reply?.content ?? null;
  }
  const texts: Discord["texts"] = (channelId, wanted = 1) =>
    until(() => {
      const got = sent.filter((post) => post.channelId === channelId).map(({ content }) => content);
      return got.length >= wanted && got;
    }, 25_000);
  return {
    ...server,
    tries,
    sent,
    sentFiles,
    files,
    refusals,
    typing,
    intent,
    handshakes,
    say,
    press,
    texts,
    hangUp: (code) => live?.close(code),
  };
}
