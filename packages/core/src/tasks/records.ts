import {
  type CallerTool,
  DIVERGED,
  type ErrorBody,
  type GitSource,
  isFinal,
  type Message,
  type Task,
  type ThinkingLevel,
  type ToolCall,
  type ToolInfo,
  type ToolResult,
  type Upload,
  type UserMessage,
} from "@muster/protocol";
import type { Sampling } from "@muster/runtime";
import type { RawBuilder } from "kysely";
import type { App, Ctx, Rights, SessionActor } from "../kernel/context.ts";
import { Gone } from "../kernel/failures.ts";
import { aliased, q, type RowOf, sql } from "../kernel/sql.ts";
import { type Given, template } from "../kernel/template.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";

/** A file of the store, and its place in a task's folder. */
export interface KeptFile extends Upload {
  path: string;
}

export interface Remote extends GitSource {
  /** An admin named it, so it may be on the gateway's disk or at any address. */
  byAdmin: boolean;
}

/** What a started task's folder holds at first. */
export interface FolderSource {
  files: KeptFile[];
  remote: Remote | null;
}

export interface StoredCallerTool extends CallerTool {
  /** What the caller knows it by, if one of the gateway's tools has that name. The run then lacks the gateway's. */
  callersName?: string;
}

/** The gateway's own part of a prompt: what comes before the prompt files, the list of skills, and what comes last. */
export interface Frame {
  intro: string;
  skills: string;
  rest: string;
  tools: ToolInfo[];
}

export type PromptPart = Partial<Frame> & { memory?: string };

/** What shaped a model call. `frame` and `memory` are ids of `prompt_parts`, and `own` is the rest of the frame. */
export interface PromptRecord {
  version: string | null;
  frame: string;
  memory?: string;
  own?: Partial<Frame>;
  model: string;
  thinking: ThinkingLevel;
  sampling?: Sampling | undefined;
}

/** What a task's row is told with each model call. An incognito task has no record. */
export interface Prompted {
  version: string | null;
  record: PromptRecord | null;
}

export interface RecordedCall extends Pick<ToolResult, "content"> {
  name: string;
  /** Without them, it answers any call of the tool. */
  arguments?: Record<string, unknown> | undefined;
  isError: boolean;
  endsRunWith?: string;
}

export interface ReplaySettings {
  /** Null for a model that judges a replay. `judge` is then its whole prompt. */
  version: string | null;
  judge?: string;
  /** The prompt of the task that is replayed, for all that the version does not decide. */
  base?: PromptRecord | undefined;
  memory?: string | undefined;
  /** Absent if tools are live. */
  calls?: RecordedCall[] | undefined;
  /** How it differs from that task. */
  notices: string[];
}

/** What a caller asks of one run, beyond its message. */
export interface RunSettings {
  /** Added to the system prompt for this run. */
  instructions?: string | undefined;
  /** The task succeeds only with JSON that satisfies this. It is then `whole`. */
  outputSchema?: Record<string, unknown> | undefined;
  /** The task works in a folder of its own, and not in its agent's workspace. */
  folder?: FolderSource;
  /** They run in the caller's process. */
  tools?: StoredCallerTool[] | undefined;
  /** The model is offered only `tools`, and must call one. */
  mustCall?: true | undefined;
  oneCallAtOnce?: true | undefined;
  sampling?: Sampling | undefined;
  /** In place of the session's or the agent's. */
  thinking?: ThinkingLevel | undefined;
  replay?: ReplaySettings;
}

export interface RunInput extends RunSettings {
  message: UserMessage;
  /** The sender's, if their client told it. */
  timeZone?: string | undefined;
  /** Turns that a client brought with it, written ahead of the message. */
  earlier?: Message[];
  /** Tool calls and their results that it brought, written after the message. */
  later?: Message[];
  /** For a turn that spans requests: the latest one's first event, and a fingerprint of its history. */
  step?: { seq: number; mark: string; idempotencyKey?: string | undefined } | undefined;
  /** The latest of the chat messages that make up `message`, and how many they are. */
  chat?: { messageId: string; parts: number };
  /** A chat command that is answered at once, beside whatever the session is running. */
  immediate?: true;
}

/** What a repeat of a direct call answers. */
export type Replay = { result: ToolResult } | { error: ErrorBody };

/** A call that was started before its turn. `number` is what `answeredCalls` is when that turn comes. */
export interface CallAhead extends Pick<ToolCall, "name" | "arguments"> {
  number: number;
}

export type Parked =
  | { on: "approval" | "question" | "reply" | "model" }
  | { on: "git"; reason: string }
  /** The calls whose numbers are below `until` are with the caller. */
  | { on: "caller"; until: number }
  /** With no `taskId`, whichever result for this session comes first. */
  | { on: "task"; taskId: string | null };

/** Kept from a run's first wait for a model until a model answers it. */
export interface ModelWait {
  /** The models that may come back, each with the end of the wait that its provider named, or 0. */
  models: Record<string, number>;
  /** The first of them, and why it is not available. */
  model: string;
  reason: string;
  /** Stands for the models that the run could choose from, and their providers' settings. */
  choice: string;
  since: string;
  /** When the run last asked a model, or 0, and the earliest that it may again, in milliseconds since 1970. */
  triedAt: number;
  notBefore: number;
  /** The tries that may have failed through the run's own request, and those of them whose failure was `doubtful`. */
  strikes: number;
  doubts: number;
  /** The model whose window the run overfilled together with others. It asks that one again with nobody else there. */
  alone?: string | undefined;
  /** Its conversation has been told of the wait. */
  told: boolean;
}

/** The columns that the API shows as they are. The protocol's `Task` has a field of the same name for each. */
const SHOWN = [
  "id",
  "kind",
  "status",
  "deliveryStatus",
  "deliveryError",
  "agentId",
  "sessionKey",
  "requesterSessionKey",
  "parentTaskId",
  "steersTaskId",
  "retriedAs",
  "keyId",
  "title",
  "model",
  "configRevision",
  "attempts",
  "cost",
  "partial",
  "error",
  "createdAt",
  "startedAt",
  "finishedAt",
  "lastProgressAt",
] as const satisfies (keyof RowOf<"tasks"> & keyof Task)[];

/** The other columns that a run needs at each step. The rest, such as its input, are read where they are used. */
const INTERNAL = [
  "position",
  "conversationId",
  "rootTaskId",
  "askerTaskId",
  "steered",
  "rights",
  "hops",
  "wakeUps",
  "head",
  "awaitsSlot",
  "gatewayId",
  "lease",
  "deaths",
  "inputWritten",
  "answeredCalls",
  "callsAhead",
  "modelCalls",
  "callUncounted",
  "parked",
  "modelWait",
  "notices",
  "files",
  "filesDue",
  "git",
  "failureDismissedBy",
  "unapproved",
  "timeoutSeconds",
  "whole",
  "budget",
  "metadata",
  "callbackUrl",
  "repairs",
  "version",
  "replayOf",
  "inReplay",
  "inputTokens",
  "outputTokens",
  "cacheReadTokens",
  "cacheWriteTokens",
  "usageEstimated",
] as const;

/** The fields of a `TaskRow`. The last two can be large. */
export const TASK_FIELDS = [...SHOWN, ...INTERNAL, "result", "openCalls"] as const;
export type TaskRow = Pick<RowOf<"tasks">, (typeof TASK_FIELDS)[number]>;
export type ListedTaskRow = Omit<TaskRow, "openCalls"> & { resultOmitted?: boolean | null };

const t = aliased<"tasks", "t">();
const ofT = <Field extends string>(field: Field): `t.${Field}` => `t.${field}`;
// The stored size comes first, since the other has to unpack the value.
const IS_LONG = sql<boolean | null>`(pg_column_size(${t.ref("t.result")}) > 10000
  OR octet_length(${t.ref("t.result")}::text) > 10000)`;

/** Selects a `TaskRow` from `tasks as t`. */
export const TASK_COLUMNS = TASK_FIELDS.map(ofT);
/** For a list that is part of another answer, and so has no pages to bound it. Long results are left out. */
export const LISTED_TASK_COLUMNS = [
  ...[...SHOWN, ...INTERNAL].map(ofT),
  sql<TaskRow["result"]>`CASE WHEN NOT ${IS_LONG} THEN ${t.ref("t.result")} END`.as("result"),
  IS_LONG.as("resultOmitted"),
];

/** Where a query for tasks starts: `db.query(TASKS.where("t.id", "=", id))`. */
export const TASKS = q.selectFrom("tasks as t").select(TASK_COLUMNS);
export const LISTED_TASKS = q.selectFrom("tasks as t").select(LISTED_TASK_COLUMNS);

/** The one run of a session that may execute, if there is any. */
export function headOf(sessionKey: string): typeof TASKS {
  return TASKS.where("t.sessionKey", "=", sessionKey).where(t.ref("t.head"));
}

export function toTask(row: ListedTaskRow): Task {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, usageEstimated } = row;
  return {
    ...(Object.fromEntries(SHOWN.map((field) => [field, row[field]])) as Pick<TaskRow, (typeof SHOWN)[number]>),
    waitingOn: row.parked?.on ?? null,
    ...(row.parked?.on === "model" && row.modelWait && { waitReason: row.modelWait.reason }),
    ...(row.parked?.on === "git" && { waitReason: row.parked.reason }),
    files: (row.files ?? []).map(({ path, bytes, fileId }) => ({ path, bytes, url: `/v1/files/${fileId}` })),
    ...(row.filesDue && { filesDue: true }),
    ...(row.git && { git: row.git }),
    ...(row.notices && { notices: row.notices }),
    ...(row.failureDismissedBy !== null && { failureDismissedBy: row.failureDismissedBy }),
    ...(row.unapproved && { unapproved: row.unapproved }),
    ...(row.version && { version: row.version }),
    ...(row.replayOf && { replayOf: row.replayOf }),
    ...(row.kind === "replay" && row.error?.startsWith(DIVERGED) && { diverged: true }),
    childSessionKey: row.sessionKey === row.requesterSessionKey ? null : row.sessionKey,
    conversationRef: row.conversationId,
    usage: { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, ...(usageEstimated && { estimated: true }) },
    // While the task runs, the column holds the model's latest text, in case the task is stopped.
    result: isFinal(row.status) ? row.result : null,
    metadata: row.metadata ?? {},
    // The result of such a task is its output as JSON.
    ...(row.repairs !== null && row.status === "succeeded" && row.result && { output: JSON.parse(row.result) }),
    ...(row.resultOmitted && isFinal(row.status) && { resultOmitted: true }),
  };
}

type Counter = "inputTokens" | "outputTokens" | "cacheReadTokens" | "cacheWriteTokens" | "cost";

/** What one model call adds to the tables that count usage, in columns of these names. */
export type Counted = Record<Counter, number> & { usageEstimated: boolean };

/** For an update. */
export function plusUsage(table: "tasks" | "sessions" | "usageHours", added: Given<Counted>): Given<Counted> {
  const row = aliased<typeof table, typeof table>();
  const plus = (counter: Counter): RawBuilder<number> => sql`${row.ref(`${table}.${counter}`)} + ${added[counter]}`;
  return {
    inputTokens: plus("inputTokens"),
    outputTokens: plus("outputTokens"),
    cacheReadTokens: plus("cacheReadTokens"),
    cacheWriteTokens: plus("cacheWriteTokens"),
    cost: plus("cost"),
    usageEstimated: sql`${row.ref(`${table}.usageEstimated`)} OR ${added.usageEstimated}`,
  };
}

const LOCK = template(({ id }: Given<{ id: string }>) => TASKS.where("t.id", "=", id).forNoKeyUpdate());

export async function lockTask(tx: Tx, id: string): Promise<TaskRow> {
  const [task] = await tx.query(LOCK({ id }));
  if (!task) throw new Gone(`Task ${id} is gone`);
  return task;
}

/** The task that the asker reads: this one, or the one at the root of its tree. It is not locked. */
export async function rootOf(reader: Reader, task: TaskRow): Promise<TaskRow> {
  const [root] = task.rootTaskId ? await reader.query(TASKS.where("t.id", "=", task.rootTaskId)) : [];
  return root ?? task;
}

export async function readInput(reader: Reader, id: string): Promise<RunInput | null> {
  const [row] = await reader.query(q.selectFrom("tasks").select("input").where("id", "=", id));
  return row?.input ?? null;
}

/** The session as it acts in this task, for the records that are written on the task's behalf. */
export function asTask(app: App, task: TaskRow): Ctx<SessionActor> {
  const { id, lease, sessionKey, agentId, rights } = task;
  const narrowing = (): Rights["narrowing"] => rights.narrowing;
  return { app, actor: { kind: "session", sessionKey, agentId, rights, narrowing, task: { id, lease } } };
}
