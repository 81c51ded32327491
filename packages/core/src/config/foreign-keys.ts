// Keys that Muster does not act on: those of OpenClaw's that it knows, and unknown ones.
import { distance } from "fastest-levenshtein";
import { z } from "zod";
import type { Path, Warn } from "./config-error.ts";

/** Marks keys of OpenClaw's that Muster knows and does not act on. */
export const foreignKeys = z.registry<{ message: string; refused: boolean; partly?: true }>();

export const NOT_SUPPORTED = "Muster does not have this setting; it is ignored";
export const NO_CHANNEL = "Muster does not have this channel; it is ignored";

function mark<K extends string>(keys: K[], message: string, refused: boolean): Record<K, z.ZodOptional> {
  const schema = (refused ? z.never() : z.unknown()).optional().describe(message);
  foreignKeys.add(schema, { message, refused });
  return Object.fromEntries(keys.map((key) => [key, schema])) as Record<K, typeof schema>;
}

/** Keys that are safe to leave out. Each gets a warning. */
export function ignored<K extends string>(keys: K[], message: string = NOT_SUPPORTED): Record<K, z.ZodOptional> {
  return mark(keys, message, false);
}

/** Restrictions that Muster cannot enforce. Each is an error, since running without it would grant more than was meant. */
export function refused<K extends string>(keys: K[], remedy: string): Record<K, z.ZodOptional> {
  return mark(keys, `Muster cannot enforce this restriction; ${remedy}`, true);
}

/** A block of which Muster acts only on `shape`, and expands no variable. The rest is left out, with one warning. */
export function partly<Shape extends z.ZodRawShape>(
  shape: Shape,
  message: string,
  meaning: string = message,
): z.ZodOptional<z.ZodObject<Shape>> {
  const schema = z.object(shape).optional().describe(meaning);
  foreignKeys.add(schema, { message, refused: false, partly: true });
  return schema;
}

/** Keys that restrict something. One that is out of place restricts nothing. */
const RESTRICTIONS = [
  "tools",
  "sandbox",
  "allow",
  "deny",
  "denyCommands",
  "profile",
  "exec",
  "ask",
  "visibility",
  "workspaceAccess",
  "subagents",
  "allowAgents",
  "limits",
  "budget",
  "redactPatterns",
];
/** Keys under which a restriction may stand, or that say where data goes. */
const HOLDERS = [
  "bindings",
  "agent",
  "agents",
  "defaults",
  "list",
  "entries",
  "gateway",
  "logging",
  "workspace",
  "baseUrl",
];

/** Among a channel's settings, a key like this says who is let in. */
const ADMISSION =
  /allow|deny|denied|policy|mention|^(?:block|ban|white|black)(?:n?ed|list)|senders|users$|^(?:groups?|guilds?|channels?|dm)$/i;

const simplify = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");
const letters = (name: string): string => name.split("").sort().join("");

/** The name that `written` most likely is a slip for: another case, a letter or two off, or letters swapped. */
export function nearestName(written: string, names: readonly string[]): string | undefined {
  const typed = simplify(written);
  return names
    .filter((name) => Math.abs(simplify(name).length - typed.length) <= 2)
    .map((name) => ({ name, edits: distance(typed, simplify(name)) }))
    .filter(({ name, edits }) => edits <= (name.length > 5 || letters(typed) === letters(simplify(name)) ? 2 : 1))
    .sort((a, b) => a.edits - b.edits)[0]?.name;
}

function holdsRestriction(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).some(([key, item]) => /^(?:tools|sandbox|deny)$/i.test(key) || holdsRestriction(item));
}

function admits(path: Path, key: string): boolean {
  return path[0] === "channels" && (ADMISSION.test(key) || key === "enabled" || key === "accounts");
}

/** Warns of a key that can be left out. If that could weaken a guard, returns why it is refused. `path` ends in the key. */
export function reviewUnknownKey(
  path: Path,
  value: unknown,
  block: { keys: string[]; strict: boolean },
  warn: Warn,
): string | null {
  const key = String(path.at(-1));
  if (key === "$include") return "Muster reads one file; put the included settings here";
  const meant = nearestName(key, block.keys);
  if (meant) {
    const message = `unknown key; did you mean "${meant}"?`;
    const guards =
      admits(path, meant) || RESTRICTIONS.includes(meant) || HOLDERS.includes(meant) || holdsRestriction(value);
    if (block.strict || guards || simplify(key) === simplify(meant)) return message;
    warn(path, message);
    return null;
  }
  if (block.strict) return `unknown key; the keys here are ${block.keys.join(", ")}`;
  // A channel that Muster lacks lets nobody in, whatever its block restricts.
  const isChannel = path.length === 2 && path[0] === "channels";
  const flattened = key.includes(".") && key.split(".").some((part) => nearestName(part, RESTRICTIONS));
  if (flattened || admits(path, key) || nearestName(key, RESTRICTIONS) || (!isChannel && holdsRestriction(value)))
    return "unknown key that looks like a restriction, and would have no effect here";
  warn(path, isChannel ? NO_CHANNEL : NOT_SUPPORTED);
  return null;
}
