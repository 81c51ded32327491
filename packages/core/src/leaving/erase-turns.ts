// Takes one person's part out of a session in which others have a part too.
import { type EventBody, type Message, textContent } from "@muster/protocol";
import { aliased, anyOf, type Condition, json, q, sql } from "../kernel/sql.ts";
import type { JsonText } from "../kernel/stored.ts";
import type { Tx } from "../kernel/transaction.ts";
import { COMPACTIONS } from "../sessions/history.ts";
import type { SessionRow } from "../sessions/records.ts";
import { eraseOutcome } from "../tasks/ledger.ts";
import { orderRemoval } from "./folder-removals.ts";
import { askedBy, type Subject, theirDirectChats, withTasks } from "./subject.ts";
import { deleteTaskRows } from "./tables.ts";

const t = aliased<"tasks", "t">();
const e = aliased<"sessionEvents", "e">();

const gap = (message: Message): JsonText<EventBody> => json<EventBody>({ type: "message", taskId: null, message });
/** Readers see where a turn was. No model does. */
const NO_TURN = gap({
  role: "user",
  content: textContent("[A message and its replies were erased here.]"),
  local: true,
});
/** A model sees this one, so that the message before it is not left looking unanswered. */
const NO_REPLY = gap({ role: "assistant", content: textContent("[A reply was erased here.]"), stopReason: "stop" });

/** From the start of the text, since Postgres's JSON operators refuse a value that holds NUL anywhere. */
const EVENT_TASK = sql<string | null>`substring(left(${e.ref("e.body")}::text, 200)
  FROM '^[{]"type":"[a-z_]+","taskId":"([^"]+)"')`;

/**
 * Of `tasks as t`: the person's words went into it, or its result is a copy of theirs. That is so of a run that they
 * steered or were steered in, one that they gave a reason or an answer, and one that waited for their reply in a chat.
 */
export function heardFrom(subject: Subject): Condition {
  const theirs = q.selectFrom("tasks as t").where(askedBy(subject));
  const by = anyOf(subject.principals);
  const steered = theirs.select("t.steersTaskId as id").where("t.steersTaskId", "is not", null);
  const ids = q
    .selectFrom("approvals")
    .select("taskId")
    .where("decidedById", "=", by)
    .where("reason", "is not", null)
    .union(q.selectFrom("questions").select("taskId").where("answeredById", "=", by))
    .union(
      q
        .selectFrom("outbox")
        .select(({ ref }) => ref("taskId").$notNull().as("taskId"))
        .where("conversationId", "in", theirDirectChats(subject))
        .where("isReply", "=", false)
        .where("taskId", "in", q.selectFrom("inboundMessages").select("taskId")),
    );
  return t.or([t("t.id", "in", ids), t("t.id", "in", steered), t("t.steersTaskId", "in", theirs.select("t.id"))]);
}

export function isMadeForItsFirstTask({ kind }: Pick<SessionRow, "kind">): boolean {
  return ["direct", "subagent", "automation"].includes(kind);
}

export interface Turns {
  /** The person's own tasks, which go whole. */
  own: string[];
  /** Other askers' tasks that heard from them. Each keeps its asker's message and its status, and loses the rest. */
  heard: string[];
  /** The numbers of their events that an import brought. */
  imported: Set<number>;
}

/** Stands for the task that imported events lack. */
const IMPORTED = "imported";

/** The session is locked, none of these tasks is open, and no run holds the session's context in memory. */
export async function eraseTurns(tx: Tx, subject: Subject, session: SessionRow, turns: Turns): Promise<void> {
  const { key, folderId } = session;
  const all = q
    .selectFrom("tasks")
    .select("id")
    .where("id", "=", anyOf([...turns.own, ...turns.heard]));
  const own = q.selectFrom("tasks").select("id").where("id", "=", anyOf(turns.own));
  const erased = await eraseEvents(tx, session, turns);
  const meanwhile = all
    .whereRef("tasks.createdAt", "<=", aliased<"artifacts", "x">().ref("x.createdAt"))
    .whereRef("tasks.finishedAt", ">=", aliased<"artifacts", "x">().ref("x.createdAt"));
  tx.write(q.deleteFrom("artifacts as x").where("x.sessionKey", "=", key).where(t.exists(meanwhile)));
  // A direct call leaves no event, so the audit trail says whether it drew.
  const drawings = q.selectFrom("auditEntries").select("id").where("taskId", "in", all).where("target", "^@", "canvas");
  tx.write(
    q
      .deleteFrom("canvases")
      .where("sessionKey", "=", key)
      .where((row) => row("afterSeq", "=", anyOf(erased)).or(row.exists(drawings))),
  );
  tx.write(q.updateTable("auditEntries").set({ arguments: null, reason: null }).where("taskId", "in", all));
  // Nothing says who wrote which file in a folder that a session shares.
  if (turns.own.length > 0) orderRemoval(tx, [key], own, subject.id);
  if (folderId && turns.own.includes(folderId))
    tx.write(q.updateTable("sessions").set({ folderId: null }).where("folderId", "=", folderId));
  if (isMadeForItsFirstTask(session)) {
    // That task gave it its label: a sub-agent's, an automation's name, or a chat sender's.
    const first = q.selectFrom("tasks").select("id").where("sessionKey", "=", key).orderBy("position").limit(1);
    const unlabel = q.updateTable("sessions").set({ label: null }).where("key", "=", key);
    tx.write(unlabel.where(first, "=", anyOf(turns.own)));
  }
  deleteTaskRows(tx, own);
  for (const table of [
    "approvals",
    "questions",
    "outbox",
    "webhooks",
    "notifications",
    "callerCalls",
    "feedback",
    "evalCases",
  ] as const)
    tx.write(q.deleteFrom(table).where("taskId", "=", anyOf(turns.heard)));
  const heard = await tx.query(q.selectFrom("tasks").select(["id", "title"]).where("id", "=", anyOf(turns.heard)));
  for (const task of heard) eraseOutcome(tx, task);
  for (const topic of ["sessions", "tasks"] as const) tx.publish({ topic: "changed", key: topic, sessionKey: key });
}

/** Returns the numbers of the events that it took out. */
async function eraseEvents(tx: Tx, { key, resetSeq }: SessionRow, turns: Turns): Promise<number[]> {
  const [own, heard] = [new Set([...turns.own, IMPORTED]), new Set(turns.heard)];
  const events = await tx.query(
    q
      .selectFrom("sessionEvents as e")
      .select(["e.seq", "e.type", "e.role", EVENT_TASK.as("taskId")])
      .where("e.sessionKey", "=", key)
      .orderBy("e.seq"),
  );
  const erased: number[] = [];
  const gaps = new Map<string, number>();
  // Whether the context holds something of theirs by now, so that any summary of it may.
  let isTainted = false;
  for (const { seq, type, role, taskId: ofTask } of withTasks(events)) {
    const taskId = turns.imported.has(seq) ? IMPORTED : ofTask;
    const isTheirs = taskId !== null && (own.has(taskId) || (heard.has(taskId) && role !== "user"));
    isTainted = type !== "reset" && (isTainted || isTheirs);
    if (isTheirs || (isTainted && type === "compaction")) erased.push(seq);
    if (isTheirs && role && !gaps.has(taskId)) gaps.set(taskId, seq);
  }
  const marked = new Set(gaps.values());
  tx.write(q.deleteFrom("searchEntries").where("sessionKey", "=", key).where("seq", "=", anyOf(erased)));
  tx.write(
    q
      .deleteFrom("sessionEvents")
      .where("sessionKey", "=", key)
      .where("seq", "=", anyOf(erased.filter((seq) => !marked.has(seq)))),
  );
  for (const [ids, body, role] of [
    [own, NO_TURN, "user"],
    [heard, NO_REPLY, "assistant"],
  ] as const) {
    const places = [...ids].flatMap((id) => gaps.get(id) ?? []);
    const rows = q.updateTable("sessionEvents").where("sessionKey", "=", key).where("seq", "=", anyOf(places));
    tx.write(rows.set({ body, role, fullDetails: null }));
  }
  if (!isTainted) return erased;
  // The messages that the lost summaries stood for are in the context again, until the next run compacts it.
  const [last] = await tx.query(
    COMPACTIONS.where("sessionKey", "=", key).where("seq", ">", resetSeq).orderBy("seq", "desc").limit(1),
  );
  const summary = { summary: json(last?.body.summary), summarySeq: last?.body.throughSeq ?? resetSeq };
  tx.write(
    q
      .updateTable("sessions")
      .set({ ...summary, title: null, lastLine: null, contextTokens: 0 })
      .where("key", "=", key),
  );
  return erased;
}
