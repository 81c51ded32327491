// Every request repeats the history, so one thing in it that a provider refuses would fail every later turn.
// The request is sent again without each suspect in turn. Only an omission that was answered lasts: it is stored with
// that answer, and holds for that model. So a request that is bad for another reason costs the session nothing.
import {
  type AssistantMessage,
  isForModel,
  type Message,
  type Omission,
  textContent,
  textOf,
  toolCallsOf,
} from "@muster/protocol";
import type { Context, ContextEntry } from "../sessions/context.ts";
import { hasImage, wrote } from "./model-fit.ts";

type What = Omission["what"];
/** `isStuck`: the omission takes only what an earlier run left unanswered. */
type Likely = (omission: Omission, isStuck: boolean) => boolean;

export const REFUSED_TEXT = "[Left out: the model's provider refused a request that held this.]";
const REFUSED_IMAGE = "[An image was left out: the model's provider refused a request that held it.]";

const NOTICES: Record<What, string> = {
  thinking: "The model's provider refused its earlier reasoning, so the model goes on without that.",
  images:
    "The model's provider refused an image, so the model goes on without one or more of this conversation's images.",
  results: "The model's provider refused a tool's result, so the model goes on without one or more earlier results.",
  text: "The model's provider refused an earlier message, so the model goes on without some or all of the earlier ones.",
};

/** What an error's words point at. The first that matches counts. */
const CAUSES: [RegExp, What[]][] = [
  [/\btools?[.[]\d|schema|function_declarations|max\w{0,30}tokens|effort|budget|thinking\.type|temperature/i, []],
  [/api.?key|credit|billing|quota|(unsupported|unknown|unrecognized) (parameter|request argument)/i, []],
  [/signature|encrypted.content|thinking`? block|'reasoning'|reasoning_(content|details)/i, ["thinking"]],
  [/image|\bmedia\b|mime|\bvision|multimodal/i, ["images"]],
  [/too large|payload size|maximum size/i, ["images", "results", "text"]],
  [/\b(messages|input|contents)[.[]\d|tool_use|tool_call|string too long/i, ["thinking", "results", "text"]],
  [
    /content.(filter|policy|management|exists risk)|flagged|moderation|inappropriate|safety|prompt blocked/i,
    ["images", "results", "text"],
  ],
];

/** One run's search for what a provider refuses. */
export class RefusedContent {
  #trial: Omission[] = [];
  #lastWords = "";
  readonly #tried = new Set<string>();

  /** What the next request to `model` leaves out, beyond what is stored. */
  trialFor(model: string | null): Omission[] {
    return this.#trial.filter((omission) => omission.model === model);
  }

  /** After a failure: picks what to leave out next, and returns whether there is anything. */
  tryWithout(model: string, { refusal, passing, error = "" }: AssistantMessage, context: Context): boolean {
    if (!refusal || passing || ![200, 400, 413, 422].includes(refusal.status)) return false;
    // The start names the model and the host, which may hold any word.
    const words = error.replace(/^\S+ at \S+ /, "");
    // A smaller context mends too many tokens. Images are most of a request's bytes, and few of its tokens.
    if (refusal.contextFull && refusal.status !== 413) return false;
    const named = refusal.status === 413 ? ["images" as const] : CAUSES.find(([pattern]) => pattern.test(words))?.[1];
    const trial = this.trialFor(model);
    const hadImages =
      trial.some(({ what }) => what === "images") || context.entries.some(({ message }) => hasImage(message));
    // A filter that ends a reply may not end the next, so an answer would not prove an omission right.
    const isLikely: Likely =
      refusal.status === 200
        ? ({ what }, isStuck) => isStuck && (what === "results" || what === "text")
        : ({ what }, isStuck) => named?.includes(what) ?? (what === "thinking" || what === "images" || isStuck);
    const next = suspects(model, isLikely, context).find(
      (each) => !this.#tried.has(JSON.stringify(each)) && (hadImages || each.what !== "images"),
    );
    // The same error again shows that the last omission was of no use.
    const useful = words === this.#lastWords ? trial.slice(0, -1) : trial;
    this.#trial = next ? [...useful.filter(({ what }) => what !== next.what), next] : [];
    this.#lastWords = words;
    if (next) this.#tried.add(JSON.stringify(next));
    return next !== undefined;
  }

  /** After any reply: the reply as it is to be stored, and what the asker should hear. */
  confirm(model: string, reply: AssistantMessage): { reply: AssistantMessage; notices: string[] } {
    if (!isForModel(reply)) return { reply, notices: [] };
    const omitted = this.trialFor(model);
    this.#trial = [];
    this.#tried.clear();
    return {
      reply: omitted.length > 0 ? { ...reply, omitted } : reply,
      notices: omitted.map(({ what }) => NOTICES[what]),
    };
  }
}

/** The smallest loss first. The text of the message that is being answered is never among them. */
function suspects(model: string, isLikely: Likely, { summary, entries }: Context): Omission[] {
  const end = (entries.at(-1)?.seq ?? 0) + 1;
  const lastReply = entries.findLast(({ message }) => message.role === "assistant")?.seq ?? 0;
  const asked = entries.findLast(({ message }) => message.role === "user")?.seq ?? end;
  // The provider has taken all that came before its last reply, unless it has changed since.
  const newest = Math.max(asked, lastReply);
  // An earlier run ended with these unanswered, which is a sign even when the error gives none.
  const stuck = entries.some(({ seq }) => seq > lastReply && seq < asked);
  const ranges: [What, number, number][] = [
    ["thinking", 0, end],
    ["images", lastReply, newest],
    ["images", 0, newest],
    ["images", newest, end],
    ["images", 0, end],
    ["results", lastReply, end],
    ["text", lastReply + 1, asked],
    ["text", lastReply, asked],
    ["results", 0, end],
    ["text", 0, asked],
  ];
  const stored = omissionsFor(entries, model);
  const losses = new Set<string>();
  return ranges.flatMap(([what, from, before]): Omission[] => {
    const omission = { model, what, from, before };
    if (!isLikely(omission, stuck && from > 0)) return [];
    const hit = entries.filter((entry) => {
      const message = without(entry.stored ?? entry.message, entry.seq, stored);
      return without(message, entry.seq, [omission]) !== message;
    });
    const seqs = [...(what === "text" && from === 0 && summary !== null ? [0] : []), ...hit.map(({ seq }) => seq)];
    const loss = `${what} ${seqs.join()}`;
    if (seqs.length === 0 || losses.has(loss)) return [];
    losses.add(loss);
    return [omission];
  });
}

export function omissionsFor(entries: ContextEntry[], model: string | null): Omission[] {
  return entries
    .flatMap(({ message }) => (message.role === "assistant" && message.omitted) || [])
    .filter((omission) => omission.model === model);
}

/** The very same message, if none of `omissions` takes anything from it. */
export function without(message: Message, seq: number, omissions: Omission[]): Message {
  return omissions.reduce((rest, each) => (seq >= each.from && seq < each.before ? strip(rest, each) : rest), message);
}

function strip(message: Message, { what, model }: Omission): Message {
  if (message.role === "assistant") {
    // With no source it is sent as another model's would be: with no signatures, and no ids that tie it to them.
    const { source: _source, ...unsigned } = message;
    const isSigned = message.content.some((block) => Object.keys(block).some((key) => key.endsWith("Signature")));
    if (what === "thinking" && wrote(message, model) && isSigned)
      return { ...unsigned, content: message.content.filter(({ type }) => type !== "thinking") };
    if (what !== "text") return message;
    const calls = toolCallsOf(message).map(({ type, id, name }) => ({ type, id, name, arguments: {} }));
    return { ...unsigned, content: [...textContent(REFUSED_TEXT), ...calls] };
  }
  if (what === "text" || (what === "results" && message.role === "toolResult"))
    return textOf(message.content) === REFUSED_TEXT ? message : { ...message, content: textContent(REFUSED_TEXT) };
  if (what !== "images" || !hasImage(message)) return message;
  const content = message.content.flatMap((block) => (block.type === "image" ? textContent(REFUSED_IMAGE) : [block]));
  return { ...message, content };
}
