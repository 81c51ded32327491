import { textContent } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import { q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { appendMessage } from "../sessions/journal.ts";
import { inState } from "../sessions/run-states.ts";
import { NO_OUTPUT } from "../tasks/explain-failure.ts";
import { countRepair, type Ending, keepReply, parkTask, requeueTask } from "../tasks/ledger.ts";
import { outputCheck, readOutput } from "../tasks/output-schema.ts";
import { readInput, type TaskRow } from "../tasks/records.ts";
import { answerWithResult, anyTask, owedTo } from "./delivery.ts";
import { scheduleRun } from "./enqueue.ts";
import { finishTask, stopTree } from "./finish.ts";
import { abandonCalls } from "./open-calls.ts";
import { wouldDeadlock } from "./wait.ts";

/**
 * The model has ended its turn, or failed. That ends most tasks. A `whole` one that is still owed a result is parked
 * instead, and the result begins its next turn. One whose answer does not satisfy its output schema is asked again.
 */
export async function endTurn(app: App, tx: Tx, task: TaskRow, ending: Ending): Promise<void> {
  const mayGoOn = task.whole && ending.status === "succeeded";
  if (mayGoOn && task.answeredCalls > 0 && (await anyTask(tx, owedTo(task, null)))) return awaitResults(app, tx, task);
  const checked = mayGoOn && task.repairs !== null ? await checkOutput(app, tx, task, ending) : ending;
  if (checked) await finishTask(app, tx, task, checked);
}

/** How the task ends, or null if its model has been asked again. */
async function checkOutput(app: App, tx: Tx, task: TaskRow, ending: Ending): Promise<Ending | null> {
  const schema = (await readInput(tx, task.id))?.outputSchema ?? {};
  const output = readOutput(ending.result ?? "", await outputCheck(schema, app.config.current.limits));
  if ("json" in output) return { ...ending, result: output.json };
  const failure = askForRepair(app, tx, task, output.fault);
  if (failure) return failure;
  await closeTurn(app, tx, task, task.result);
  const text = `[Your answer does not satisfy the output schema. ${output.fault} Give the whole result again, as JSON.]`;
  appendMessage(app, tx, task.sessionKey, task.id, { role: "user", content: textContent(text) });
  scheduleRun(tx, await requeueTask(tx, task));
  return null;
}

/** Counts an answer that did not satisfy the schema. Returns how the task ends if the model may not try again. */
export function askForRepair(app: App, tx: Tx, task: TaskRow, fault: string): Ending | undefined {
  const limit = app.config.current.limits.outputRepairs;
  countRepair(tx, task.id);
  if ((task.repairs ?? 0) < limit) return undefined;
  const tries = `in ${limit + 1} tries (limits.outputRepairs)`;
  return {
    status: "failed",
    error: `${NO_OUTPUT} ${tries}. ${app.redactor.brief(fault)}`,
  };
}

async function closeTurn(app: App, tx: Tx, task: TaskRow, result: string | null): Promise<void> {
  await abandonCalls(app, tx, task, "the turn ended", false);
  keepReply(tx, task.id, { openCalls: null, result, modelWait: null });
}

async function awaitResults(app: App, tx: Tx, task: TaskRow): Promise<void> {
  // What it said before the results came must never pass for its answer.
  await closeTurn(app, tx, task, null);
  const parked = await parkTask(tx, task, { on: "task", taskId: null });
  if ((await answerWithResult(app, tx, parked)) || !(await wouldDeadlock(tx, parked, null))) return;
  // This wait has no time limit. A circle runs through a message of this tree that is queued behind a waiting run.
  const stuck = await tx.query(
    q
      .selectFrom("tasks as t")
      .innerJoin("tasks as h", (join) => join.onRef("h.sessionKey", "=", "t.sessionKey").on((eb) => eb.ref("h.head")))
      .select(["t.id as taskId", "t.sessionKey"])
      .where("t.rootTaskId", "=", task.rootTaskId ?? task.id)
      .where("t.status", "=", sql.lit("queued"))
      .where(inState("h", "parked")),
  );
  const error = "That session is waiting for this work, so it cannot take the message. Put it in your result instead.";
  for (const each of stuck) await stopTree(app, tx, each, { status: "cancelled", error }, false);
}
