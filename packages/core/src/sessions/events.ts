import type { DurableEvent, EventBody, Page } from "@muster/protocol";
import { everyPage, toPage, withinPageBytes } from "../kernel/paging.ts";
import { sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";

const PAGE = 100;

/** The next page of a session's stored events, raw and oldest first. */
export async function readEvents(reader: Reader, key: string, after: number): Promise<Page<DurableEvent>> {
  const next = sql`
    SELECT seq, at, body FROM session_events WHERE session_key = ${key} AND seq > ${after} ORDER BY seq LIMIT ${PAGE + 1}`;
  const rows = await reader.query<{ seq: number; at: string; body: EventBody }>(withinPageBytes(next, "body"));
  return toPage(
    rows,
    PAGE,
    ({ seq, at, body }) => ({ ...body, seq, at }),
    (row) => row.seq,
  );
}

export function everyEvent(reader: Reader, key: string, after: number): AsyncIterable<DurableEvent[]> {
  return everyPage((cursor) => readEvents(reader, key, Number(cursor ?? after)));
}
