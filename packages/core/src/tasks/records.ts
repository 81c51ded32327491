import {
  type ErrorBody,
  type ToolResult,
  isFinal,
  type Message,
  type Task,
  type ToolCall,
  type UserMessage,
} from "@muster/protocol";
import type { App, Ctx, Rights, SessionActor } from "../kernel/context.ts";
import { raw, sql, type Sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { usageOf } from "../sessions/records.ts";

export interface RunInput {
  message: UserMessage;
  /** Turns that a client brought with it, written ahead of the message. */
  earlier?: Message[];
  /** Added to the system prompt for this run. */
  instructions?: string;
  /** A chat command that is answered at once, beside whatever the session is running. */
  immediate?: true;
}

/** What a repeat of a direct call answers. */
export type Replay = { result: ToolResult } | { error: ErrorBody };

export type Parked =
  | { on: "approval" | "reply" | "model" }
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

export interface TaskRow extends Omit<
  Task,
  "waitingOn" | "waitReason" | "notices" | "childSessionKey" | "conversationRef"
> {
  position: number;
  conversationId: string | null;
  rootTaskId: string | null;
  askerTaskId: string | null;
  steered: boolean;
  rights: Rights;
  hops: number;
  wakeUps: number;
  head: boolean;
  gatewayId: string | null;
  lease: number;
  deaths: number;
  inputWritten: boolean;
  openCalls: ToolCall[] | null;
  answeredCalls: number;
  modelCalls: number;
  callUncounted: boolean;
  parked: Parked | null;
  modelWait: ModelWait | null;
  notices: string[] | null;
  timeoutSeconds: number | null;
}

const SMALL_COLUMNS = `t.id, t.position, t.kind, t.status, t.delivery_status AS "deliveryStatus",
  t.delivery_error AS "deliveryError", t.agent_id AS "agentId", t.session_key AS "sessionKey",
  t.requester_session_key AS "requesterSessionKey", t.parent_task_id AS "parentTaskId",
  t.conversation_id AS "conversationId", t.retried_as AS "retriedAs",
  t.root_task_id AS "rootTaskId", t.steered, t.steers_task_id AS "steersTaskId",
  t.config_revision AS "configRevision",
  t.asker_task_id AS "askerTaskId", t.key_id AS "keyId", t.rights, t.hops, t.wake_ups AS "wakeUps", t.title, t.head,
  t.gateway_id AS "gatewayId", t.lease, t.attempts, t.deaths, t.input_written AS "inputWritten",
  t.answered_calls AS "answeredCalls", t.model_calls AS "modelCalls", t.parked,
  t.call_uncounted AS "callUncounted", t.model_wait AS "modelWait", t.notices,
  t.timeout_seconds AS "timeoutSeconds", t.model, ${usageOf("t")}, t.partial, t.error,
  t.created_at AS "createdAt", t.started_at AS "startedAt", t.finished_at AS "finishedAt",
  t.last_progress_at AS "lastProgressAt"`;

/** Selects a `TaskRow` from `tasks t`. */
export const TASK_ROW = raw(`${SMALL_COLUMNS}, t.result, t.open_calls AS "openCalls"`);

// The stored size comes first, since the other has to unpack the value.
const IS_LONG = "(pg_column_size(t.result) > 10000 OR octet_length(t.result::text) > 10000)";

/** For a list that is part of another answer, and so has no pages to bound it. Long results are left out. */
export const LISTED_TASK_ROW = raw(`${SMALL_COLUMNS}, CASE WHEN NOT ${IS_LONG} THEN t.result END AS result,
  ${IS_LONG} AS "resultOmitted", NULL AS "openCalls"`);

export function toTask(row: TaskRow): Task {
  return {
    id: row.id,
    kind: row.kind,
    status: row.status,
    waitingOn: row.parked?.on ?? null,
    ...(row.parked?.on === "model" && row.modelWait && { waitReason: row.modelWait.reason }),
    ...(row.notices && { notices: row.notices }),
    deliveryStatus: row.deliveryStatus,
    deliveryError: row.deliveryError,
    agentId: row.agentId,
    sessionKey: row.sessionKey,
    requesterSessionKey: row.requesterSessionKey,
    childSessionKey: row.sessionKey === row.requesterSessionKey ? null : row.sessionKey,
    parentTaskId: row.parentTaskId,
    steersTaskId: row.steersTaskId,
    retriedAs: row.retriedAs,
    conversationRef: row.conversationId,
    keyId: row.keyId,
    title: row.title,
    model: row.model,
    configRevision: row.configRevision,
    attempts: row.attempts,
    usage: row.usage,
    cost: row.cost,
    // While the task runs, the column holds the model's latest text, in case the task is stopped.
    result: isFinal(row.status) ? row.result : null,
    ...(row.resultOmitted && isFinal(row.status) && { resultOmitted: true }),
    partial: row.partial,
    error: row.error,
    createdAt: row.createdAt,
    startedAt: row.startedAt,
    finishedAt: row.finishedAt,
    lastProgressAt: row.lastProgressAt,
  };
}

/** `rest` follows WHERE, and may order, limit and lock. */
export function selectTasks(reader: Reader, rest: Sql): Promise<TaskRow[]> {
  return reader.query<TaskRow>(sql`SELECT ${TASK_ROW} FROM tasks t WHERE ${rest}`);
}

export function selectListedTasks(reader: Reader, rest: Sql): Promise<TaskRow[]> {
  return reader.query<TaskRow>(sql`SELECT ${LISTED_TASK_ROW} FROM tasks t WHERE ${rest}`);
}

export async function lockTask(tx: Tx, id: string): Promise<TaskRow> {
  const [task] = await selectTasks(tx, sql`t.id = ${id} FOR NO KEY UPDATE`);
  if (!task) throw new Error(`Task ${id} is gone`);
  return task;
}

export async function readInput(reader: Reader, id: string): Promise<RunInput | null> {
  const [row] = await reader.query<{ input: RunInput | null }>(sql`SELECT input FROM tasks WHERE id = ${id}`);
  return row?.input ?? null;
}

/** The session as it acts in this task, for the records that are written on the task's behalf. */
export function asTask(app: App, task: TaskRow): Ctx<SessionActor> {
  const { id, lease, sessionKey, agentId, rights } = task;
  const narrowing = (): Rights["narrowing"] => rights.narrowing;
  return { app, actor: { kind: "session", sessionKey, agentId, rights, narrowing, task: { id, lease } } };
}
