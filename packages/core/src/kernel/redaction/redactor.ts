import { isDeepStrictEqual } from "node:util";
import { offLoop } from "../off-loop.ts";
import { findAssignments } from "./assignments.ts";
import { isCredentialName } from "./credential-names.ts";
import { createPatternFinder } from "./custom-pattern.ts";
import { findEmbeddedImages, holdsImage, IMAGE_OMITTED, isImageUrl, withoutImage } from "./images.ts";
import { createKnownSecretFinder } from "./known-secrets.ts";
import { findPrivateKeys } from "./private-keys.ts";
import { type Finder, MASK, maskFindings } from "./spans.ts";
import { findTokenShapes } from "./token-shapes.ts";

export interface RedactorOptions {
  secrets: string[];
  patterns: string[];
}

/**
 * No method changes its argument, and each returns that very argument when there is nothing to mask. A megabyte takes
 * some 50 ms, so what may be large goes through `brief` or `redactAnySize`.
 */
export interface Redactor {
  readonly options: RedactorOptions;
  text(text: string): string;
  /** Walks JSON, and also masks every string under a credential's name. */
  value<T>(value: T): T;
  /** As `value`, and also leaves images out, since nothing in one can be masked. */
  view<T>(value: T): T;
  /** As `value`, for a record that keeps only so much. Of a large value it reads the start, and says what it left out. */
  brief<T>(value: T): T;
}

interface Pass {
  keepImages: boolean;
  /** How many more characters may be read. */
  room: number;
}

/** What can be redacted in about 10 ms. */
const QUICK_CHARS = 200_000;
/** A value of any kind takes as long as this many characters. */
const VALUE_CHARS = 20;
/** What is kept of a text that there is no room for. Its end is not, since that may be inside a secret of any length. */
const HEAD_CHARS = 3500;
/** Read on past the cut, since no rule would know half of a secret. */
const PAST_HEAD_CHARS = 32_000;

function leftOut(count: number, what: string): string {
  return `[... ${count} ${what} left out ...]`;
}

/** The `value` of `{name: "DB_PASSWORD", value}`, as lists of headers and of variables are written. */
function isNamedCredential(owner: Record<string, unknown>, key: string): boolean {
  return key === "value" && typeof owner["name"] === "string" && isCredentialName(owner["name"]);
}

function isCredentialFlag(argument: unknown): boolean {
  return typeof argument === "string" && /^--[\w-]+$/.test(argument) && isCredentialName(argument);
}

export function createRedactor(options: RedactorOptions): Redactor {
  const finders: Finder[] = [
    createKnownSecretFinder(options.secrets),
    findTokenShapes,
    findAssignments,
    findPrivateKeys,
    ...options.patterns.map(createPatternFinder),
  ];
  const viewFinders = [...finders, findEmbeddedImages];

  function walkText(text: string, pass: Pass): string {
    const used = pass.keepImages ? finders : viewFinders;
    if (text.length <= Math.max(pass.room, HEAD_CHARS)) {
      pass.room -= text.length;
      return maskFindings(text, used);
    }
    const read = text.slice(0, HEAD_CHARS + PAST_HEAD_CHARS);
    pass.room -= read.length;
    return maskFindings(read, used, HEAD_CHARS).toWellFormed() + leftOut(text.length - HEAD_CHARS, "characters");
  }

  function walk(value: unknown, isSecret: boolean, pass: Pass): unknown {
    pass.room -= VALUE_CHARS;
    if (typeof value === "string") {
      if (isSecret && value !== "") return MASK;
      if (!isImageUrl(value)) return walkText(value, pass);
      return pass.keepImages ? value : IMAGE_OMITTED;
    }
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
    if (Array.isArray(value)) {
      const items: unknown[] = [];
      for (let index = 0; index < value.length; index++) {
        if (pass.room < 0) return [...items, leftOut(value.length - index, "items")];
        items.push(walk(value[index], isSecret || isCredentialFlag(value[index - 1]), pass));
      }
      return items.every((item, index) => Object.is(item, value[index])) ? value : items;
    }
    const owner = value as Record<string, unknown>;
    const isImage = holdsImage(owner);
    if (isImage && !pass.keepImages) return walk(withoutImage(owner), isSecret, pass);
    let changed = false;
    const keys = Object.keys(owner);
    const entries: [string, unknown][] = [];
    for (const key of keys) {
      if (pass.room < 0)
        return { ...Object.fromEntries(entries), "...": leftOut(keys.length - entries.length, "keys") };
      const item = owner[key];
      const hidden = isSecret || isCredentialName(key) || isNamedCredential(owner, key);
      const entry: [string, unknown] =
        isImage && key === "data" ? [key, item] : [walkText(key, pass), walk(item, hidden, pass)];
      changed ||= entry[0] !== key || !Object.is(entry[1], item);
      entries.push(entry);
    }
    return changed ? Object.fromEntries(entries) : value;
  }

  return {
    options,
    text: (text) => maskFindings(text, finders),
    value: <T>(value: T): T => walk(value, false, { keepImages: true, room: Infinity }) as T,
    view: <T>(value: T): T => walk(value, false, { keepImages: false, room: Infinity }) as T,
    brief: <T>(value: T): T => walk(value, false, { keepImages: true, room: QUICK_CHARS }) as T,
  };
}

let latest: Redactor | undefined;

/** For a worker thread, which is sent the options with each job. */
export function redactorFor(options: RedactorOptions): Redactor {
  if (!latest || !isDeepStrictEqual(latest.options, options)) latest = createRedactor(options);
  return latest;
}

/** Null if there is nothing to mask, which saves copying the value back. */
export function redactWith<T>(options: RedactorOptions, method: "value" | "view", value: T): T | null {
  const redacted = redactorFor(options)[method](value);
  return redacted === value ? null : redacted;
}

/** As the redactor's own method, but a large value is read in a worker thread. */
export async function redactAnySize<T>(redactor: Redactor, method: "value" | "view", value: T): Promise<T> {
  if (roomAfter(value, QUICK_CHARS) >= 0) return redactor[method](value);
  return (await offLoop(redactWith<T>, [redactor.options, method, value])) ?? value;
}

/** Stops counting once the room is used up. */
function roomAfter(value: unknown, room: number): number {
  let left = room - VALUE_CHARS;
  if (typeof value === "string") return left - value.length;
  if (typeof value !== "object" || value === null) return left;
  if (Array.isArray(value) && value.length * VALUE_CHARS > left) return -1;
  for (const key of Object.keys(value)) {
    left = roomAfter((value as Record<string, unknown>)[key], left - key.length);
    if (left < 0) break;
  }
  return left;
}
