import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byId = procedure.input(protocol.byIdInput);
const byFilter = procedure.input(protocol.bulkInput);

export const ledgerRouter = {
  /** Exact counts of what runs, waits or needs attention. */
  counts: procedure.query(({ ctx }) => core.countLedger(ctx)),
  /** Tasks, failures, cost and times for each step of a period. It is quickest when steps begin on whole hours. */
  series: procedure.input(protocol.seriesInput).query(({ ctx, input }) => core.getSeries(ctx, input)),
  /**
   * A task's model calls, tool calls, waits and children, with times and costs, and advice on a failure. It has up to
   * 1,000 steps and 200 children. A compaction's cost is in the task's total, and on no step.
   */
  waterfall: byId.query(({ ctx, input }) => core.getWaterfall(ctx, input)),
  /**
   * Cancels many tasks. With `ids` it acts on those and no other, and lists under `refused` any that has changed since.
   * With a `filter`, `nextCursor` leads to the rest. Each task changes in a transaction of its own.
   */
  cancel: byFilter.mutation(({ ctx, input }) => core.cancelTasks(ctx, input)),
  /**
   * Retries many tasks, oldest first. If an agent's queue is full it stops with `halted`, so that no later message
   * overtakes. It leaves out a task that has been retried, and work whose parent or root ended without success.
   */
  retry: byFilter.mutation(({ ctx, input }) => core.retryTasks(ctx, input)),
  /** Takes many failures off what needs attention. */
  dismissFailures: byFilter.mutation(({ ctx, input }) => core.dismissFailures(ctx, input)),
  /** Takes a task that failed, timed out or was lost off what needs attention, for everyone. */
  dismissFailure: byId.mutation(({ ctx, input }) => core.dismissFailure(ctx, input)),
  /** Puts such a task back. */
  restoreFailure: byId.mutation(({ ctx, input }) => core.restoreFailure(ctx, input)),
};
