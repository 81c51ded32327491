import { addAbortListener, on } from "node:events";
import { SocketModeClient } from "@slack/socket-mode";
import {
  type FileShareMessageEvent,
  type Logger,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
  type WebClientOptions,
} from "@slack/web-api";
import type { ChannelAccount } from "../../kernel/config.ts";
import { type ChannelAdapter, ChannelError, type InboundMessage, type Listening, refusal } from "../adapter.ts";
import { fetchFile } from "../attachments.ts";
import { escapeAngles, type Markup, render } from "../markup.ts";
import { postsOf } from "./buttons.ts";

const FILE_HOST = "https://files.slack.com";
/** Slack answers 200 with a code. These are the codes that say "not now". */
const PASSING = /^(?:rate_?limited|internal_error|fatal_error|service_unavailable|request_timeout|team_added_to_org)$/;
/** The other subtypes are edits, joins and the like. */
const SPEECH = [undefined, "file_share", "thread_broadcast"];

type MessageEvent = Omit<FileShareMessageEvent, "type" | "subtype" | "text"> & {
  type: string;
  subtype?: string;
  text?: string;
  bot_id?: string;
};

interface BlockActions {
  user: { id: string };
  channel?: { id: string };
  message?: { thread_ts?: string };
  actions?: { value?: string }[];
}

type Envelope = { ack(answer?: { text: string }): Promise<void> } & (
  | { type: "events_api"; body: { event?: MessageEvent } }
  | { type: "interactive"; body: BlockActions }
  | { type: "slash_commands"; body: { user_id: string; command: string; text: string } }
);

/** Every ping is written between angle brackets, so escaped text holds none. */
const MRKDWN: Markup = {
  bold: (inner) => `*${inner}*`,
  italic: (inner) => `_${inner}_`,
  strike: (inner) => `~${inner}~`,
  code: (inner) => `\`${inner}\``,
  block: (inner) => `\`\`\`\n${inner}\n\`\`\``,
  link: (label, url) => `<${url}|${label}>`,
};

/** The SDK would print to the console what it also throws. */
const quiet = (): void => {};
const logger: Logger = {
  debug: quiet,
  info: quiet,
  warn: quiet,
  error: quiet,
  setLevel: quiet,
  setName: quiet,
  getLevel: () => LogLevel.ERROR,
};

function optionsOf({ settings }: ChannelAccount): WebClientOptions {
  return {
    slackApiUrl: `${settings.apiRoot}/`,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: 25_000,
    logger,
  };
}

function clientOf(account: ChannelAccount): WebClient {
  return new WebClient(account.settings.botToken, optionsOf(account));
}

function explain(error: unknown): never {
  if (error instanceof WebAPIRateLimitedError) throw refusal("Slack's rate limit was reached.", 429, error.retryAfter);
  if (error instanceof WebAPIHTTPError) throw refusal(`Slack answered ${error.statusCode}.`, error.statusCode);
  if (!(error instanceof WebAPIPlatformError)) throw error ?? new Error("Slack closed the connection.");
  const { error: code, response_metadata: metadata } = error.data;
  throw refusal(`Slack answered: ${code}`, PASSING.test(code) ? 503 : 400, metadata?.retryAfter);
}

export const adapter: ChannelAdapter = {
  async send(account, { address: { peerId, threadId }, text, buttons }) {
    for (const post of postsOf(render(text, MRKDWN), buttons)) {
      await clientOf(account)
        .chat.postMessage({
          channel: peerId,
          ...(threadId && { thread_ts: threadId }),
          ...post,
          link_names: false,
          unfurl_links: false,
          unfurl_media: false,
        })
        .catch(explain);
    }
  },

  async sendFile(account, { address: { peerId, threadId }, name, data, signal }) {
    const { files, conversations } = clientOf(account);
    // A text can be posted to a user's id, and a file only to a channel's.
    const opened = /^[UW]/.test(peerId) ? await conversations.open({ users: peerId }).catch(explain) : undefined;
    const { upload_url: url = "", file_id: id = "" } = await files
      .getUploadURLExternal({ filename: name, length: data.length })
      .catch(explain);
    const origins = [FILE_HOST, account.settings.apiRoot ?? FILE_HOST];
    const response = await fetchFile(url, origins, { method: "POST", body: data as Uint8Array<ArrayBuffer>, signal });
    await response.body?.cancel();
    if (!response.ok) throw refusal(`Slack answered ${response.status} to the upload.`, response.status);
    const shared = {
      files: [{ id, title: name }] as [{ id: string; title: string }],
      channel_id: opened?.channel?.id ?? peerId,
    };
    await files.completeUploadExternal(threadId ? { ...shared, thread_ts: threadId } : shared).catch(explain);
  },

  async listen(account, listening) {
    const { appToken = "" } = account.settings;
    const { user_id: me } = await clientOf(account).auth.test().catch(explain);
    if (!me) throw new ChannelError("botToken is not a bot's token.", { permanent: true });
    // The SDK's own reconnection throws where nothing can catch it. The caller connects again when this returns.
    const socket = new SocketModeClient({
      appToken,
      autoReconnectEnabled: false,
      clientOptions: optionsOf(account),
      logger,
    });
    const envelopes = on(socket as unknown as NodeJS.EventEmitter, "slack_event", {
      signal: listening.signal,
      close: ["disconnected"],
    });
    // Also ends a start that is still waiting for its hello.
    using _stop = addAbortListener(listening.signal, () => void socket.disconnect());
    try {
      await socket.start().catch(explain);
      listening.onConnected();
      for await (const [envelope] of envelopes as AsyncIterable<[Envelope]>) {
        if (envelope.type === "slash_commands") {
          const { user_id: senderId, command, text } = envelope.body;
          const reply = await listening.press({ senderId, command: `${command} ${text}` });
          await envelope.ack(reply ? { text: escapeAngles(reply) } : undefined);
          continue;
        }
        if (envelope.type === "interactive") await takePress(account, listening, envelope.body);
        else {
          const inbound = envelope.body.event && toInbound(account, me, envelope.body.event);
          if (inbound) await listening.receive(inbound);
        }
        await envelope.ack();
      }
    } finally {
      void socket.disconnect();
    }
  },
};

async function takePress(
  account: ChannelAccount,
  listening: Listening,
  { user, channel, message, actions }: BlockActions,
): Promise<void> {
  const command = actions?.[0]?.value;
  const reply = command && (await listening.press({ senderId: user.id, command }));
  if (!reply || !channel) return;
  // Not awaited, since Slack gives the acknowledgement three seconds. The press has had its effect either way.
  void clientOf(account)
    .chat.postEphemeral({
      channel: channel.id,
      user: user.id,
      text: escapeAngles(reply),
      ...(message?.thread_ts && { thread_ts: message.thread_ts }),
    })
    .catch(quiet);
}

function toInbound(account: ChannelAccount, me: string, event: MessageEvent): InboundMessage | null {
  const { type, user, channel, thread_ts: threadId = null, text: written = "" } = event;
  const isSpeech = (type === "message" || type === "app_mention") && SPEECH.includes(event.subtype);
  if (!isSpeech || !user || event.bot_id || user === me || user === "USLACKBOT") return null;
  const text = written.replace(new RegExp(`<@${me}(?:\\|[^>]*)?>`, "g"), "");
  const { botToken, apiRoot = FILE_HOST } = account.settings;
  const headers = { authorization: `Bearer ${botToken}` };
  return {
    // A mention comes as two events, and this is the same in both.
    id: `${channel}:${event.ts}`,
    address: { kind: channel.startsWith("D") ? "direct" : "group", peerId: channel, threadId },
    label: null,
    sender: { id: user, name: null },
    groupKeys: [channel],
    mentioned: text !== written || event.parent_user_id === me,
    text: text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&").trim(),
    attachments: (event.files ?? []).map(({ name, mimetype, size, url_private: url = "" }) => ({
      name: name ?? "file",
      mimeType: mimetype,
      bytes: size,
      open: (signal) => fetchFile(url, [FILE_HOST, apiRoot], { signal, headers }),
    })),
  };
}
