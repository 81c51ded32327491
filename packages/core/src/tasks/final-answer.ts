// A run that delegates may end long before its work does: each result then starts another run of its session. Every
// face that waits goes through here, so that none takes "I have started the reviewers" for the answer.
import { isFinal, type Task, type WaitForTaskInput } from "@muster/protocol";
import { authorize, viewFor } from "../access/authorize.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { requireTask, waitForTask } from "./read.ts";
import { type TaskRow, TASKS, toTask } from "./records.ts";

/**
 * The task once it and all the work beneath it have ended, or as it stands when the time is up. Its status, result and
 * error are those of the run that had the last word, which `answeredBy` names if it is another.
 */
export async function waitForAnswer(
  ctx: Ctx,
  { id, timeoutSeconds, tree = true }: Omit<WaitForTaskInput, "tree"> & { tree?: boolean },
  signal?: AbortSignal,
): Promise<Task> {
  if (!tree) return waitForTask(ctx, { id, timeoutSeconds }, signal);
  authorize(ctx, "follow");
  const { bus } = ctx.app;
  using wakeup = new Wakeup(signal);
  const watched = new Set<string | undefined>();
  using _own = bus.on("task", id, ({ status }) => isFinal(status) && wakeup.notify());
  using _resyncs = bus.on("resync", null, wakeup.notify);
  using others = new DisposableStack();
  let timeIsUp = timeoutSeconds === 0;
  using _timer = setTimeout(() => {
    timeIsUp = true;
    wakeup.notify();
  }, timeoutSeconds * 1000);
  for (;;) {
    const { task, busy } = await answerTo(ctx.app, await requireTask(ctx, id));
    if ((isFinal(task.status) && !task.filesDue) || timeIsUp || signal?.aborted) return viewFor(ctx, task);
    const unwatched = busy.filter((sessionKey) => !watched.has(sessionKey));
    if (unwatched.length === 0) await wakeup.next();
    else if (watched.size === 0)
      others.use(bus.on("changed", "tasks", ({ sessionKey }) => watched.has(sessionKey) && wakeup.notify()));
    // These are read again at once, since they may have changed before they were watched.
    for (const sessionKey of unwatched) watched.add(sessionKey);
  }
}

async function treeCostOf(app: App, { id, cost, answeredCalls }: TaskRow): Promise<number> {
  if (answeredCalls === 0) return cost;
  const beneath = q.selectFrom("tasks").where("rootTaskId", "=", id).where("id", "<>", id);
  const [row] = await app.db.query(beneath.select(({ fn }) => fn.sum<number | null>("cost").as("cost")));
  return cost + (row?.cost ?? 0);
}

/** `busy` has the sessions in which work beneath the task goes on. */
async function answerTo(app: App, row: TaskRow): Promise<{ task: Task; busy: string[] }> {
  const own = toTask(row);
  // A message that joined another run is answered as that run is.
  const joined = row.attempts === 0 ? row.steersTaskId : null;
  const mayGoOn = row.status === "succeeded" && !row.whole && row.kind !== "tool" && (joined ?? row.answeredCalls > 0);
  if (!mayGoOn)
    return {
      task: row.kind === "api" && row.finishedAt ? { ...own, treeCost: await treeCostOf(app, row) } : own,
      busy: [],
    };

  const topId = joined ?? row.id;
  const beneath = await app.db.query(
    q
      .withRecursive("tree(id)", (db) =>
        db
          .selectFrom("tasks")
          .select("id")
          .where("parentTaskId", "=", topId)
          .unionAll(db.selectFrom("tree").innerJoin("tasks as c", "c.parentTaskId", "tree.id").select("c.id")),
      )
      .selectFrom("tasks as t")
      .select(["t.id", "t.status", "t.error", "t.finishedAt", "t.sessionKey", "t.parentTaskId", "t.askerTaskId"])
      .select(["t.deliveryStatus", "t.deliveryError"])
      .where("t.id", "=", (eb) => eb.fn.any(eb.fn<string[]>("array", [eb.selectFrom("tree").select("id")])))
      .orderBy("t.position"),
  );
  const ids = new Set([topId, ...beneath.map((each) => each.id)]);
  const busy = beneath.filter(
    (each) => !each.finishedAt || (each.deliveryStatus === "pending" && ids.has(each.askerTaskId ?? "")),
  );
  if (busy.length > 0) {
    const task = { ...own, status: "running", waitingOn: "task", result: null, finishedAt: null } as const;
    return { task, busy: busy.map((each) => each.sessionKey) };
  }

  const runs = [topId];
  for (const each of beneath)
    if (each.sessionKey === row.sessionKey && runs.includes(each.parentTaskId ?? "")) runs.push(each.id);
  const [later] = runs.length > 1 ? await app.db.query(TASKS.where("t.id", "=", runs.at(-1) ?? null)) : [];
  const { status, result, partial, error, finishedAt } = later ?? row;
  const task = { ...own, status, result, partial, error, finishedAt, ...(later && { answeredBy: later.id }) };
  // The last run was still waiting for this, so what it said is no answer.
  const unheard = beneath.find(
    (each) => runs.includes(each.askerTaskId ?? "") && (each.finishedAt ?? "") > (finishedAt ?? ""),
  );
  if (!unheard || status !== "succeeded") return { task, busy: [] };
  const cause =
    unheard.deliveryStatus === "delivered"
      ? "The run for a later message took it."
      : (unheard.deliveryError ?? unheard.error ?? "It was dismissed.");
  return {
    task: {
      ...task,
      status: unheard.deliveryStatus === "failed" ? "failed" : "cancelled",
      partial: result !== null,
      error: `It was waiting for task ${unheard.id}, whose result never came. ${cause}`,
      finishedAt: unheard.finishedAt,
    },
    busy: [],
  };
}
