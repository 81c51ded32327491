import { readFileSync } from "node:fs";
import { type WebSocket, WebSocketServer } from "ws";
import { until } from "../waiting.ts";
import { type Answer, type MockServer, PNG, type SentFile, serve } from "./server.ts";

export const SLACK_TOKENS = { botToken: "xoxb-mock-bot-token", appToken: "xapp-mock-app-token" };
export const SLACK_BOT = "U900";

/** The app is the one that the docs tell people to make. */
const MANIFEST: { features: { slash_commands: { command: string }[] }; oauth_config: { scopes: { bot: string[] } } } =
  JSON.parse(readFileSync(new URL("../../../docs/slack-manifest.json", import.meta.url), "utf8"));
const SCOPES: [RegExp, string][] = [
  [/^\/chat\./, "chat:write"],
  [/^\/files\./, "files:write"],
  [/^\/files\//, "files:read"],
  [/^\/reactions\./, "reactions:write"],
  [/^\/conversations\.replies/, "channels:history"],
  [/^\/conversations\.open/, "im:write"],
];

export interface SlackPost {
  at: number;
  channel: string;
  text: string;
  thread_ts?: string;
  link_names?: string;
  /** JSON, which `blocksOf` reads. */
  blocks?: string;
}

export function blocksOf({
  blocks = "[]",
}: SlackPost): { text?: { text: string }; elements?: { text: { text: string }; value: string }[] }[] {
  return JSON.parse(blocks);
}

export interface Slack extends MockServer {
  tries: SlackPost[];
  sent: SlackPost[];
  sentFiles: SentFile[];
  /** What `/files/<name>` serves. */
  files: Record<string, Buffer>;
  /** The answers to the next `chat.postMessage` calls. */
  refusals: Answer[];
  /** By envelope id. Each is sent again on every new connection. */
  unacknowledged: Map<string, string>;
  /** A direct message from that user, in the channel `D<user>`, unless `fields` say otherwise. */
  say(user: string, text: string, fields?: object): void;
  /** The scopes that the bot has. */
  scopes: Set<string>;
  /** The `ts` of each message that has a reaction of the bot's. */
  reactions: Set<string>;
  /** What single users were shown. */
  ephemeral: { user?: string; text?: string }[];
  /** Presses a button that has this value. Resolves once that is acknowledged. */
  press(user: string, value: string): Promise<unknown>;
  /** Sends one of the manifest's slash commands, and gives the text of its acknowledgement. */
  command(user: string, command: string, text: string, channel?: string): Promise<string | undefined>;
  texts(channel: string, count?: number): Promise<string[]>;
  /** Tells the client to connect again, as Slack does every few hours. */
  refresh(): void;
}

const slackError = (error: string): Answer => ({ body: { ok: false, error } });

/** The Web API and Socket Mode. A file is served only to the bot's token. */
export async function startSlack(): Promise<Slack> {
  const [tries, sent]: [SlackPost[], SlackPost[]] = [[], []];
  const refusals: Answer[] = [];
  const unacknowledged = new Map<string, string>();
  const sentFiles: SentFile[] = [];
  const files: Slack["files"] = { image: PNG };
  const uploads: { name: string; length: number; data?: Buffer }[] = [];
  const scopes = new Set(MANIFEST.oauth_config.scopes.bot);
  const reactions = new Set<string>();
  const history: { channel: string; user: string; text: string; ts: string; thread_ts?: string }[] = [];
  let live: WebSocket | undefined;
  let count = 0;
  const ephemeral: Slack["ephemeral"] = [];
  const acknowledgements = new Map<string, { text?: string } | undefined>();

  const server: MockServer = await serve(({ path, headers, body, bytes }): Answer => {
    const upload = path.startsWith("/upload/") && uploads[Number(path.slice(8))];
    if (upload) return upload.length === bytes.length ? { body: (upload.data = bytes) && "OK" } : { status: 400 };
    const opens = path === "/apps.connections.open";
    if (headers.authorization !== `Bearer ${opens ? SLACK_TOKENS.appToken : SLACK_TOKENS.botToken}`) {
      return slackError("invalid_auth");
    }
    if (SCOPES.some(([paths, scope]) => paths.test(path) && !scopes.has(scope))) return slackError("missing_scope");
    if (opens) return { body: { ok: true, url: socketUrl } };
    if (path === "/auth.test") return { body: { ok: true, user_id: SLACK_BOT, bot_id: "B900" } };
    if (path.startsWith("/files/")) return files[path.slice(7)] ? { body: files[path.slice(7)] } : { status: 404 };
    const input = Object.fromEntries(new URLSearchParams(body));
    if (path.startsWith("/reactions.")) {
      const { ts } = history.find((each) => each.channel === input.channel && each.ts === input.timestamp) ?? {};
      if (!ts) return slackError("message_not_found");
      if (path.endsWith("remove")) return reactions.delete(ts) ? { body: { ok: true } } : slackError("no_reaction");
      return reactions.has(ts) ? slackError("already_reacted") : { body: { ok: reactions.add(ts).size > 0 } };
    }
    if (path === "/conversations.replies") {
      const thread = history.filter(
        (each) => each.channel === input.channel && (each.thread_ts ?? each.ts) === input.ts,
      );
      const messages = thread.slice(
        0,
        thread.findIndex(({ ts }) => ts === input.latest),
      );
      return thread.length > 0 ? { body: { ok: true, messages } } : slackError("thread_not_found");
    }
    if (path === "/files.getUploadURLExternal") {
      if (!input.filename || !Number(input.length)) return slackError("invalid_arguments");
      const id = uploads.push({ name: input.filename, length: Number(input.length) }) - 1;
      return { body: { ok: true, file_id: `F${id}`, upload_url: `${server.url}/upload/${id}` } };
    }
    if (path === "/files.completeUploadExternal") {
      const file = uploads[Number(JSON.parse(input.files ?? "[]")[0]?.id.slice(1))];
      const { channel_id: to = "", thread_ts: thread } = input;
      if (!file?.data) return slackError("file_not_found");
      if (!/^[CGD]/.test(to)) return slackError("invalid_arguments");
      return { body: { ok: sentFiles.push({ to, thread, name: file.name, data: file.data }) > 0 } };
    }
    if (path === "/chat.postEphemeral") {
      ephemeral.push(input);
      return { body: { ok: true } };
    }
    if (path !== "/chat.postMessage") return slackError("unknown_method");
    const post = { channel: "", text: "", ...input, at: Date.now() };
    tries.push(post);
    const overlong = blocksOf(post).some(
      ({ text, elements = [] }) =>
        (text?.text.length ?? 0) > 3000 || elements.some((button) => button.text.text.length > 75),
    );
    if (overlong) return slackError("invalid_blocks");
    const refusal = refusals.shift();
    if (refusal) return refusal;
    const ts = `${sent.push(post)}.000100`;
    history.push({ ...post, user: SLACK_BOT, ts });
    return { body: { ok: true, ts } };
  });
  const socketUrl: string = server.url.replace("http", "ws");

  new WebSocketServer({ server: server.server }).on("connection", (socket) => {
    live = socket;
    socket.on("error", () => {});
    socket.on("message", (data: Buffer) => {
      const { envelope_id: id, payload } = JSON.parse(data.toString());
      unacknowledged.delete(id);
      acknowledgements.set(id, payload);
    });
    for (const frame of [JSON.stringify({ type: "hello" }), ...unacknowledged.values()]) socket.send(frame);
  });

  function say(user: string, text: string, fields: object = {}): void {
    const id = String(++count);
    const event = { type: "message", channel: `D${user}`, user, text, ts: `${id}.000200`, ...fields };
    const frame = JSON.stringify({ type: "events_api", envelope_id: id, payload: { event } });
    if (!history.some(({ ts }) => ts === event.ts)) history.push(event);
    unacknowledged.set(id, frame);
    live?.send(frame);
  }
  async function interact(type: string, payload: object): Promise<string | undefined> {
    const id = String(++count);
    live?.send(JSON.stringify({ type, envelope_id: id, payload }));
    await until(() => acknowledgements.has(id), 25_000);
    return acknowledgements.get(id)?.text;
  }
  const press: Slack["press"] = (id, value) =>
    interact("interactive", { type: "block_actions", user: { id }, channel: { id: "C1" }, actions: [{ value }] });
  const command: Slack["command"] = (id, name, text, channel = `D${id}`) => {
    if (!MANIFEST.features.slash_commands.some((each) => each.command === name))
      throw new Error(`${name} is not a valid command`);
    return interact("slash_commands", {
      user_id: id,
      channel_id: channel,
      trigger_id: `t${count}`,
      command: name,
      text,
    });
  };
  const texts: Slack["texts"] = (channel, wanted = 1) =>
    until(() => {
      const got = sent.filter((post) => post.channel === channel).map(({ text }) => text);
      return got.length >= wanted && got;
    }, 25_000);
  const refresh = (): void => live?.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
  return {
    ...server,
    tries,
    sent,
    sentFiles,
    files,
    refusals,
    unacknowledged,
    scopes,
    reactions,
    ephemeral,
    say,
    press,
    command,
    texts,
    refresh,
  };
}
