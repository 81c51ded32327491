import type { ActivityTopic, ErrorBody, SessionEvent, TaskStatus } from "@muster/protocol";

export interface ModelHealth {
  /** A mark of the provider's settings. What was learnt under others no longer holds. */
  settings: string;
  lastSuccessAt: number | null;
  lastError: string | null;
  rejected: boolean;
  coolingUntil: number;
  /** When its provider last answered in any way but with an outage, and when it last had one. */
  answeredAt: number;
  failedAt: number;
  /** The last few tasks that have met an outage since that answer. */
  failedTasks: string[];
  /** The end of the wait that its provider named. */
  waitUntil: number;
}

/** `key` is what a listener can narrow to: a session's key, a task's id, an approval's id. */
export type BusMessage =
  | { topic: "session"; key: string; event: SessionEvent }
  /** Another gateway has begun to listen to a session. It does not leave this gateway. */
  | { topic: "watched"; key: string }
  /** Events of a session may have been published before this gateway was known to listen. */
  | { topic: "missed"; key: string }
  | { topic: "task"; key: string; status: TaskStatus; lease: number }
  | { topic: "approval"; key: string }
  | { topic: "changed"; key: ActivityTopic; sessionKey?: string }
  | { topic: "canvas"; key: string }
  /** The session was deleted. */
  | { topic: "deleted"; key: string }
  /** A person or a folder is to be erased. */
  | { topic: "erase"; key?: undefined }
  | { topic: "model"; key: string; health: ModelHealth }
  | { topic: "request"; key: string; id: string; input: unknown }
  | { topic: "reply"; key: string; output?: unknown; error?: ErrorBody | undefined }
  | { topic: "withdrawn"; key: string }
  /** A key or a sign-in stopped being what it was. */
  | { topic: "credentials"; key?: undefined }
  | { topic: "secrets"; key?: undefined }
  /** Messages may have been missed: whoever listens reads the database again. */
  | { topic: "resync"; key?: undefined };

type Topic = BusMessage["topic"];
type Listener<T extends Topic> = (message: Extract<BusMessage, { topic: T }>) => void;

/** Tells listeners, here and on other gateways, what has been committed. It holds no state: Postgres does. */
export class Bus {
  /** Takes each message that starts on this gateway to the others. */
  relay: ((message: BusMessage) => void) | null = null;
  /** Told when a session gains its first listener here, or loses its last. */
  onWatch: ((sessionKey: string, listens: boolean) => void) | null = null;
  readonly #listeners = new Map<string, Set<(message: never) => void>>();

  publish(message: BusMessage): void {
    this.deliver(message);
    this.relay?.(message);
  }

  /** To this gateway's listeners only. */
  deliver(message: BusMessage): void {
    for (const listener of this.#listeners.get(message.topic) ?? []) listener(message as never);
    if (message.key === undefined) return;
    for (const listener of this.#listeners.get(`${message.topic} ${message.key}`) ?? []) listener(message as never);
  }

  /** Listens to one key of a topic, or with null to all of it. A listener must not throw. */
  on<T extends Topic>(topic: T, key: string | null, listener: Listener<T>): Disposable {
    const channel = key === null ? topic : `${topic} ${key}`;
    const listeners = this.#listeners.get(channel) ?? new Set();
    const watched = topic === "session" && key;
    if (watched && listeners.size === 0) this.onWatch?.(watched, true);
    this.#listeners.set(channel, listeners.add(listener));
    return {
      [Symbol.dispose]: (): void => {
        if (!listeners.delete(listener) || listeners.size > 0) return;
        this.#listeners.delete(channel);
        if (watched) this.onWatch?.(watched, false);
      },
    };
  }
}
