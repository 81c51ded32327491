// Saving, correcting and forgetting. A file cannot join a transaction, but the transaction's lock keeps two gateways
// from changing one memory at once. Each change can be made again without harm, as a transaction may be.
import { hash } from "node:crypto";
import { type MemorySource, MusterError } from "@muster/protocol";
import { q, sql } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { bulletOf, isHeading, oneLine, readEntry, withoutBullet, writeEntry } from "./entry.ts";
import { changeLines, linesOf, readText, spell } from "./files.ts";
import type { Memory } from "./place.ts";
import { loadCorpus } from "./search/load.ts";

const MEMORY_LOCK = 0x6d656d6f;
const NAMED_MATCHES = 5;

export interface Located {
  path: string;
  revision: string;
}

export function revisionOfLine(line: string): string {
  return hash("sha256", line).slice(0, 24);
}

const gistOf = (line: string): string => oneLine(withoutBullet(readEntry(line).text)).toLowerCase();

async function lock(tx: Tx, { workspace }: Memory): Promise<void> {
  await tx.query(q.selectNoFrom(sql`pg_advisory_xact_lock(${MEMORY_LOCK}, hashtext(${workspace}))`.as("locked")));
  tx.publish({ topic: "changed", key: "memory" });
}

/**
 * Returns the file's path. What is said again goes to the end, since a line in between may have said otherwise. A
 * compaction only repeats the past, so it adds just what the file lacks.
 */
export async function addEntries(
  tx: Tx,
  memory: Memory,
  file: string,
  texts: string[],
  source: MemorySource,
): Promise<string> {
  await lock(tx, memory);
  const path = await spell(memory, file);
  await changeLines(memory, path, (lines) => {
    const fresh = new Map(texts.map((text) => [gistOf(text), writeEntry(`- ${withoutBullet(text)}`, source)]));
    // Only the end, so that a long file is not slow to add to.
    const [start, end] = [lines.slice(0, -1000), lines.slice(-1000)];
    if (source.how === "compaction") {
      for (const line of end) fresh.delete(gistOf(line));
      return [...lines, ...fresh.values()];
    }
    // A line that was written by hand stays under its heading.
    const kept = end.filter((line) => !fresh.has(gistOf(line)) || !readEntry(line).source);
    fresh.delete(gistOf(kept.at(-1) ?? ""));
    return [...start, ...kept, ...fresh.values()];
  });
  return path;
}

/** With null it is deleted. Copies of the line in its file go the same way. */
export async function replaceEntry(
  tx: Tx,
  memory: Memory,
  { path, revision }: Located,
  by: { text: string; source: MemorySource } | null,
): Promise<void> {
  await lock(tx, memory);
  // What is forgotten must not live on in the record of earlier prompts.
  tx.write(q.deleteFrom("promptParts").where("holder", "=", memory.holder).where("agentId", "=", memory.agentId));
  await changeLines(memory, await spell(memory, path), (lines) => {
    const old = lines.find((line) => revisionOfLine(line) === revision);
    if (old === undefined)
      throw new MusterError("conflict", "This entry has been changed or deleted since it was read. Load it again.");
    if (!by) return lines.filter((line) => line !== old);
    const indent = /^\s*/.exec(old)?.[0];
    return lines.map((line) => (line === old ? indent + writeEntry(bulletOf(old) + by.text, by.source) : line));
  });
}

export async function dropEntries(
  tx: Tx,
  memory: Memory,
  path: string,
  goes: (line: string) => boolean,
): Promise<void> {
  await lock(tx, memory);
  await changeLines(memory, path, (lines) => lines.filter((line) => !goes(line)));
}

/**
 * The one entry that is, or else holds, these words, wherever it is written. Several that differ are refused, so that a
 * short word cannot empty a memory.
 */
export async function findEntry(memory: Memory, words: string): Promise<Located[]> {
  const wanted = gistOf(words);
  const found: (Located & { gist: string })[] = [];
  const { corpus } = await loadCorpus(memory);
  const pattern = new RegExp(RegExp.escape(wanted).replaceAll(String.raw`\x20`, String.raw`\s+`), "i");
  for (const path of wanted ? corpus.pathsWith(pattern) : []) {
    for (const line of linesOf((await readText(memory, path)) ?? "")) {
      if (pattern.test(line) && !isHeading(line) && gistOf(line).includes(wanted))
        found.push({ path, revision: revisionOfLine(line), gist: gistOf(line) });
    }
  }
  const exact = found.filter(({ gist }) => gist === wanted);
  const matches = exact.length > 0 ? exact : found;
  const gists = [...new Set(matches.map(({ gist }) => gist))];
  if (gists.length === 1) return [...new Map(matches.map((each) => [each.path + each.revision, each])).values()];
  const some = gists.slice(0, NAMED_MATCHES).map((gist) => `\n- ${gist.slice(0, 200)}`);
  throw new MusterError(
    "tool_error",
    gists.length === 0
      ? "Nothing was forgotten: no entry has these words. Find it with memory_search, and quote it."
      : `Nothing was forgotten: ${gists.length} entries have these words. Quote one at a time:${some.join("")}`,
  );
}
