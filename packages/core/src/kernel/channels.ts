import type { Channel, ContentBlock } from "@muster/protocol";

export interface GroupRule {
  enabled: boolean;
  requireMention: boolean;
  /** Null lets every member speak. */
  allowFrom: string[] | null;
}

/** One account at one service, after normalization. Sender lists hold the service's own ids, or `*`. */
export interface ChannelAccount {
  channel: Channel;
  account: string;
  /** For the adapter: tokens and addresses. */
  settings: Record<string, string>;
  /** The longest message that is sent as one; null for no limit. */
  textLimit: number | null;
  /** Sends a long reply's pieces as they are finished, not all at its end. */
  blockStreaming: boolean;
  dmPolicy: "pairing" | "allowlist" | "open" | "disabled";
  allowFrom: string[];
  /** The senders whom the config makes owners. It lets nobody in. */
  owners: string[];
  /** If set, only these may use chat commands. */
  commandSenders: string[] | null;
  /** By `InboundMessage.groupKeys`, or `*`. A group that has no rule is not answered. */
  groups: Record<string, GroupRule>;
}

export interface Binding {
  agentId: string;
  channel: Channel;
  /** Null matches every account. */
  account: string | null;
  /** A sender's id for `direct`; one of `InboundMessage.groupKeys` for `group`. */
  peer: { kind: "direct" | "group"; id: string } | null;
}

/** Where a message is sent. */
export interface Address {
  kind: "direct" | "group";
  peerId: string;
  threadId: string | null;
}

export interface InboundMessage {
  /** The service's id, unique within the account. */
  id: string;
  address: Address;
  label: string | null;
  sender: { id: string; name: string | null };
  /** In a group, the names by which a rule or a binding can mean it, the most exact first. */
  groupKeys: string[];
  /** It names the bot, or replies to it. */
  mentioned: boolean;
  /** Without the mention of the bot. */
  text: string;
  /** Called only once the sender is let in, so that strangers cannot make the gateway download anything. */
  attachments?(): Promise<ContentBlock[]>;
}

export type InboundOutcome =
  | { status: "accepted" | "duplicate"; taskId: string | null }
  | { status: "ignored" }
  | { status: "refused"; reason: string };

export interface Outgoing {
  address: Address;
  /** Markdown, within `textLimit`. */
  text: string;
  /** The same on every try. */
  idempotencyKey: string;
  taskId: string;
  signal: AbortSignal;
}

export interface Listening {
  signal: AbortSignal;
  /** Resolves once the message is stored: acknowledge it only then. If it throws, the service must send it again. */
  receive(message: InboundMessage): Promise<InboundOutcome>;
  onConnected(): void;
  /** What the account's last listener saved, on any gateway, so that this one can go on from there. */
  readCheckpoint(): Promise<unknown>;
  saveCheckpoint(checkpoint: object): Promise<void>;
}

/** A service's refusal. Any other error that an adapter throws is taken to be a passing one. */
export class ChannelError extends Error {
  readonly permanent: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(
    message: string,
    { permanent = false, retryAfterMs }: { permanent?: boolean; retryAfterMs?: number | undefined } = {},
  ) {
    super(message);
    this.permanent = permanent;
    this.retryAfterMs = retryAfterMs;
  }
}

/** `fetch` says only that it failed, and keeps the reason in a cause. */
export function describeChannelFailure(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  let cause = error;
  while (cause.cause instanceof Error) cause = cause.cause;
  const { code } = cause as NodeJS.ErrnoException;
  return cause === error ? error.message : `${error.message} (${code ?? cause.message})`;
}

export interface ChannelAdapter {
  /** One try, with no retry of its own. The text must not be able to ping anyone. */
  send(account: ChannelAccount, outgoing: Outgoing): Promise<void>;
  /** Holds the account's connection until the signal aborts, and throws if it cannot. Absent if the service calls in. */
  listen?(account: ChannelAccount, listening: Listening): Promise<void>;
}

export function findAccount(
  accounts: ChannelAccount[],
  name: { channel: string; account: string },
): ChannelAccount | undefined {
  return accounts.find((each) => each.channel === name.channel && each.account === name.account);
}
