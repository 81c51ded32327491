// The save before a compaction. The model that writes the summary lists the facts too, so it costs no call of its own.
import { writeAudit } from "../audit/record.ts";
import { isDatabaseAway, toPublicError } from "../kernel/failures.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { addEntries } from "../tools/memory/change.ts";
import { bulletOf } from "../tools/memory/entry.ts";
import { memoryAt } from "../tools/memory/place.ts";
import { sourceAt, todaysNotes } from "../tools/memory/save.ts";
import { actorAt } from "../tools/call-site.ts";
import { admitCall } from "../tools/call.ts";
import type { CallSite } from "../tools/tool.ts";
import type { ActiveRun } from "./active-run.ts";

const MAX_FACTS = 20;
const MAX_FACT_CHARS = 2000;
const FACTS = /<remember>(.*?)(?:<\/remember>|$)/is;

export const ASK_FOR_FACTS =
  " Then, between <remember> and </remember>, list what the user said that is worth knowing in other conversations and " +
  'has not been saved or withdrawn: one fact on each line, after "- ", with names and whole dates. Leave it out if there is none.';

/** Only where the model could have called `memory_save` with nobody asked. */
export function savesBeforeCompaction(site: CallSite): boolean {
  try {
    return site.agent.memory.flush && !admitCall(site, { name: "memory_save", arguments: { text: "-" } }).approval;
  } catch {
    return false;
  }
}

export function splitFacts(answer: string): { summary: string; facts: string[] } {
  const lines = FACTS.exec(answer)?.[1]?.split("\n") ?? [];
  const facts = lines.filter((line) => bulletOf(line) && line.length <= MAX_FACT_CHARS);
  return { summary: answer.replace(FACTS, "").trim() || answer, facts: facts.slice(0, MAX_FACTS) };
}

/** Into the day's notes, which join no prompt. A failure is told, and does not stop the compaction. */
export async function saveFacts(run: ActiveRun, site: CallSite, facts: string[]): Promise<void> {
  const { app, task } = run;
  const memory = memoryAt(app, site);
  if (!memory || facts.length === 0) return;
  try {
    const file = await todaysNotes(app, site);
    await run.commit(async (tx) => {
      await addEntries(tx, memory, file, app.secrets.value(facts), await sourceAt(tx, site, "compaction"));
      const entry = { action: "memory.add", target: file, session: site.session, taskId: task.id } as const;
      writeAudit({ app, actor: actorAt(site, task) }, tx, entry);
    });
  } catch (error) {
    if (error === LEASE_LOST || isDatabaseAway(error) || run.signal.aborted) throw error;
    await run.notify(`Nothing was saved to memory before the compaction. ${toPublicError(app, error).message}`);
  }
}
