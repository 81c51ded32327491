// A set is the cases that have its name on one agent. A task's case only points at the task, so it is seen by those who
// may replay that, and is deleted with it.
import {
  type AddCaseInput,
  agentsFor,
  type EvalCase,
  type EvalSet,
  type ListCasesInput,
  MAX_CASES,
  MusterError,
  type SetInput,
  type UpdateCaseInput,
} from "@muster/protocol";
import type { InferResult } from "kysely";
import { v7 as uuid } from "uuid";
import { authorize, authorizeKey, viewFor } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { refuseStale, revisionOf } from "../kernel/revision.ts";
import { advisoryLock, aliased, allOf, anyOf, type Condition, json, q, sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { requireReplayable } from "../versions/replayed.ts";
import { requireUsableSchemas } from "./checks.ts";
import { readOriginal, requireSource } from "./original.ts";

const c = aliased<"evalCases", "c">();

export const CASES_WITH_TASKS = q.selectFrom("evalCases as c").leftJoin("tasks as t", "t.id", "c.taskId");
export const CASE_NAME = sql<string>`coalesce(${c.ref("c.name")}, ${aliased<"tasks", "t">().ref("t.title")})`.as(
  "name",
);

const CASES = CASES_WITH_TASKS.select(["c.id", "c.agentId", c.ref("c.setName").$notNull().as("set"), CASE_NAME])
  .select(["c.taskId", "c.expect"])
  .orderBy("c.position");
export type CaseRow = InferResult<typeof CASES>[number];

export interface SetKey {
  agentId: string;
  set: string;
}

function caseVisibleTo(ctx: Ctx<KeyActor>): Condition {
  const agents = agentsFor(ctx.actor.grant, "operate");
  return allOf(
    c("c.setName", "is not", null),
    agents && c("c.agentId", "=", anyOf(agents)),
    c.or([c("c.taskId", "is", null), taskVisibleTo(ctx, "operate")]),
  );
}

export function setKeyOf(ctx: Ctx, { agentId, set }: { agentId?: string | undefined; set: string }): SetKey {
  const { id } = requireAgent(ctx, agentId);
  authorize(ctx, "operate", id);
  return { agentId: id, set };
}

export function inSet({ agentId, set }: SetKey): Condition {
  return c.and({ "c.agentId": agentId, "c.setName": set });
}

function findCases(ctx: Ctx<KeyActor>, reader: Reader, which: Condition): Promise<CaseRow[]> {
  return reader.query(CASES.where(caseVisibleTo(ctx)).where(which));
}

export async function requireCases(ctx: Ctx<KeyActor>, key: SetKey, reader: Reader = ctx.app.db): Promise<CaseRow[]> {
  const cases = await findCases(ctx, reader, inSet(key));
  if (cases.length > 0) return cases;
  throw new MusterError("not_found", `Agent "${key.agentId}" has no set "${key.set}".`);
}

function viewOf(ctx: Ctx, rows: CaseRow[]): Promise<EvalCase[]> {
  return viewFor(
    ctx,
    rows.map((row) => ({ ...row, revision: revisionOf(row) })),
  );
}

/** Each change to an agent's sets begins with this. */
export function lockSets(tx: Tx, agentId: string): void {
  tx.write(advisoryLock(`sets ${agentId}`));
  tx.publish({ topic: "changed", key: "evals" });
}

async function requireRoom(tx: Tx, key: SetKey, taskId: string | null): Promise<void> {
  const held = await tx.query(q.selectFrom("evalCases as c").select("c.taskId").where(inSet(key)));
  if (held.length >= MAX_CASES) throw new MusterError("conflict", `A set has at most ${MAX_CASES} cases.`);
  if (taskId && held.some((each) => each.taskId === taskId))
    throw new MusterError("conflict", `The task is a case in "${key.set}" already.`);
}

export async function listSets(ctx: Ctx): Promise<{ items: EvalSet[] }> {
  authorizeKey(ctx, "operate");
  const sets = CASES_WITH_TASKS.select(["c.agentId", c.ref("c.setName").$notNull().as("set")])
    .select(c.fn.countAll<number>().as("cases"))
    .where(caseVisibleTo(ctx))
    .groupBy(["c.agentId", "c.setName"]);
  return { items: await ctx.app.db.list(sets.orderBy("c.agentId").orderBy("c.setName")) };
}

export async function listCases(ctx: Ctx, input: ListCasesInput): Promise<{ items: EvalCase[] }> {
  authorizeKey(ctx, "operate");
  const which = "taskId" in input ? c("c.taskId", "=", input.taskId) : inSet(setKeyOf(ctx, input));
  return { items: await viewOf(ctx, await findCases(ctx, ctx.app.db, which)) };
}

/** A repeat with no checks gets the case that is there. */
export async function addCase(ctx: Ctx, { taskId, set, expect }: AddCaseInput): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  const source = await requireSource(ctx, taskId);
  const key = setKeyOf(ctx, { agentId: source.task.agentId, set });
  requireReplayable(requireAgent(ctx, key.agentId));
  await Promise.all([readOriginal(ctx, app.db, source), requireUsableSchemas(app, [{ expect }])]);
  return app.db.transaction(ctx.actor, async (tx) => {
    lockSets(tx, key.agentId);
    const session = await lockSession(tx, source.session.key);
    const [known] = await findCases(ctx, tx, allOf(inSet(key), c("c.taskId", "=", taskId)));
    if (known && !expect) return { id: known.id };
    await requireRoom(tx, key, taskId);
    const id = uuid();
    const row = { id, agentId: key.agentId, setName: set, taskId, expect: json(expect ?? {}) };
    tx.write(q.insertInto("evalCases").values(row));
    writeAudit(ctx, tx, { action: "eval.save_case", target: set, taskId, session });
    tx.publish({ topic: "changed", key: "tasks", sessionKey: session.key });
    return { id };
  });
}

async function lockCase(ctx: Ctx<KeyActor>, tx: Tx, id: string): Promise<CaseRow> {
  const read = async (): Promise<CaseRow> => {
    const [found] = await findCases(ctx, tx, c("c.id", "=", id));
    if (!found) throw new MusterError("not_found", `There is no case "${id}".`);
    return found;
  };
  lockSets(tx, (await read()).agentId);
  return read();
}

export async function updateCase(
  ctx: Ctx,
  { id, set, expect, baseRevision }: UpdateCaseInput,
): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  await requireUsableSchemas(ctx.app, [{ expect }]);
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const before = await lockCase(ctx, tx, id);
    const { agentId, taskId } = before;
    refuseStale("The case", baseRevision, revisionOf(before));
    const setName = set ?? before.set;
    if (setName !== before.set) await requireRoom(tx, { agentId, set: setName }, taskId);
    const changes = { setName, expect: json(expect ?? before.expect) };
    tx.write(q.updateTable("evalCases").set(changes).where("id", "=", id));
    writeAudit(ctx, tx, { action: "eval.save_case", target: setName, agentId, taskId });
    return { id };
  });
}

export async function removeCase(ctx: Ctx, { id }: { id: string }): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const { set, agentId, taskId } = await lockCase(ctx, tx, id);
    tx.write(q.deleteFrom("evalCases").where("id", "=", id));
    writeAudit(ctx, tx, { action: "eval.remove_case", target: set, agentId, taskId });
    return { id };
  });
}

/** Removes the cases that the caller can see. Runs keep their copies. */
export async function removeSet(ctx: Ctx, input: SetInput): Promise<{ cases: number }> {
  authorizeKey(ctx, "operate");
  const key = setKeyOf(ctx, input);
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockSets(tx, key.agentId);
    const ids = (await requireCases(ctx, key, tx)).map(({ id }) => id);
    const removed = { cases: ids.length };
    tx.write(q.deleteFrom("evalCases").where("id", "=", anyOf(ids)));
    writeAudit(ctx, tx, { action: "eval.remove_set", target: key.set, agentId: key.agentId, arguments: removed });
    return removed;
  });
}
