import { applyLive, type DeltaEvent, LIVE_OUTPUT_CHARS, type LiveState } from "@muster/protocol";
import type { Bus } from "../kernel/bus.ts";
import { Pacer } from "./pacer.ts";

const MIN_GAP_MS = 15;
/** Past 2,000 deltas a second from all runs, text goes in larger pieces, so that it cannot crowd out other calls. */
const textPacer = new Pacer(20, 10);

/** Publishes a run's deltas: the first at once, and those that follow close behind it together. */
export class DeltaStream implements Disposable {
  /** The number of the run's last durable event. */
  after: number;
  readonly #bus: Bus;
  readonly #sessionKey: string;
  readonly #taskId: string;
  readonly #newcomers: Disposable;
  #published: LiveState | null = null;
  #pending: DeltaEvent | null = null;
  #timer: NodeJS.Timeout | null = null;

  constructor(bus: Bus, sessionKey: string, taskId: string, after: number) {
    this.#bus = bus;
    this.#sessionKey = sessionKey;
    this.#taskId = taskId;
    this.after = after;
    // A gateway that has just begun to listen, or that missed messages, can get the text so far only from here.
    this.#newcomers = bus.on("watched", sessionKey, () => {
      const live = this.#published;
      if (live?.after === this.after) bus.relay?.({ topic: "session", key: sessionKey, event: { type: "live", live } });
    });
  }

  push(channel: DeltaEvent["channel"], text: string, toolCallId?: string): void {
    if (this.#pending?.channel !== channel) this.flush();
    this.#pending ??= {
      type: "delta",
      taskId: this.#taskId,
      after: this.after,
      channel,
      text: "",
      ...(toolCallId && { toolCallId }),
    };
    this.#pending.text += text;
    if (!this.#timer) this.#tick();
  }

  /** Takes back what has been streamed since the last durable event. */
  clear(): void {
    const live = { taskId: this.#taskId, after: this.after, text: "", thinking: "", output: "", toolCallId: null };
    this.#pending = null;
    this.#published = live;
    this.#bus.publish({ topic: "session", key: this.#sessionKey, event: { type: "live", live } });
  }

  flush(): void {
    const event = this.#pending;
    if (!event) return;
    this.#pending = null;
    // Only the latest output is shown live, so a flood need not be sent.
    if (event.channel === "output" && event.text.length > LIVE_OUTPUT_CHARS) {
      event.text = `\n[… skipped]\n${event.text.slice(-LIVE_OUTPUT_CHARS / 2)}`;
    }
    this.#published = applyLive(this.#published, event);
    this.#bus.publish({ topic: "session", key: this.#sessionKey, event });
  }

  readonly #tick = (): void => {
    this.#timer = null;
    if (this.#pending?.channel === "output") this.#send();
    else if (this.#pending) textPacer.run(this.#send);
  };

  readonly #send = (): void => {
    if (!this.#pending || this.#timer) return;
    this.#timer = setTimeout(this.#tick, MIN_GAP_MS);
    this.flush();
  };

  [Symbol.dispose](): void {
    this.#newcomers[Symbol.dispose]();
    if (this.#timer) clearTimeout(this.#timer);
    this.#pending = null;
  }
}
