// What passes between a channel's adapter and the rest of the gateway.
import { setTimeout as sleep } from "node:timers/promises";
import type { ChatButton } from "@muster/protocol";
import type { ChannelAccount } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import type { Attachment } from "./attachments.ts";

/** Where a message is sent. */
export interface Address {
  kind: "direct" | "group";
  peerId: string;
  threadId: string | null;
}

export interface Sender {
  id: string;
  name: string | null;
}

/** Another message, of which the model is told so that it understands this one. */
export interface Quoted {
  /** Null for the bot itself. */
  author: Sender | null;
  text: string;
}

export interface InboundMessage {
  /** The service's id, unique within the account. */
  id: string;
  address: Address;
  label: string | null;
  sender: Sender;
  /** In a group, the names by which a rule or a binding can mean it, the most exact first. */
  groupKeys: string[];
  /** The id that its group had at first, which the gateway adds. */
  formerId?: string;
  /** It names the bot, or replies to it. */
  mentioned: boolean;
  /** It needs no mention if the bot already takes part in its thread. */
  mayFollowUp?: boolean;
  /** Without the mention of the bot. */
  text: string;
  /** Opened only once the sender is let in, so that strangers cannot make the gateway download anything. */
  attachments?: Attachment[];
  /** What it replies to. */
  quoted?: (Quoted & { attachments: Attachment[] }) | undefined;
  /** The messages before it in its thread, oldest first. It too is called only once the sender is let in. */
  earlier?: (() => Promise<(Quoted & { id: string })[]>) | undefined;
  /** It is in no thread, and is best answered in this one, which the answer opens. */
  opensThread?: string | undefined;
  /** The service has split what was sent, as it does with an album, so more may follow. */
  isPart?: boolean;
}

export type InboundOutcome =
  | { status: "accepted" | "duplicate"; taskId: string | null }
  | { status: "ignored" }
  | { status: "refused"; reason: string };

export interface Outgoing {
  address: Address;
  /** Markdown, within `textLimit`. */
  text: string;
  /** At most four. */
  buttons?: ChatButton[] | null;
  /** The same on every try. */
  idempotencyKey: string;
  /** Null for a notification. */
  taskId: string | null;
  signal: AbortSignal;
}

export interface OutgoingFile extends Omit<Outgoing, "text" | "buttons"> {
  name: string;
  /** Not empty, and within the channel's `fileBytes`. */
  data: Buffer;
}

/** A button was pressed. A client can make up any `command`, so only the sender is vouched for. */
export interface Press {
  senderId: string;
  command: string;
}

/** Within what each service takes on a button. */
export function shortLabel({ label }: ChatButton): string {
  return label.length > 64 ? `${label.slice(0, 63).toWellFormed()}…` : label;
}

export interface Listening {
  signal: AbortSignal;
  /** Resolves once the message is stored: acknowledge it only then. If it throws, the service must send it again. */
  receive(message: InboundMessage): Promise<InboundOutcome>;
  /** Safe to repeat, and never throws. Gives plain text for the one who pressed, if there is anything to say. */
  press(press: Press): Promise<string | null>;
  /** A group has a new id. Safe to repeat. */
  groupMoved(from: string, to: string): Promise<void>;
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

/** Statuses below 500 that say "not now". */
const PASSING = [408, 409, 425, 429];

/** `retryAfter` is in seconds, or is an HTTP date. */
export function refusal(message: string, status: number, retryAfter?: string | number | null): ChannelError {
  const wait = Number(retryAfter) * 1000 || Date.parse(String(retryAfter)) - Date.now();
  return new ChannelError(message, {
    permanent: status < 500 && !PASSING.includes(status),
    retryAfterMs: wait > 0 ? wait : undefined,
  });
}

export function refusalByReceiver(status: number, retryAfter: string | null | undefined): ChannelError {
  const note = status < 400 ? ", and redirects are not followed" : "";
  return refusal(`The receiver answered ${status}${note}.`, status, retryAfter);
}

/** The group that a message was for has a new id. */
export class GroupMoved extends ChannelError {
  readonly to: string;

  constructor(to: string) {
    super(`The group is now ${to}.`, { permanent: true });
    this.to = to;
  }
}

export const TRY_SECONDS = 30;
export const FILE_TRY_SECONDS = 300;
const LONGEST_BACKOFF_SECONDS = 600;

/** What becomes of a message in an outbox. `attempts` counts this try, and `wait` is the seconds until the next. */
export function afterTry(
  app: App,
  { attempts, pendingSince }: { attempts: number; pendingSince: string },
  failure: ChannelError | null,
): { status: "delivered" | "pending" | "failed"; error: string | null; wait: number } {
  if (!failure) return { status: "delivered", error: null, wait: 0 };
  const wait = Math.max(Math.min(2 ** (attempts - 1), LONGEST_BACKOFF_SECONDS), (failure.retryAfterMs ?? 0) / 1000);
  const outOfTime = (Date.now() - Date.parse(pendingSince)) / 1000 + wait > app.config.current.limits.deliverySeconds;
  const error = app.redactor.text(failure.message).slice(0, 500).toWellFormed();
  return { status: failure.permanent || outOfTime ? "failed" : "pending", error, wait };
}

/** `fetch` says only that it failed, and keeps the reason in a cause. */
export function describeChannelFailure(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  let cause = error;
  while (cause.cause instanceof Error) cause = cause.cause;
  const { code } = cause as NodeJS.ErrnoException;
  return cause === error ? error.message : `${error.message} (${code ?? cause.message})`;
}

export interface Working {
  address: Address;
  /** An `InboundMessage.id`. */
  messageId: string;
  signal: AbortSignal;
}

/** For a sign that the service takes down by itself. A refusal ends it, so that it uses up no rate limit. */
export async function keepShowing(everyMs: number, signal: AbortSignal, show: () => Promise<unknown>): Promise<void> {
  do await show();
  while (await sleep(everyMs, true, { signal }).catch(() => false));
}

export interface ChannelAdapter {
  /** One try, with no retry of its own. The text must not be able to ping anyone. */
  send(account: ChannelAccount, outgoing: Outgoing): Promise<void>;
  sendFile(account: ChannelAccount, outgoing: OutgoingFile): Promise<void>;
  /** Shows that the bot is working on a message, until the signal aborts. */
  showWorking?(account: ChannelAccount, working: Working): Promise<void>;
  /** Holds the account's connection until the signal aborts, and throws if it cannot. Absent if the service calls in. */
  listen?(account: ChannelAccount, listening: Listening): Promise<void>;
}
