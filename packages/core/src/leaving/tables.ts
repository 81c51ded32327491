// What becomes of each table when tasks, sessions or a person are erased. A table that has no entry fails the type check.
// Statements run in the order of the entries, so a table comes before those that it refers to.
import { ERASED_NAME } from "@muster/protocol";
import type { RawBuilder } from "kysely";
import { aliased, anyOf, q, type Select, sql, type Statement, type Tables } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { renameDismissers } from "../tasks/ledger.ts";
import { OWNERS } from "../tools/memory/place.ts";
import { isTheirSender, type Subject, theirDirectChats } from "./subject.ts";

type TaskIds = Select<{ id: string }>;

interface Erased {
  ofTasks?(ids: TaskIds): Statement;
  ofSessions?(keys: string[]): Statement;
  /** Runs once their tasks and sessions are gone. */
  ofPerson?(subject: Subject): Statement[];
}

/** `goesWith` is a table whose rows take these with them, by a foreign key. `noWords` says what it holds instead. */
type Fate = Erased | { goesWith: keyof Tables } | { noWords: string };

const byTask = (table: "outbox" | "replyWaits" | "taskAttempts" | "approvals" | "processes"): Erased => ({
  ofTasks: (ids) => q.deleteFrom(table).where("taskId", "in", ids),
});
const bySession = (table: "sessionEvents" | "searchEntries" | "artifacts" | "canvases"): Erased => ({
  ofSessions: (keys) => q.deleteFrom(table).where("sessionKey", "=", anyOf(keys)),
});

/** A note that has joined another session's transcript goes with the task that sent it. */
function deleteNotes(ids: TaskIds): Statement {
  const joined = q.selectFrom("chatNotes").select(["sessionKey", "seq"]).where("taskId", "in", ids);
  const isNote = sql<boolean>`${aliased<"sessionEvents", "sessionEvents">().refTuple("sessionKey", "seq")} IN ${joined}`;
  return q
    .with("unindexed", (db) => db.deleteFrom("searchEntries").where(isNote))
    .deleteFrom("sessionEvents")
    .where(isNote);
}

/** A decision in another's work stays. Its event, and what told a chat of it, repeat the decider's name. */
function unnameDecider({ principals }: Subject): Statement[] {
  const { ref } = aliased<"approvals", "approvals">();
  const isTheirs = sql<boolean>`${ref("approvals.decidedById")} = ${anyOf(principals)}`;
  const [name, id] = (["decidedBy", "decidedById"] as const).map(
    (each) => sql`to_json(${ref(`approvals.${each}`)})::text`,
  );
  const signed = (by: unknown): RawBuilder<string> => sql`'"decidedBy":' || ${by} || ',"decidedById":' || ${id}`;
  // As text, since Postgres's JSON operators refuse a value that holds NUL anywhere.
  return [
    q
      .updateTable("sessionEvents as e")
      .from("approvals")
      .set((e) => ({
        body: sql`replace(${e.ref("e.body")}::text, ${signed(name)}, ${signed(JSON.stringify(ERASED_NAME))})::json`,
      }))
      .where(isTheirs)
      .whereRef("e.sessionKey", "=", "approvals.sessionKey")
      .where("e.type", "=", "approval")
      .where((e) => sql`strpos(${e.ref("e.body")}::text, ${signed(name)}) > 0`),
    q
      .deleteFrom("outbox as o")
      .using("approvals")
      .where(isTheirs)
      .whereRef("o.taskId", "=", "approvals.taskId")
      .where("o.isReply", "=", false)
      .where("o.status", "<>", "pending")
      .where((o) => sql`strpos(${o.ref("o.text")}::text, ' by ' || btrim(${name}, '"')) > 0`),
    q.updateTable("approvals").set({ decidedBy: ERASED_NAME }).where(isTheirs),
  ];
}

export const FATES: Record<keyof Tables, Fate> = {
  outbox: {
    ...byTask("outbox"),
    ofPerson: (subject) => [
      q.deleteFrom("outbox").where("conversationId", "in", theirDirectChats(subject)).where("status", "<>", "pending"),
    ],
  },
  replyWaits: byTask("replyWaits"),
  taskAttempts: byTask("taskAttempts"),
  processes: byTask("processes"),
  approvals: {
    ...byTask("approvals"),
    ofPerson: unnameDecider,
  },
  automationFirings: {
    ofTasks: (ids) => q.updateTable("automationFirings").set({ reason: null }).where("taskId", "in", ids),
  },
  notifications: {
    // Those of a task go with it. A summary has none, and names the askers that it counts.
    ofPerson: ({ principals }) =>
      principals.map((id) =>
        q.deleteFrom("notifications").where(({ ref }) => sql`strpos(${ref("body")}::text, ${JSON.stringify(id)}) > 0`),
      ),
  },
  chatNotes: { ofTasks: deleteNotes },
  tasks: {
    ofTasks: (ids) => q.deleteFrom("tasks").where("id", "in", ids),
    ofPerson: ({ names }) => [renameDismissers(names, ERASED_NAME)],
  },
  feedback: { ofPerson: ({ principals }) => [q.deleteFrom("feedback").where("giver", "=", anyOf(principals))] },
  evalCases: { goesWith: "tasks" },
  evalTrials: { goesWith: "tasks" },
  evalRuns: { ofPerson: ({ principals }) => [q.deleteFrom("evalRuns").where("starter", "=", anyOf(principals))] },
  laterCalls: { goesWith: "tasks" },
  callerCalls: { goesWith: "tasks" },
  questions: { goesWith: "tasks" },
  taskFolders: { goesWith: "tasks" },
  webhooks: { goesWith: "tasks" },

  // In a session that stays, erase-turns.ts takes the person's part out of these four.
  sessionEvents: bySession("sessionEvents"),
  searchEntries: bySession("searchEntries"),
  artifacts: bySession("artifacts"),
  canvases: bySession("canvases"),
  memoryVectors: {
    ofSessions: (keys) => q.deleteFrom("memoryVectors").where("holder", "=", anyOf(keys)),
    ofPerson: ({ principals }) => [q.deleteFrom("memoryVectors").where("holder", "=", anyOf(principals))],
  },
  promptParts: {
    ofSessions: (keys) => q.deleteFrom("promptParts").where("holder", "=", anyOf(keys)),
    // What they saved to the owners' memory is in its earlier states too.
    ofPerson: ({ principals }) => [q.deleteFrom("promptParts").where("holder", "=", anyOf([...principals, OWNERS]))],
  },
  conversations: {
    ofSessions: (keys) =>
      q.updateTable("conversations").set({ sessionKey: null }).where("sessionKey", "=", anyOf(keys)),
    ofPerson: (subject) => [
      q.updateTable("conversations").set({ label: null }).where(isTheirSender(subject, "conversations")),
    ],
  },
  // One that a key saved keeps its session from being deleted. erase.ts deletes a person's before their sessions.
  automations: {
    ofSessions: (keys) =>
      q.deleteFrom("automations").where("sessionKey", "=", anyOf(keys)).where("origin", "in", ["chat", "hook"]),
  },
  sessions: { ofSessions: (keys) => q.deleteFrom("sessions").where("key", "=", anyOf(keys)) },
  sessionShares: { goesWith: "sessions" },
  importedTurns: {
    ofSessions: (keys) => q.deleteFrom("importedTurns").where("sessionKey", "=", anyOf(keys)),
    ofPerson: ({ principals }) => [q.deleteFrom("importedTurns").where("principal", "=", anyOf(principals))],
  },
  importMarks: { noWords: "hashes of what an import has brought" },

  fileUses: {
    ofPerson: ({ principals }) => [
      q
        .deleteFrom("fileUses")
        .where("fileId", "in", q.selectFrom("files").select("id").where("owner", "=", anyOf(principals))),
    ],
  },
  files: { ofPerson: ({ principals }) => [q.deleteFrom("files").where("owner", "=", anyOf(principals))] },
  fileChunks: { goesWith: "files" },
  standingApprovals: {
    ofPerson: ({ principals }) => [
      q.deleteFrom("standingApprovals").where("asker", "=", anyOf(principals)),
      q.updateTable("standingApprovals").set({ createdBy: ERASED_NAME }).where("createdById", "=", anyOf(principals)),
    ],
  },
  senders: {
    ofPerson: (subject) => [
      q.deleteFrom("senders").where(isTheirSender(subject, "senders")),
      q.updateTable("senders").set({ approvedBy: ERASED_NAME }).where("approvedById", "=", anyOf(subject.principals)),
    ],
  },
  configRevisions: {
    ofPerson: ({ principals }) => [
      q.updateTable("configRevisions").set({ author: ERASED_NAME }).where("authorId", "=", anyOf(principals)),
    ],
  },
  // The next three are the fleet's, and outlast whoever set them up.
  secrets: {
    ofPerson: ({ names }) => [
      q.updateTable("secrets").set({ updatedBy: ERASED_NAME }).where("updatedBy", "=", anyOf(names)),
    ],
  },
  mcpSignIns: {
    ofPerson: ({ names }) => [
      q.updateTable("mcpSignIns").set({ signedInBy: ERASED_NAME }).where("signedInBy", "=", anyOf(names)),
    ],
  },
  installedSkills: {
    ofPerson: ({ names }) => [
      q.updateTable("installedSkills").set({ installedBy: ERASED_NAME }).where("installedBy", "=", anyOf(names)),
    ],
  },
  skillFiles: { goesWith: "installedSkills" },
  apiKeys: {
    ofPerson: ({ id, principals }) => [
      q.updateTable("apiKeys").set({ name: ERASED_NAME }).where("personId", "=", id),
      q.updateTable("apiKeys").set({ createdBy: ERASED_NAME }).where("createdById", "=", anyOf(principals)),
    ],
  },
  senderLinks: { ofPerson: ({ id }) => [q.deleteFrom("senderLinks").where("personId", "=", id)] },
  people: {
    ofPerson: ({ id }) => [
      q.updateTable("people").set({ name: ERASED_NAME, email: null, issuer: null, subject: null }).where("id", "=", id),
    ],
  },
  // erase.ts empties their audit rows a stretch at a time.
  auditEntries: {},
  // Leaving, which comes first, deletes theirs.
  signIns: {},

  agentRecords: { noWords: "Each agent's id and workspace path" },
  agentVersions: { noWords: "Each agent's own files and settings" },
  budgets: { noWords: "Limits, by id" },
  changedHours: { noWords: "Times" },
  channelStates: { noWords: "The state of each chat account's connection" },
  commitMarks: { noWords: "Numbers of transactions" },
  deadGateways: { noWords: "Hosts, and ids of tasks" },
  deviceInvites: { noWords: "Hashes of codes" },
  devices: { noWords: "The fleet's devices, as an admin approved them" },
  erasures: { noWords: "Ids and times" },
  folderRemovals: { noWords: "Ids and session keys" },
  gateways: { noWords: "Hosts and heartbeats" },
  inboundMessages: { noWords: "A chat service's ids of messages" },
  movedGroups: { noWords: "A chat service's ids of groups" },
  resourceOwners: { noWords: "Which gateway holds what, by id" },
  settings: { noWords: "The gateway's own values" },
  taskHours: { noWords: "Counts and costs, by id. An hour that loses a task is not read until it is counted again" },
  teamMembers: { noWords: "Roles, by id" },
  teams: { noWords: "Each team's name and agents" },
  usageHours: { noWords: "Counts of tokens, by id" },
};

const ERASED = Object.values(FATES) as Erased[];

/** The caller holds their sessions' locks, and none of them is open. */
export function deleteTaskRows(tx: Tx, ids: TaskIds): void {
  for (const fate of ERASED) if (fate.ofTasks) tx.write(fate.ofTasks(ids));
}

export function deleteSessionRows(tx: Tx, keys: string[]): void {
  deleteTaskRows(tx, q.selectFrom("tasks").select("id").where("sessionKey", "=", anyOf(keys)));
  for (const fate of ERASED) if (fate.ofSessions) tx.write(fate.ofSessions(keys));
}

export function erasePersonRows(tx: Tx, subject: Subject): void {
  for (const fate of ERASED) for (const statement of fate.ofPerson?.(subject) ?? []) tx.write(statement);
}
