// Tool calls as servers really send them.
import type * as pi from "@earendil-works/pi-ai";
import type { LoopRequest } from "./types.ts";

interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown } | null;
}

/** One call so far. It follows the nesting of its arguments, to know when they are whole. */
class Streamed {
  text = "";
  /** Its name came again after its arguments were whole, so any more of them are another call's. */
  closed = false;
  #depth = 0;
  #quoted = false;
  #escaped = false;
  readonly number: number;
  readonly index: CallDelta["index"];
  id: string;
  name: string;

  constructor(number: number, index: CallDelta["index"], id: string, name: string) {
    this.number = number;
    this.index = index;
    this.id = id;
    this.name = name;
  }

  get unfinished(): boolean {
    return this.#depth > 0 || this.#quoted;
  }

  add(piece: string): void {
    this.text += piece;
    for (const character of piece) {
      if (this.#escaped) this.#escaped = false;
      else if (character === '"') this.#quoted = !this.#quoted;
      else if (this.#quoted) this.#escaped = character === "\\";
      else if (character === "{") this.#depth++;
      else if (character === "}") this.#depth--;
    }
  }
}

/**
 * For pi's `onProviderStreamEvent`, for one reply in the Chat Completions format. pi joins all pieces that share an
 * index or an id, but some servers give every call the index 0, or one id. This numbers the pieces before pi reads them.
 */
export function callSeparator(hooks: Pick<LoopRequest, "admitArguments">): (event: unknown) => void {
  const byIndex = new Map<number, Streamed>();
  const byId = new Map<string, Streamed>();
  let last: Streamed | undefined;
  let count = 0;

  function renumber(delta: CallDelta): void {
    const { index } = delta;
    const [id, name, given] = [delta.id ?? "", delta.function?.name ?? "", delta.function?.arguments ?? ""];
    let piece = typeof given === "string" ? given : JSON.stringify(given);
    const atIndex = typeof index === "number" ? byIndex.get(index) : last;
    const withId = byId.get(id);
    // An id tells interleaved calls apart, unless the index already does.
    let call = withId && (withId.index === index || (!atIndex && !name)) ? withId : atIndex;
    if (call && name && call.name) {
      // A few servers make up a new id for each piece of one call.
      const goesOn = call.unfinished && /^[^{]/.test(piece);
      if (name !== call.name || (id && call.id && id !== call.id && !goesOn)) call = undefined;
      else if (!call.unfinished && call.text !== "" && call.text !== "{}") call.closed = true;
    }
    // Some servers end a call by sending it again, whole.
    if (call?.closed && piece === call.text) piece = "";
    if (!call || (call.closed && piece.trim() !== ""))
      call = new Streamed(count++, index, id, name || (call?.name ?? ""));
    call.name ||= name;
    call.id ||= id;
    call.add(piece);
    if (hooks.admitArguments?.(call.number, piece) === false) piece = "";
    Object.assign(delta, { index: call.number, id: withId ? null : id });
    if (delta.function) Object.assign(delta.function, { name: call.name, arguments: piece });
    if (typeof index === "number") byIndex.set(index, call);
    if (id) byId.set(id, call);
    last = call;
  }

  return (event) => {
    const chunk = event as { choices?: { delta?: { tool_calls?: CallDelta[] | null } }[] } | null;
    chunk?.choices?.[0]?.delta?.tool_calls?.forEach(renumber);
  };
}

const RECEIVED = "\n\nReceived arguments:\n";

/** Reads arguments that were encoded twice, that follow an empty `{}`, or that are `null` for none. */
export function withReadArguments(call: pi.ToolCall): pi.ToolCall {
  const { argumentsError, ...rest } = call;
  if (!argumentsError?.includes(RECEIVED)) return call;
  let value: unknown = argumentsError
    .slice(argumentsError.indexOf(RECEIVED) + RECEIVED.length)
    .replace(/^\{\}(?=\{)/, "");
  try {
    while (typeof value === "string") value = JSON.parse(value || "null");
  } catch {
    return call;
  }
  return typeof value === "object" && !Array.isArray(value) ? { ...rest, arguments: { ...value } } : call;
}
