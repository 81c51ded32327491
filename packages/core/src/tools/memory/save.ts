// What a session saves, by its tool or before a compaction.
import type { MemorySource } from "@muster/protocol";
import { principalName } from "../../access/names.ts";
import { localDate } from "../../kernel/clock.ts";
import type { App } from "../../kernel/context.ts";
import { q, sql } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import type { CallSite } from "../tool.ts";
import { NOTES_FOLDER } from "./owners.ts";
import { timeZoneAt } from "./prompt.ts";

export async function todaysNotes(app: App, site: CallSite): Promise<string> {
  return `${NOTES_FOLDER}/${localDate(new Date(), await timeZoneAt(app, site))}.md`;
}

export async function sourceAt(tx: Tx, { session, rights }: CallSite, how: MemorySource["how"]): Promise<MemorySource> {
  const [asker] = await tx.query(q.selectNoFrom(principalName(sql`${rights.asker}::text`).as("name")));
  const who = { ...(asker?.name && { by: asker.name }), ...(rights.asker && { asker: rights.asker }) };
  return { at: new Date().toISOString(), how, ...who, session: session.key };
}
