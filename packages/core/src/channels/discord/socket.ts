import { EventEmitter, on } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { REST } from "@discordjs/rest";
import {
  CloseCodes,
  type SessionInfo,
  WebSocketManager,
  WebSocketShardEvents,
  WebSocketShardStatus,
} from "@discordjs/ws";
import {
  GatewayDispatchEvents,
  type GatewayDispatchPayload,
  GatewayIntentBits,
  type GatewayInteractionCreateDispatchData,
  type GatewayMessageCreateDispatchData,
} from "discord-api-types/v10";
import { ChannelError, type Listening } from "../adapter.ts";

const INTENTS = GatewayIntentBits.GuildMessages | GatewayIntentBits.DirectMessages | GatewayIntentBits.MessageContent;

/**
 * Hands over each message and press in order. Discord has no acknowledgement, but replays a session from a sequence number, so
 * the checkpoint is the last one handled: after a failure, or on another gateway, the rest come again.
 */
export async function followMessages(
  rest: REST,
  token: string,
  listening: Listening,
  handle: (message: GatewayMessageCreateDispatchData) => Promise<void>,
  handlePress: (interaction: GatewayInteractionCreateDispatchData) => Promise<void>,
): Promise<void> {
  let session = (await listening.readCheckpoint()) as SessionInfo | null;
  let closed = false;
  const manager = new WebSocketManager({
    rest,
    token,
    intents: INTENTS,
    shardCount: 1,
    // A shard that is destroyed between two connections opens the second all the same, after it has asked this.
    retrieveSessionInfo: () => (closed ? new Promise(() => {}) : session),
    updateSessionInfo: (_shard, latest) => void (session = latest),
  });
  const inbox = new EventEmitter().on("error", () => {});
  const fail = (error: unknown): void => void inbox.emit("error", error);
  const events = on(inbox, "dispatch", { signal: listening.signal });
  manager.on(WebSocketShardEvents.Dispatch, (payload) => void inbox.emit("dispatch", payload, session));
  manager.on(WebSocketShardEvents.SocketError, fail);
  manager.on(WebSocketShardEvents.Error, ({ message }) => {
    const remedy = message.includes("intents") ? "; switch on the bot's Message Content intent" : "";
    fail(new ChannelError(`Discord closed the connection: ${message}${remedy}.`, { permanent: true }));
  });
  manager.connect().catch(fail);
  try {
    for await (const [payload, at] of events as AsyncIterable<[GatewayDispatchPayload, SessionInfo | null]>) {
      const isStart = payload.t === GatewayDispatchEvents.Ready || payload.t === GatewayDispatchEvents.Resumed;
      if (payload.t === GatewayDispatchEvents.MessageCreate) await handle(payload.d);
      else if (payload.t === GatewayDispatchEvents.InteractionCreate) await handlePress(payload.d);
      else if (!isStart) continue;
      if (at) await listening.saveCheckpoint({ ...at, sequence: payload.s });
      if (isStart) listening.onConnected();
    }
  } finally {
    closed = true;
    void close(manager);
  }
}

async function close(manager: WebSocketManager): Promise<void> {
  // A socket that is dropped in its handshake is left open, with no listener for its errors.
  while ((await manager.fetchStatus()).some((status) => status === WebSocketShardStatus.Connecting)) await sleep(100);
  // A normal close would end the session.
  await manager.destroy({ code: CloseCodes.Resuming });
}
