// What a person saved to the memory that an agent's owners share. Each entry names its asker.
import type { AgentConfig } from "../kernel/config.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import { dropEntries } from "../tools/memory/change.ts";
import { readEntry } from "../tools/memory/entry.ts";
import { linesOf, listFiles, readText } from "../tools/memory/files.ts";
import { memoryOf, OWNERS } from "../tools/memory/place.ts";

type Agent = Pick<AgentConfig, "id" | "workspace">;

const isSavedBy = (line: string, askers: string[]): boolean => askers.includes(readEntry(line).source?.asker ?? "");

/** Each file that has any, with those lines of it. */
export async function* entriesBy(
  app: App,
  agent: Agent,
  askers: string[],
): AsyncGenerator<{ path: string; lines: string[] }> {
  const memory = memoryOf(app, agent, OWNERS);
  for (const path of (await listFiles(memory)).paths) {
    const lines = linesOf((await readText(memory, path)) ?? "").filter((line) => isSavedBy(line, askers));
    if (lines.length > 0) yield { path, lines };
  }
}

export async function eraseEntriesBy(app: App, agent: Agent, askers: string[]): Promise<void> {
  for await (const { path } of entriesBy(app, agent, askers)) {
    await app.db.transaction(SYSTEM, async (tx) => {
      await dropEntries(tx, memoryOf(app, agent, OWNERS), path, (line) => isSavedBy(line, askers));
      // A vector stands for several lines, and those that remain are embedded again.
      tx.write(q.deleteFrom("memoryVectors").where("holder", "=", OWNERS).where("agentId", "=", agent.id));
    });
  }
}
