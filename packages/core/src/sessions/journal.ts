import { type EventBody, type Message, partMedia, spokenOf, textOf, type ToolResultMessage } from "@muster/protocol";
import type { Expression, RawBuilder } from "kysely";
import type { App } from "../kernel/context.ts";
import { Gone } from "../kernel/failures.ts";
import { addJob } from "../kernel/jobs.ts";
import { type Condition, json, now, q, sql } from "../kernel/sql.ts";
import type { JsonText } from "../kernel/stored.ts";
import { type Given, template } from "../kernel/template.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lastLineOf, titleIn } from "./preview.ts";
import { type SessionRow, sessionRows } from "./records.ts";
import { withPlace } from "./search/entries.ts";
import { isIndexed, QUICK_TERMS_CHARS, searchableText } from "./search/message-text.ts";
import { toTsvector } from "./search/terms.ts";

const INLINE_DETAILS_BYTES = 32_000;
/** The fixed cost of indexing one message, counted as characters of text. */
const MESSAGE_CHARS = 50;

type Details = JsonText<unknown> | null;

/** A locked session, and the events that the transaction has for it. They are stored together, at its commit. */
interface Journal {
  session: SessionRow;
  entries: { seq: number; body: EventBody; at: string; fullDetails: Details; terms: string | null }[];
  /** How much more text may be indexed in this transaction. A job indexes the rest, after the commit. */
  indexRoom: number;
  /** The latest thing said. Its redacted text is worked out at the commit, unless the index has needed it already. */
  said?: { seq: number; text(): string };
}

const lockedIn = new WeakMap<Tx, Map<string, Journal>>();

const locking = (key: string | Expression<string>): typeof sessionRows =>
  sessionRows.where("s.key", "=", key).forNoKeyUpdate();
const LOCK = template(({ key }: Given<{ key: string }>) => locking(key));

/** The lock orders a session's events and its queue. It is taken before any lock on one of the session's tasks. */
export async function lockSession(tx: Tx, key: string): Promise<SessionRow> {
  const session = lockedIn.get(tx)?.get(key)?.session ?? (await tryLockSession(tx, key));
  if (!session) throw new Gone(`Session ${key} is gone`);
  return session;
}

export async function tryLockSession(tx: Tx, key: string, condition?: Condition): Promise<SessionRow | undefined> {
  const [row] = await tx.query(condition ? locking(key).where(condition) : LOCK({ key }));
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
  fullDetails: Details = null,
  terms: string | null = null,
): number {
  const { session, entries } = journalOf(tx, key);
  const seq = ++session.lastSeq;
  const at = new Date().toISOString();
  entries.push({ seq, body, at, fullDetails, terms });
  tx.publish({ topic: "session", key, event: { ...body, seq, at } });
  return seq;
}

export function appendMessage(
  app: App,
  tx: Tx,
  key: string,
  taskId: string | null,
  whole: Message,
  sent?: string,
): number {
  const [message, fullDetails] = whole.role === "toolResult" ? splitDetails(whole) : [whole, null];
  const journal = journalOf(tx, key);
  const text = textToIndexNow(app, tx, journal, message);
  const seq = appendEvent(
    tx,
    key,
    { type: "message", taskId, message, ...(sent && { sent }) },
    fullDetails,
    (text && toTsvector(text)) || null,
  );
  if (!journal.session.incognito && isSaid(message)) journal.said = { seq, text: () => lineOf(app, message, text) };
  return seq;
}

/** Gives the event that was just appended the time at which it happened elsewhere. */
export function backdate(tx: Tx, key: string, at: string): void {
  Object.assign(journalOf(tx, key).entries.at(-1) ?? {}, { at });
}

/** The last message that this transaction has appended to a locked session. */
export function messageJustAppended(tx: Tx, key: string): Message | undefined {
  return journalOf(tx, key)
    .entries.flatMap(({ body }) => (body.type === "message" ? [body.message] : []))
    .at(-1);
}

/** Not a tool's output, a chat command or a report of another session's result. */
function isSaid(message: Message): boolean {
  if (message.role === "toolResult" || message.local) return false;
  return message.role === "assistant" || message.origin?.kind !== "result";
}

/** A reply's files are shown by name, and not as the lines that attached them. */
function lineOf(app: App, message: Message, indexed: string | null): string {
  const text = indexed ?? briefText(app, message);
  if (message.role !== "assistant" || !message.files?.length) return text || whyUnanswered(app, message);
  return partMedia(text).text.trim() || app.redactor.brief(message.files.map(({ name }) => name).join(", "));
}

function briefText({ redactor }: App, { role, content }: Message): string {
  return redactor.brief(role === "assistant" ? spokenOf(textOf(content)) : textOf(content));
}

function whyUnanswered({ redactor }: App, message: Message): string {
  return message.role === "assistant" && message.error ? redactor.brief(message.error) : "";
}

function textToIndexNow(app: App, tx: Tx, journal: Journal, message: Message): string | null {
  const { session } = journal;
  if (session.incognito || session.kind === "replay" || session.copyOf) return null;
  if (journal.indexRoom < 0 || !isIndexed(app.toolNames, message)) return null;
  journal.indexRoom -= textOf(message.content).length + MESSAGE_CHARS;
  if (journal.indexRoom >= 0) return searchableText(app.redactor, message);
  const after = session.lastSeq;
  tx.beforeCommit(() => addJob(tx, "index", { sessionKey: session.key, after, through: session.lastSeq }));
  return null;
}

function journalOf(tx: Tx, key: string): Journal {
  const journal = lockedIn.get(tx)?.get(key);
  if (!journal) throw new Error(`Session ${key} is not locked`);
  return journal;
}

const JSON_OID = 114;

/** A `json[]` in Postgres's binary format. As text, each quote would be escaped again, which is slow for a large message. */
function jsonArray(texts: (string | null)[]): Buffer {
  const ints = (...values: number[]): Buffer => {
    const bytes = Buffer.allocUnsafe(4 * values.length);
    values.forEach((value, index) => bytes.writeInt32BE(value, 4 * index));
    return bytes;
  };
  const items = texts.flatMap((text) =>
    text === null ? [ints(-1)] : [ints(Buffer.byteLength(text)), Buffer.from(text)],
  );
  // One dimension, whether it has nulls, the items' type, their number, and the first index.
  return Buffer.concat([ints(1, Number(texts.includes(null)), JSON_OID, texts.length, 1), ...items]);
}

/** With an array for each column of the events, so that it is one statement however many there are. */
interface Stored extends Pick<SessionRow, "key" | "lastSeq" | "resetSeq"> {
  voices: JsonText<NonNullable<SessionRow["voices"]>> | null;
  title: string | null;
  lastLine: string | null;
  seqs: number[];
  types: string[];
  roles: (string | null)[];
  bodies: Buffer;
  details: Buffer;
  times: string[];
  terms: (string | null)[];
}

const STORE = template((given: Given<Stored>) => {
  const column = <T>(list: Expression<unknown>, type: "int" | "text" | "json" | "timestamptz"): RawBuilder<T> =>
    sql`unnest(${list}::${sql.raw(type)}[])`;
  const rows = q.selectNoFrom([
    column<number>(given.seqs, "int").as("seq"),
    column(given.types, "text").as("type"),
    column(given.roles, "text").as("role"),
    column(given.bodies, "json").as("body"),
    column(given.details, "json").as("fullDetails"),
    column(given.times, "timestamptz").as("at"),
    column<string | null>(given.terms, "text").as("terms"),
  ]);
  const sessionUpdate = q
    .updateTable("sessions")
    .set((row) => ({
      lastSeq: given.lastSeq,
      voices: given.voices,
      lastActiveAt: now,
      title: row.fn.coalesce("title", given.title),
      lastLine: row.fn.coalesce(given.lastLine, "lastLine"),
    }))
    .where("key", "=", given.key)
    .returning(["key", "agentId", "ancestors"]);
  return q
    .with("entry", () => rows)
    .with("events", (db) =>
      db
        .insertInto("sessionEvents")
        .columns(["sessionKey", "seq", "type", "role", "body", "fullDetails", "at"])
        .expression(
          db.selectFrom("entry").select([given.key.as("key"), "seq", "type", "role", "body", "fullDetails", "at"]),
        ),
    )
    .with("s", () => sessionUpdate)
    .insertInto("searchEntries")
    .columns(["sessionKey", "seq", "terms"])
    .expression((eb) =>
      eb
        .selectFrom(["entry", "s"])
        .select((row) => ["s.key", "entry.seq", withPlace(row.ref("entry.terms")).as("terms")])
        .where("entry.terms", "is not", null)
        .where("entry.seq", ">", given.resetSeq),
    );
});

function store(tx: Tx, { session, entries, said }: Journal): void {
  if (entries.length === 0) return;
  const { key, lastSeq, resetSeq, voices } = session;
  tx.write(
    STORE({
      key,
      lastSeq,
      resetSeq,
      voices: json(voices),
      title: titleIn(entries.filter(({ seq }) => seq > resetSeq).map(({ body }) => body)),
      lastLine: said && said.seq > resetSeq ? lastLineOf(said.text()) : null,
      seqs: entries.map(({ seq }) => seq),
      types: entries.map(({ body }) => body.type),
      roles: entries.map(({ body }) => (body.type === "message" ? body.message.role : null)),
      bodies: jsonArray(entries.map(({ body }) => json(body))),
      details: jsonArray(entries.map(({ fullDetails }) => fullDetails)),
      times: entries.map(({ at }) => at),
      terms: entries.map(({ terms }) => terms),
    }),
  );
  tx.publish({ topic: "changed", key: "sessions", sessionKey: key });
}

/** Large details are stored beside the message, so that reading a transcript stays cheap. */
function splitDetails(message: ToolResultMessage): [Message, Details] {
  const full = json(message.details);
  if (full === null || full.length <= INLINE_DETAILS_BYTES) return [message, null];
  const small = Object.entries(message.details as object).filter(([, value]) => JSON.stringify(value)?.length <= 200);
  return [{ ...message, details: Object.fromEntries(small.slice(0, 50)), detailsOmitted: true }, full];
}
