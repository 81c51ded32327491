// Tends the runs that wait for a model. They are parked in the ledger with no job, so no crash can strand them.
import type { InferResult } from "kysely";
import { choiceOf, holdModel, outageOf } from "../agents/model-health.ts";
import type { App } from "../kernel/context.ts";
import { q, secondsFromNow } from "../kernel/sql.ts";
import { LEASE_LOST, type Tx } from "../kernel/transaction.ts";
import { resumeRun } from "../runs/enqueue.ts";
import { finishTask } from "../runs/finish.ts";
import { postText } from "../runs/outbox.ts";
import { inState } from "../sessions/run-states.ts";
import { withLease } from "../tasks/holds.ts";
import { setModelWait } from "../tasks/ledger.ts";
import type { ModelWait, TaskRow } from "../tasks/records.ts";
import { SILENT_SECONDS } from "./fleet.ts";
import { repeat } from "./repeat.ts";
import { type Waiter, WaitingLines } from "./waiting-line.ts";

const ROUND_MS = 1000;
const AT_ONCE = 4;
/** A shorter wait is not worth a message in a chat. */
const TELL_AFTER_MS = 2000;
/** Each round renews this, while runs ask a model one at a time. */
const HOLD_MS = 2 * ROUND_MS;

const WAITING = q
  .selectFrom("tasks as t")
  .innerJoin("sessions as s", "s.key", "t.sessionKey")
  .select(["t.id", "t.sessionKey", "t.lease", "t.agentId", "s.model as sessionModel"])
  .select((t) => [
    t.ref("t.modelWait").$notNull().as("wait"),
    t("t.conversationId", "is not", null).and("t.kind", "<>", "automation").as("isChat"),
    inState("t", "parked").as("isParked"),
  ])
  .where("t.modelWait", "is not", null)
  .orderBy("t.position");

type Row = InferResult<typeof WAITING>[number];

/** Every gateway looks once a second, and the first of the live ones acts. */
export function tendOutages(app: App): void {
  const lines = new WaitingLines();
  repeat(app, ROUND_MS, "Could not tend the runs that wait for a model", () => round(app, lines));
}

/** Empty unless this is the first of the live gateways. */
function readWaiting(app: App): Promise<Row[]> {
  const first = q
    .selectFrom("gateways")
    .select(({ fn }) => fn.min("id").as("id"))
    .where("draining", "=", false)
    .where("heartbeatAt", ">", secondsFromNow(-SILENT_SECONDS));
  return app.db.query(WAITING.where(first, "=", app.gatewayId));
}

async function round(app: App, lines: WaitingLines): Promise<void> {
  const rows = await readWaiting(app);
  const now = Date.now();
  const seconds = app.config.current.limits.modelOutageSeconds;
  const waitedMs = ({ wait }: Row): number => now - Date.parse(wait.since);
  const { expired = [], waiting = [] } = Object.groupBy(
    rows.filter(({ isParked }) => isParked),
    (row) => (waitedMs(row) >= seconds * 1000 ? "expired" : "waiting"),
  );
  await forEach(app, expired, (tx, task, { wait }) => {
    const error = `${wait.reason.replace(/\.?$/, ".")} It did not come back within ${seconds} s (limits.modelOutageSeconds).`;
    return finishTask(app, tx, task, { status: "failed", error });
  });
  const untold = waiting.filter((row) => row.isChat && !row.wait.told && waitedMs(row) >= TELL_AFTER_MS);
  await forEach(app, untold, (tx, task, { wait }) => tellChat(app, tx, task, wait));
  const lone = rows.filter((row) => row.wait.alone && !newModelsOf(app, row));
  const inLine = new Set(waiting).difference(new Set(lone));
  await forEach(app, await nextAlone(app, lone), resumeRun);
  await forEach(
    app,
    lines.release(asWaiters(app, [...inLine]), (model) => outageOf(app, model), now),
    resumeRun,
  );
}

/**
 * Requests that overfilled a shared window would do so again, and a slow one would be ended by each probe. So their
 * model is closed to all others, and they go in turn, each once no call is under way.
 */
async function nextAlone(app: App, rows: Row[]): Promise<Row[]> {
  const next: Row[] = [];
  for (const [model = "", line] of Map.groupBy(rows, ({ wait }) => wait.alone)) {
    const [first] = line as [Row];
    holdModel(app, model, Date.now() + HOLD_MS, first.wait.reason);
    if (!line.every(({ isParked }) => isParked)) continue;
    const calling = await app.db.query(
      q
        .selectFrom("tasks")
        .select("id")
        .where(inState("tasks", "executing"))
        .where("model", "=", model)
        .where("openCalls", "is", null)
        .limit(1),
    );
    if (calling.length === 0) next.push(first);
  }
  return next;
}

/** The run's models, if they or their providers' settings have changed since it began to wait. */
function newModelsOf(app: App, { agentId, sessionModel, wait }: Row): string[] | null {
  const agent = app.config.current.agents.get(agentId);
  const model = sessionModel ?? agent?.model ?? null;
  return agent && wait.choice === choiceOf(app, agent, model) ? null : [model ?? "", ...(agent?.fallbacks ?? [])];
}

/** A run that has new models waits for those, from a clean start. */
function asWaiters(app: App, rows: Row[]): (Row & Waiter)[] {
  return rows.map((row) => {
    const { wait } = row;
    const models = newModelsOf(app, row);
    if (models) return { ...row, models, triedAt: 0, notBefore: 0 };
    // A gateway that has just started learns here of the waits that providers have named.
    for (const [name, until] of Object.entries(wait.models)) holdModel(app, name, until, wait.reason);
    return { ...row, models: Object.keys(wait.models), triedAt: wait.triedAt, notBefore: wait.notBefore };
  });
}

/** The exact reason can name hosts and accounts, so it stays in the ledger. */
async function tellChat(app: App, tx: Tx, { id: taskId, conversationId }: TaskRow, wait: ModelWait): Promise<void> {
  if (!conversationId) return;
  const why = / answered 429|rate.?limit/i.test(wait.reason) ? "is at its rate limit" : "is not available right now";
  const text = `Waiting for the model, which ${why}. Your message is kept, and will be answered when the model is back.`;
  await postText(app, tx, { conversationId, taskId, isReply: false }, text);
  setModelWait(tx, taskId, { ...wait, told: true });
}

/** Passes over a run that has moved on since it was read. */
async function forEach(
  app: App,
  rows: Row[],
  work: (tx: Tx, task: TaskRow, row: Row) => Promise<unknown>,
): Promise<void> {
  const left = rows.values();
  const lanes = Array.from({ length: AT_ONCE }, async () => {
    for (const row of left) {
      await withLease(app, row, (tx, task) => work(tx, task, row)).catch((error: unknown) => {
        if (error !== LEASE_LOST) throw error;
      });
    }
  });
  await Promise.all(lanes);
}
