// An audit row as people read it: with names beside its ids, and a line that says what was done.
import type { AuditEntry } from "@muster/protocol";
import type { InferResult } from "kysely";
import { validate as isUuid } from "uuid";
import { keyName, principalName } from "../access/names.ts";
import type { Redactor } from "../kernel/redaction/redactor.ts";
import { aliased, q, sql } from "../kernel/sql.ts";

const a = aliased<"auditEntries", "a">();
const SUMMARY_CHARS = 300;
/** The arguments that say most about a call, with the best first. */
const TELLING = ["file", "command", "pattern", "path", "url", "query", "message", "task", "script", "summary", "name"];

/** The rows of 0.1.0 have no `actorId`. Most of them say enough to give it. */
export const ACTOR_ID = sql<string | null>`coalesce(${a.ref("a.actorId")}, CASE ${a.ref("a.actorKind")}
  WHEN 'key' THEN 'key:' || ${a.ref("a.keyId")} WHEN 'person' THEN 'key:' || ${a.ref("a.keyId")}
  WHEN 'session' THEN 'session:' || ${a.ref("a.actor")} WHEN 'system' THEN 'system' END)`;

const taskTitle = a.selectFrom("tasks").select("tasks.title").whereRef("tasks.id", "=", "a.taskId");
const automationName = a.selectFrom("automations as x").select("x.name").whereRef("x.id", "=", "a.target");
const deviceName = a.selectFrom("devices as x").select("x.name").whereRef("x.id", "=", "a.target");
const conversationName = a
  .selectFrom("conversations as x")
  .select((x) => x.fn.coalesce("x.label", "x.peerId").as("name"))
  .whereRef("x.id", "=", "a.target");
const sessionName = a
  .selectFrom("sessions as x")
  .select("x.label")
  .whereRef("x.key", "=", "a.target")
  .where("x.incognito", "=", false);

const TARGET_NAME = sql<string | null>`CASE split_part(${a.ref("a.action")}, '.', 1)
  WHEN 'key' THEN ${keyName(a.ref("a.target"))} WHEN 'auth' THEN ${keyName(a.ref("a.target"))}
  WHEN 'person' THEN ${keyName(a.ref("a.target"))} WHEN 'task' THEN ${taskTitle} WHEN 'automation' THEN ${automationName} WHEN 'device' THEN ${deviceName}
  WHEN 'conversation' THEN ${conversationName} WHEN 'session' THEN ${sessionName} END`;

export const ENTRIES = q
  .selectFrom("auditEntries as a")
  .selectAll("a")
  .select([
    ACTOR_ID.as("principalId"),
    principalName(a.ref("a.actorId")).as("principalName"),
    principalName(a.ref("a.asker")).as("askerName"),
    keyName(a.ref("a.keyId")).as("keyName"),
    TARGET_NAME.as("targetName"),
  ]);
export type EntryRow = InferResult<typeof ENTRIES>[number];

export function toEntry(redactor: Redactor, row: EntryRow): AuditEntry {
  const { principalId, principalName: named, targetName, ...stored } = row;
  // A session goes by its agent. Any other actor keeps the name that it had, but for a sender, whose is an address.
  const actorName = row.actorKind === "session" ? row.agentId : row.actorKind === "anonymous" ? named : null;
  return {
    ...stored,
    id: String(row.id),
    actorId: principalId,
    actorName: actorName ?? row.actor,
    summary: summaryOf(row, targetName && redactor.text(targetName)),
  };
}

function summaryOf({ action, target, sessionKey, agentId, arguments: given }: EntryRow, name: string | null): string {
  const args = (typeof given === "object" && given ? given : {}) as Record<string, unknown>;
  const texts = (...names: string[]): string[] =>
    names.map((each) => args[each]).filter((value) => typeof value === "string" && value !== "") as string[];
  const [telling] = texts(...TELLING);
  const isOpaque = isUuid(target) || action.startsWith("approval.");
  const subject = name || (target === sessionKey ? `a session of ${agentId}` : isOpaque ? null : target);
  const parts = [subject, ...texts("action", "decision", "tool"), name ? null : telling];
  return parts.filter(Boolean).join(" ").replaceAll(/\s+/g, " ").slice(0, SUMMARY_CHARS).toWellFormed();
}
