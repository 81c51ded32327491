// A session's stream goes only to the gateways that listen to it. Each gateway tells the others what it listens to.
import type { LiveState } from "@muster/protocol";
import { LRUCache } from "lru-cache";
import type { BusMessage } from "./bus.ts";
import type { App } from "./context.ts";

/** News of a listener that takes longer than this comes after an outage, whose resync has it read everything again. */
const RECENT_MS = 30_000;

/** Each spell of listening has a number, so that what is still on its way to an earlier one is not taken for its start. */
export interface WatchNews {
  /** Null for a session that the gateway no longer listens to. */
  sessions: [key: string, spell: number | null][];
  /** It listens to no others. */
  whole: boolean;
}

export type Routed = [spell: number, message: Extract<BusMessage, { topic: "session" | "missed" }>];

export class StreamRoutes {
  readonly #app: App;
  readonly #send: (gatewayId: string, routed: Routed) => void;
  /** What this gateway listens to. `told`: the others know of this spell or the last. `heard` is the live state as another gateway's stream has left it. */
  readonly #own = new Map<string, { spell: number; told: boolean; heard?: LiveState | undefined }>();
  #news = new Map<string, number | null>();
  #whole = false;
  #spells = 0;
  /** By gateway and then by session, the spell. */
  readonly #others = new Map<string, Map<string, number>>();
  readonly #published = new LRUCache<string, true>({ max: 20_000, ttl: RECENT_MS });

  constructor(app: App, send: (gatewayId: string, routed: Routed) => void) {
    this.#app = app;
    this.#send = send;
  }

  /** A gateway that is alone keeps no news, since it tells all to the first that joins. */
  listen(key: string, listens: boolean): void {
    const { bus, live } = this.#app;
    const earlier = this.#own.get(key);
    // Nothing would bring it up to date any more.
    if (earlier?.heard && earlier.heard === live.get(key)) live.delete(key);
    if (listens) this.#own.set(key, { spell: ++this.#spells, told: this.#news.has(key) });
    else this.#own.delete(key);
    if (!bus.relay) return;
    if (listens) this.#news.set(key, this.#spells);
    else if (earlier?.told) this.#news.set(key, null);
    else this.#news.delete(key);
  }

  /** After a gap, in which news may have been lost. */
  tellAll(): void {
    this.#whole = true;
    this.#news = new Map(Array.from(this.#own, ([key, { spell }]) => [key, spell]));
  }

  takeNews(): WatchNews | null {
    if (this.#news.size === 0 && !this.#whole) return null;
    const news = { sessions: [...this.#news], whole: this.#whole };
    for (const key of this.#news.keys()) Object.assign(this.#own.get(key) ?? {}, { told: true });
    this.#news = new Map();
    this.#whole = false;
    return news;
  }

  hear(gatewayId: string, { sessions, whole }: WatchNews): void {
    const spells = (!whole && this.#others.get(gatewayId)) || new Map<string, number>();
    this.#others.set(gatewayId, spells);
    for (const [key, spell] of sessions) {
      if (spell === null) {
        spells.delete(key);
        continue;
      }
      spells.set(key, spell);
      if (this.#published.has(key)) this.#send(gatewayId, [spell, { topic: "missed", key }]);
      this.#app.bus.deliver({ topic: "watched", key });
    }
  }

  keepOnly(gatewayIds: string[]): void {
    for (const id of this.#others.keys()) if (!gatewayIds.includes(id)) this.#others.delete(id);
  }

  route(message: Extract<BusMessage, { topic: "session" }>): void {
    if ("seq" in message.event) this.#published.set(message.key, true);
    for (const [gatewayId, spells] of this.#others) {
      const spell = spells.get(message.key);
      if (spell !== undefined) this.#send(gatewayId, [spell, message]);
    }
  }

  receive([spell, message]: Routed): void {
    const own = this.#own.get(message.key);
    if (own?.spell !== spell) return;
    const { bus, live } = this.#app;
    const event = message.topic === "session" ? message.event : null;
    // A gateway that wakes from a stall greets a listener with its text before it finds that it has lost its run.
    if (event?.type === "live" && event.live && event.live.after < (live.get(message.key)?.after ?? 0)) return;
    bus.deliver(message);
    if (event && !("seq" in event)) own.heard = live.get(message.key);
  }
}
