// What a skill says that it needs, from wherever in its front matter its author put that.
import { describeIssues } from "@muster/protocol";
import JSON5 from "json5";
import { z } from "zod";

export interface Needs extends Record<Kind, string[]> {
  /** Its name in `skills.entries`. */
  skillKey?: string | undefined;
  /** The variable that its entry's `apiKey` sets. */
  primaryEnv?: string | undefined;
  always: boolean;
  /** One sentence for each need that Muster cannot check. */
  unchecked: string[];
}

type Kind = "os" | "bins" | "anyBins" | "env" | "config";
type Block = Record<string, unknown>;

const NAMESPACES = ["openclaw", "clawdbot", "moltbot", "clawdis"];
/** Keys are compared in lower case, without `-` and `_`. These count inside a block of requirements. */
const KINDS: [RegExp, Kind][] = [
  [/^(?:os|platforms?)$/, "os"],
  [/^(?:bins?|binary|binaries|commands?|cli|executables?|programs?)$/, "bins"],
  [/^any(?:bins?|binaries)$/, "anyBins"],
  [/^(?:envs?|env(?:ironment)?var(?:iable)?s?|environment)$/, "env"],
  [/^config$/, "config"],
];
const BLOCK = /^(?:requires?|requirements|prerequisites|dependencies)$/;
/** As in `required_commands` and `requires-env`. */
const PREFIX = /^require[ds](?=.)/;
const OS = /^(?:linux|darwin|mac(?:os)?|osx|win32|windows)$/i;

export const plainKey = (key: string): string => key.toLowerCase().replaceAll(/[-_]/g, "");

/** Whether a key of the front matter may say what the skill needs. */
export function mayHoldNeeds(key: string): boolean {
  const plain = plainKey(key);
  const others = ["metadata", "os", "platform", "platforms", "compatibility", "primaryenv", ...NAMESPACES];
  return others.includes(plain) || BLOCK.test(plain) || PREFIX.test(plain);
}

const isBlock = (value: unknown): value is Block => z.core.util.isPlainObject(value);
const isTrue = (value: unknown): boolean => /^true$/i.test(String(value));

/** A block may be JSON inside a string. */
function unwrap(value: unknown): unknown {
  if (value instanceof Error) throw value;
  return typeof value === "string" && value.trimStart().startsWith("{") ? JSON5.parse(value) : value;
}

const entry = z.union([
  z.string().transform((name) => [name]),
  z
    .object({ name: z.string(), optional: z.unknown().optional(), required: z.unknown().optional() })
    .transform(({ name, optional, required = true }) => (isTrue(optional) || !isTrue(required) ? [] : [name])),
]);

/** A list, words, or a map from each name to what it is for. */
const names = z.preprocess((value) => {
  if (typeof value === "string") return value.split(/[\s,]+/).filter(Boolean);
  if (!isBlock(value)) return value ?? [];
  if ("name" in value) return [value];
  if ("required" in value || "optional" in value) return value.required ?? [];
  return Object.entries(value).map(([name, about]) => (isBlock(about) ? { ...about, name } : name));
}, z.array(entry).max(64));

function report(needs: Needs, key: string, value: unknown): void {
  const text = (typeof value === "string" ? value : JSON.stringify(value)).replaceAll(/\s+/g, " ").trim();
  if (!/^(?:|null|\[\]|\{\})$/.test(text))
    needs.unchecked.push(`Not checked, ${key}: ${text.slice(0, 300)}`.toWellFormed());
}

/** `strict` is for OpenClaw's own block. Elsewhere a word may mean something else, so what does not fit is only reported. */
function take(needs: Needs, key: string, plain: string, value: unknown, strict: boolean): void {
  const kind = KINDS.find(([pattern]) => pattern.test(plain))?.[1];
  if (!kind || (kind === "config" && !strict)) return report(needs, key, value);
  const { data, error } = names.safeParse(value);
  if (error && strict) throw new Error(`${key}: ${describeIssues(error)}`);
  const shape = kind === "os" ? OS : kind === "env" ? /^[A-Z_][A-Z\d_]*$/ : /^[\w.+-]+$/;
  if (data && (strict || data.flat().every((name) => shape.test(name)))) needs[kind].push(...data.flat());
  else report(needs, key, value);
}

function readBlock(needs: Needs, block: unknown, strict: boolean): void {
  for (const [key, written] of Object.entries(isBlock(block) ? block : {})) {
    const plain = plainKey(key);
    if (BLOCK.test(plain)) {
      const value = unwrap(written);
      if (!isBlock(value)) report(needs, key, value);
      for (const [inner, item] of Object.entries(isBlock(value) ? value : {}))
        take(needs, `${key}.${inner}`, plainKey(inner), item, strict && plain === "requires");
    } else if (PREFIX.test(plain)) take(needs, key, plain.replace(PREFIX, ""), unwrap(written), false);
    else if (/^(?:os|platforms?)$/.test(plain)) take(needs, key, plain, written, strict && plain === "os");
    else if (strict && /^(?:bins|anybins|env|envvars)$/.test(plain)) take(needs, key, plain, written, false);
    else if (plain === "compatibility") report(needs, key, written);
    else if (plain === "always") needs.always ||= isTrue(written);
    else if (plain === "skillkey" && typeof written === "string") needs.skillKey ??= written;
    else if (plain === "primaryenv" && typeof written === "string") needs.primaryEnv ??= written;
  }
}

/** Throws if they cannot be read. `front` holds the keys for which `mayHoldNeeds` is true. */
export function needsOf(front: Block): Needs {
  const needs: Needs = { os: [], bins: [], anyBins: [], env: [], config: [], always: false, unchecked: [] };
  const metadata = unwrap(front.metadata);
  const blocks = Object.entries(isBlock(metadata) ? metadata : {});
  const [own] = NAMESPACES.flatMap((space) =>
    [...blocks, ...Object.entries(front)].filter(([key]) => key.toLowerCase() === space),
  );
  // What a skill says to OpenClaw goes before what it says to other programs.
  if (own) {
    const block = unwrap(own[1]);
    if (block && !isBlock(block)) throw new Error(`${own[0]}: expected keys such as requires`);
    readBlock(needs, block, true);
  } else for (const [key, block] of blocks) if (!mayHoldNeeds(key)) readBlock(needs, block, false);
  readBlock(needs, metadata, false);
  readBlock(needs, front, false);
  for (const kind of ["os", "bins", "anyBins", "env", "unchecked"] as const) needs[kind] = [...new Set(needs[kind])];
  return needs;
}

/** For a person who is about to install the skill. */
export function describeNeeds({ os, bins, anyBins, env, config, unchecked }: Needs): string[] {
  const lists = {
    "runs only on": os,
    "needs the programs": bins,
    "needs one of": anyBins,
    "needs the variables": env,
    "needs the settings": config,
  };
  const stated = Object.entries(lists).filter(([, list]) => list.length > 0);
  return [...stated.map(([words, list]) => `It ${words} ${list.join(", ")}`), ...unchecked];
}
