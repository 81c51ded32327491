// What is a person's. Export and erasure both ask here, so that they agree.
import type { SelectQueryBuilder } from "kysely";
import { personPrincipal } from "../access/principals.ts";
import { aliased, anyOf, type Condition, q, sql, type Tables } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";

export interface Subject {
  id: string;
  /** Their own principal id, and those of the chat senders that are linked to them. */
  principals: string[];
  /** Also the row that stands for them, and keys that have lapsed. */
  keyIds: string[];
  /** What they and their keys are called, for records that hold a name alone. One that another bears too is left out. */
  names: string[];
}

export async function readSubject(reader: Reader, id: string): Promise<Subject> {
  const [links, keys] = await Promise.all([
    reader.query(q.selectFrom("senderLinks").select("sender").where("personId", "=", id)),
    reader.query(q.selectFrom("apiKeys").select(["id", "name", "personId"])),
  ]);
  const own = keys.filter(({ personId }) => personId === id);
  const borne = new Set(keys.flatMap(({ name, personId }) => (personId === id ? [] : name)));
  return {
    id,
    principals: [personPrincipal({ id, name: "" }).id, ...links.map(({ sender }) => sender)],
    keyIds: own.map((key) => key.id),
    names: own.flatMap(({ name }) => (borne.has(name) ? [] : name)),
  };
}

const t = aliased<"tasks", "t">();
const a = aliased<"auditEntries", "a">();

/** Of `tasks as t`. An asker stays the same through children, messages, results and retries. */
export function askedBy({ principals }: Pick<Subject, "principals">): Condition {
  return sql`coalesce(${t.ref("t.rights")} ->> 'asker' = ${anyOf(principals)}, false)`;
}

/** Of `auditEntries as a`: what they did, and what was done for them. */
export function doneByOrFor({ principals }: Subject): Condition {
  return a("a.actorId", "=", anyOf(principals)).or("a.asker", "=", anyOf(principals));
}

/** Of `senders` or `conversations`, where it is the sender of the latest message. */
export function isTheirSender({ principals }: Subject, table: "senders" | "conversations"): Condition {
  const { ref } = aliased<typeof table, typeof table>();
  const parts = (["channel", "account", "senderId"] as const).map((column) => ref(`${table}.${column}`));
  return sql`concat_ws(':', 'sender', ${sql.join(parts)}) = ${anyOf(principals)}`;
}

/** Their turns that an import brought, which have no task. */
export function importedOf({ principals }: Subject): SelectQueryBuilder<Tables, "importedTurns", object> {
  return q.selectFrom("importedTurns").where("principal", "=", anyOf(principals));
}

export async function importedSeqs(reader: Reader, subject: Subject, sessionKey: string): Promise<Set<number>> {
  const rows = await reader.query(importedOf(subject).select("seqs").where("sessionKey", "=", sessionKey));
  return new Set(rows.flatMap(({ seqs }) => seqs));
}

export function theirDirectChats(subject: Subject): SelectQueryBuilder<Tables, "conversations", { id: string }> {
  const chats = q.selectFrom("conversations").select("conversations.id").where("kind", "=", "direct");
  return chats.where(isTheirSender(subject, "conversations"));
}

/** Turns that a client brought with its message have no task. They follow an event of the task that they came with. */
export function withTasks<Event extends { taskId: string | null; type: string }>(
  events: Event[],
  before: string | null = null,
): Event[] {
  return events.map((event) => {
    if (event.taskId === null && event.type === "message") return { ...event, taskId: before };
    before = event.taskId;
    return event;
  });
}

/** Of `automations`: those that their keys saved, and those that they asked an agent for. */
export function isTheirAutomation({ keyIds, principals }: Subject): Condition {
  const row = aliased<"automations", "automations">();
  return row("automations.keyId", "=", anyOf(keyIds)).or(
    sql`${row.ref("automations.rights")} ->> 'asker'`,
    "=",
    anyOf(principals),
  );
}
