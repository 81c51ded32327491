// A list of sessions holds keys and patterns. Only what an admin wrote on an API key is a pattern, and it is marked as
// one: a session's own key can hold a `*` that an outsider chose. A pattern is for sessions that have no parent.
import type { Expression } from "kysely";
import { anyOf, type Condition, sql } from "../kernel/sql.ts";
import { matchesWildcard } from "../kernel/wildcard.ts";

/** Every session's key starts with `agent:`, so none starts with this. */
const MARK = "pattern:";

export function markPatterns(written: string[]): string[] {
  return written.map((each) => (each.includes("*") ? MARK + each : each));
}

export function patternsIn(list: string[]): string[] {
  return list.filter((each) => each.startsWith(MARK)).map((each) => each.slice(MARK.length));
}

/** Whether the list holds this key, or all that this marked pattern matches. */
export function listsSession(list: string[], entry: string): boolean {
  if (list.includes(entry)) return true;
  const [text = entry] = patternsIn([entry]);
  return (
    !/^agent:[^:]+:subagent:/.test(text) && patternsIn(list).some((each) => matchesWildcard(each.split("*"), text))
  );
}

/** Where two patterns overlap and neither holds the other, what they share is left out. */
export function sessionsInBoth(a: string[] | null, b: string[] | null): string[] | null {
  if (!a || !b) return a ?? b;
  return [...new Set([...a.filter((each) => listsSession(b, each)), ...b.filter((each) => listsSession(a, each))])];
}

/** Whether one of the list's patterns matches a key. Null if it has none. */
export function matchesPatterns(key: Expression<string | null>, list: string[]): Condition | null {
  const likes = patternsIn(list).map((each) => each.replaceAll(/[\\%_]/g, "\\$&").replaceAll("*", "%"));
  return likes.length > 0 ? sql`${key} LIKE ${anyOf(likes)}` : null;
}
