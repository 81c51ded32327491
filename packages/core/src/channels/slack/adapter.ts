import { addAbortListener, on, once } from "node:events";
import { proxyDispatcher } from "@muster/network/dispatcher";
import { SocketModeClient } from "@slack/socket-mode";
import type { ChannelAccount } from "../../kernel/config.ts";
import { type ChannelAdapter, ChannelError, type Listening, refusal } from "../adapter.ts";
import { fetchFile } from "../attachments.ts";
import { escapeAngles, type Markup, render } from "../markup.ts";
import { clientOf, explain, FILE_HOST, logger, optionsOf, quiet } from "./api.ts";
import { postsOf } from "./buttons.ts";
import { commandIn, fromCommand, type MessageEvent, type SlashCommand, toInbound } from "./inbound.ts";

interface BlockActions {
  user: { id: string };
  channel?: { id: string };
  message?: { thread_ts?: string };
  actions?: { value?: string }[];
}

type Envelope = { ack(answer?: { text: string }): Promise<void> } & (
  | { type: "events_api"; body: { event?: MessageEvent } }
  | { type: "interactive"; body: BlockActions }
  | { type: "slash_commands"; body: SlashCommand }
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

  /** An app cannot be shown as typing, so it marks the message. */
  async showWorking(account, { address, messageId, signal }) {
    const { reactions } = clientOf(account);
    const mark = { channel: address.peerId, timestamp: messageId.split(":")[1] ?? "", name: "hourglass_flowing_sand" };
    // It is there already if a gateway died while it worked.
    await reactions.add(mark).catch(quiet);
    if (!signal.aborted) await once(signal, "abort");
    await reactions.remove(mark);
  },

  async listen(account, listening) {
    const { appToken = "" } = account.settings;
    const { user_id: me } = await clientOf(account).auth.test().catch(explain);
    if (!me) throw new ChannelError("botToken is not a bot's token.", { permanent: true });
    // The SDK's own reconnection throws where nothing can catch it. The caller connects again when this returns.
    const socket = new SocketModeClient({
      appToken,
      autoReconnectEnabled: false,
      dispatcher: proxyDispatcher(),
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
          const reply = await takeCommand(listening, envelope.body);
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

/** Returns what the sender alone is shown. */
async function takeCommand(listening: Listening, slash: SlashCommand): Promise<string | null> {
  const command = commandIn(slash);
  if (/^\/(?:approve|deny)\b/i.test(command)) return listening.press({ senderId: slash.user_id, command });
  const message = fromCommand(slash, command);
  if (command === "/") return "Give a command, such as /muster status, new, stop, model, think, compact or tools.";
  const outcome = await listening.receive(message);
  if (outcome.status === "refused") return outcome.reason;
  return message.address.kind === "group"
    ? `This is for the channel itself. In a thread, mention the bot and write ${command}.`
    : null;
}
