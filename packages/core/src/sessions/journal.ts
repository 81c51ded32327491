import { type EventBody, type Message, textOf, type ToolResultMessage } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { json, sql, type Sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { SESSION_ROW, type SessionRow } from "./records.ts";
import { QUICK_TERMS_CHARS, termsOf } from "./search/index-message.ts";
import { PLACE_TERMS } from "./search/places.ts";

const INLINE_DETAILS_BYTES = 32_000;
/** To index a message of any length takes as long as this many characters. */
const MESSAGE_CHARS = 50;

/** A locked session, and the events that the transaction has for it. They are stored together, at its commit. */
interface Journal {
  session: SessionRow;
  entries: { seq: number; body: EventBody; at: string; fullDetails: string | null; terms: string | null }[];
  /** How much more text may be indexed in this transaction. A job indexes the rest, after the commit. */
  indexRoom: number;
}

const lockedIn = new WeakMap<Tx, Map<string, Journal>>();

/** The lock orders a session's events and its queue. It is taken before any lock on one of the session's tasks. */
export async function lockSession(tx: Tx, key: string): Promise<SessionRow> {
  const session = lockedIn.get(tx)?.get(key)?.session ?? (await tryLockSession(tx, key, sql`true`));
  if (!session) throw new Error(`Session ${key} is gone`);
  return session;
}

export async function tryLockSession(tx: Tx, key: string, condition: Sql): Promise<SessionRow | undefined> {
  const [row] = await tx.query<SessionRow>(
    sql`SELECT ${SESSION_ROW} FROM sessions s WHERE s.key = ${key} AND ${condition} FOR NO KEY UPDATE`,
  );
  if (!row) return undefined;
  const locked = lockedIn.get(tx) ?? new Map<string, Journal>();
  const earlier = locked.get(key);
  if (earlier) return earlier.session;
  const journal = { session: row, entries: [], indexRoom: QUICK_TERMS_CHARS };
  lockedIn.set(tx, locked.set(key, journal));
  tx.beforeCommit(() => store(tx, journal));
  return row;
}

export function lockedSession(tx: Tx, key: string): SessionRow {
  return journalOf(tx, key).session;
}

/** Stores the event with the change that it tells of, and returns its number. */
export function appendEvent(
  tx: Tx,
  key: string,
  body: EventBody,
  fullDetails: string | null = null,
  terms: string | null = null,
): number {
  const { session, entries } = journalOf(tx, key);
  const seq = ++session.lastSeq;
  const at = new Date().toISOString();
  entries.push({ seq, body, at, fullDetails, terms });
  tx.publish({ topic: "session", key, event: { ...body, seq, at } });
  return seq;
}

export function appendMessage(app: App, tx: Tx, key: string, taskId: string | null, whole: Message): number {
  const [message, fullDetails] = whole.role === "toolResult" ? splitDetails(whole) : [whole, null];
  const terms = termsNow(app, tx, journalOf(tx, key), message);
  return appendEvent(tx, key, { type: "message", taskId, message }, fullDetails, terms);
}

function termsNow(app: App, tx: Tx, journal: Journal, message: Message): string | null {
  const { session } = journal;
  if (session.incognito || journal.indexRoom < 0) return null;
  journal.indexRoom -= textOf(message.content).length + MESSAGE_CHARS;
  if (journal.indexRoom >= 0) return termsOf(app.redactor, message);
  const after = session.lastSeq;
  tx.beforeCommit(() => addJob(tx, "index", { sessionKey: session.key, after, through: session.lastSeq }));
  return null;
}

function journalOf(tx: Tx, key: string): Journal {
  const journal = lockedIn.get(tx)?.get(key);
  if (!journal) throw new Error(`Session ${key} is not locked`);
  return journal;
}

function store(tx: Tx, { session, entries }: Journal): void {
  if (entries.length === 0) return;
  const { key, lastSeq, resetSeq } = session;
  const column = <T>(pick: (entry: Journal["entries"][number]) => T): T[] => entries.map(pick);
  tx.write(sql`
    WITH entry AS (
      SELECT * FROM unnest(${column(({ seq }) => seq)}::int[], ${column(({ body }) => body.type)}::text[],
        ${column(({ body }) => (body.type === "message" ? body.message.role : null))}::text[],
        ${column(({ body }) => json(body))}::json[], ${column(({ fullDetails }) => fullDetails)}::json[],
        ${column(({ at }) => at)}::timestamptz[], ${column(({ terms }) => terms)}::text[])
        AS entry (seq, type, role, body, full_details, at, terms)
    ), events AS (
      INSERT INTO session_events (session_key, seq, type, role, body, full_details, at)
      SELECT ${key}, seq, type, role, body, full_details, at FROM entry
    ), s AS (
      UPDATE sessions SET last_seq = ${lastSeq}, last_active_at = now() WHERE key = ${key} RETURNING key, agent_id, ancestors
    )
    INSERT INTO search_entries (session_key, seq, terms)
    SELECT s.key, seq, terms::tsvector || ${PLACE_TERMS} FROM entry, s WHERE terms IS NOT NULL AND seq > ${resetSeq}`);
  tx.publish({ topic: "changed", key: "sessions", sessionKey: key });
}

/** Large details are stored beside the message, so that reading a transcript stays cheap. */
function splitDetails(message: ToolResultMessage): [Message, string | null] {
  const full = json(message.details);
  if (full === null || full.length <= INLINE_DETAILS_BYTES) return [message, null];
  const small = Object.entries(message.details as object).filter(([, value]) => JSON.stringify(value)?.length <= 200);
  return [{ ...message, details: Object.fromEntries(small.slice(0, 50)), detailsOmitted: true }, full];
}
