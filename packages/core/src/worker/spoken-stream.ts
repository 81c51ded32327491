import { partReasoning, withoutToken } from "@muster/protocol";
import { type App, perApp } from "../kernel/context.ts";

/** The text is read again as it grows, but only so often that the whole takes linear time. */
const READS_PER_CHAR = 256;
const FREE_CHARS = 2_000_000;
/** A long text can come in one burst. After each read of it, this many times as long passes before the next. */
const REST_FACTOR = 20;
const LONG_CHARS = 32_000;

/** Models whose last reply began inside reasoning. Nothing in such a reply tells, until the closing tag comes. */
const preOpening = perApp(() => new Set<string | null>());

export interface Spoken {
  text: string;
  thinking: string;
  /** What came before was reasoning after all, and `text` starts afresh. */
  again: boolean;
}

/** Turns the text of one message, as it streams, into what the asker gets of it and the model's reasoning. */
export class SpokenStream {
  readonly #preOpening: Set<string | null>;
  readonly #model: string | null;
  #raw = "";
  #text = "";
  #thought = 0;
  #charsRead = 0;
  #restUntil = 0;

  constructor(app: App, model: string | null) {
    this.#preOpening = preOpening(app);
    this.#model = model;
  }

  push(delta: string): Spoken {
    const raw = (this.#raw += delta);
    const started = performance.now();
    if (started < this.#restUntil || this.#charsRead > FREE_CHARS + READS_PER_CHAR * raw.length)
      return this.#advance(this.#text, "");
    this.#charsRead += raw.length;
    const parted = partReasoning(raw, false);
    if (parted.preOpened) this.#preOpening.add(this.#model);
    const mayBeReasoning = this.#preOpening.has(this.#model) && !parted.reasoning;
    const text = mayBeReasoning ? "" : withoutToken(parted, false);
    const spoken = this.#advance(
      this.#text.startsWith(text) && !parted.preOpened ? this.#text : text,
      parted.reasoning,
    );
    if (raw.length > LONG_CHARS) this.#restUntil = started + REST_FACTOR * (performance.now() - started);
    return spoken;
  }

  end(): void {
    if (!this.#preOpening.has(this.#model)) return;
    const { preOpened, answer } = partReasoning(this.#raw);
    if (answer && !preOpened) this.#preOpening.delete(this.#model);
  }

  #advance(text: string, reasoning: string): Spoken {
    const again = text !== this.#text && !text.startsWith(this.#text);
    const added = again ? text : text.slice(this.#text.length);
    const thinking = reasoning.slice(again ? 0 : this.#thought);
    this.#text = text;
    this.#thought = Math.max(this.#thought, reasoning.length);
    return { text: added, thinking, again };
  }
}
