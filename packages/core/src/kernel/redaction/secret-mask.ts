// Masks the secrets that Muster itself was given. Unlike redaction, this changes what is stored and what a model reads.
import { createHmac } from "node:crypto";
import { createFormFinder, formsOf } from "./known-secrets.ts";

/** A mask names what it covers by a keyed digest, so it is the same on every gateway and after a restart. */
export const SECRET_MASKS = /\[\0*s\0*e\0*c\0*r\0*e\0*t\0*:(?:\0*[\da-f]){8}\0*\]/g;

/** ASCII as a UTF-16 file holds it, in either byte order, between its first and last letter. */
function widen(text: string): string {
  return text.split("").join("\0");
}

/** Bytes that end in this much of a secret are taken to have been cut inside it. */
const CUT_SECRET = 12;
/** This little of a secret's start gives nothing away, and ordinary output often ends with it. */
const HARMLESS_START = 3;

/** Masks bytes that come in chunks, by holding back an end that may be the start of a secret. */
export interface MaskStream {
  push(chunk: Buffer): Buffer;
  /** For a pause in the stream: what is held back, if it is harmless. The rest of a secret is still masked. */
  pause(): Buffer;
  end(): Buffer;
}

export interface SecretMask {
  text(text: string): string;
  /** Walks JSON, and returns its very argument if there is nothing to mask. */
  value<T>(value: T): T;
  bytes(data: Buffer): Buffer;
  /** `covered` learns what each mask stands for, with a character for each byte. */
  stream(covered?: Map<string, string>): MaskStream;
}

export function createSecretMask(secrets: string[], key: string): SecretMask {
  // Bytes are searched as Latin-1, so that whatever is not valid UTF-8 passes unchanged.
  const narrow = formsOf(secrets).flatMap((form) => [form, Buffer.from(form).toString("latin1")]);
  const wide = narrow.filter((form) => /^[ -~]+$/.test(form)).map(widen);
  const forms = [...new Set([...narrow, ...wide])];
  const find = createFormFinder(forms);
  const byFirst = Map.groupBy(forms, (form) => form[0]);
  const longest = forms.reduce((most, form) => Math.max(most, form.length), 0);
  const masks = new Map<string, string>();

  function maskOf(part: string): string {
    const known = masks.get(part);
    if (known) return known;
    const mask = `[secret:${createHmac("sha256", key).update(`mask ${part}`).digest("hex").slice(0, 8)}]`;
    // A copy, since a slice would keep its whole text in memory.
    masks.set(structuredClone(part), mask);
    return mask;
  }

  /** UTF-16 gets a mask in UTF-16, which starts and ends on the same half of a character as what it covers. */
  function maskPart(part: string, covered?: Map<string, string>): string {
    const [before, after] = [part.startsWith("\0") ? "\0" : "", part.length > 1 && part.endsWith("\0") ? "\0" : ""];
    const core = part.slice(before.length, part.length - after.length);
    const mask = part.includes("\0") ? widen(maskOf(core.replaceAll("\0", ""))) : maskOf(core);
    covered?.set(mask, core);
    return before + mask + after;
  }

  /** Where the end of the text begins to be the start of a secret. */
  function openFrom(text: string): number {
    for (let at = Math.max(0, text.length - longest + 1); at < text.length; at++) {
      const rest = text.slice(at);
      if (byFirst.get(text[at])?.some((form) => form.length > rest.length && form.startsWith(rest))) return at;
    }
    return text.length;
  }

  function spansOf(text: string): [number, number][] {
    const spans: [number, number][] = [];
    find(text, (start, end) => spans.push([start, end]));
    return spans;
  }

  /** The text from `from` to `to`, and on to the end of any secret that starts before `to`. */
  function cover(
    text: string,
    spans: [number, number][],
    [from, to]: [number, number],
    covered?: Map<string, string>,
  ): { masked: string; reached: number } {
    let masked = "";
    let at = from;
    for (const [start, end] of spans.sort((a, b) => a[0] - b[0] || b[1] - a[1])) {
      if (start >= to || end <= at) continue;
      const part = text.slice(Math.max(at, start), end);
      masked += text.slice(at, start) + maskPart(part, covered);
      at = end;
    }
    return { masked: masked + text.slice(at, to), reached: Math.max(at, to) };
  }

  function coverLast(text: string, from: number, covered?: Map<string, string>): Buffer {
    const [spans, open] = [spansOf(text), openFrom(text)];
    if (text.length - open >= CUT_SECRET) spans.push([open, text.length]);
    return Buffer.from(cover(text, spans, [from, text.length], covered).masked, "latin1");
  }

  function stream(covered?: Map<string, string>): MaskStream {
    let held = "";
    /** How much of `held` has been passed on already, as it is or under a mask. */
    let passed = 0;
    return {
      push(chunk) {
        const text = held + chunk.toString("latin1");
        const [spans, open] = [spansOf(text), openFrom(text)];
        if (!held && spans.length === 0 && open === text.length) return chunk;
        const { masked, reached } = cover(text, spans, [passed, open], covered);
        [held, passed] = [text.slice(open), reached - open];
        return Buffer.from(masked, "latin1");
      },
      pause() {
        const harmless = held.length <= HARMLESS_START ? held.slice(passed) : "";
        passed += harmless.length;
        return Buffer.from(harmless, "latin1");
      },
      end: () => coverLast(held, passed, covered),
    };
  }

  const text = (content: string): string => cover(content, spansOf(content), [0, content.length]).masked;

  function walk(value: unknown): unknown {
    if (typeof value === "string") return text(value);
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
    if (Array.isArray(value)) {
      const items = value.map(walk);
      return items.every((item, index) => Object.is(item, value[index])) ? value : items;
    }
    // Nothing in an image can be masked, and a match in its base64 would only break it.
    if ("type" in value && value.type === "image" && "mimeType" in value) return value;
    let changed = false;
    const entries = Object.entries(value).map(([name, item]) => {
      const entry = [text(name), walk(item)];
      changed ||= entry[0] !== name || !Object.is(entry[1], item);
      return entry;
    });
    return changed ? Object.fromEntries(entries) : value;
  }

  return {
    text,
    value: <T>(value: T): T => walk(value) as T,
    bytes: (data) => coverLast(data.toString("latin1"), 0),
    stream,
  };
}
