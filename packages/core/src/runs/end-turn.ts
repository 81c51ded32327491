import type { App } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import { type Ending, keepReply, parkTask } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";
import { answerWithResult, anyTask, owedTo } from "./delivery.ts";
import { finishTask } from "./finish.ts";
import { abandonCalls } from "./open-calls.ts";

/**
 * The model has ended its turn, or failed. That ends most tasks. A `whole` one that is still owed a result is parked
 * instead, and the result begins its next turn.
 */
export async function endTurn(app: App, tx: Tx, task: TaskRow, ending: Ending): Promise<void> {
  if (
    task.whole &&
    task.answeredCalls > 0 &&
    ending.status === "succeeded" &&
    (await anyTask(tx, owedTo(task, null)))
  ) {
    await abandonCalls(app, tx, task, "the turn ended", false);
    keepReply(tx, task.id, { openCalls: null, result: ending.result ?? task.result, modelWait: null });
    await answerWithResult(app, tx, await parkTask(tx, task, { on: "task", taskId: null }));
  } else await finishTask(app, tx, task, ending);
}
