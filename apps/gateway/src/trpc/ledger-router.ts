import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byId = procedure.input(protocol.byIdInput);
const byFilter = procedure.input(protocol.bulkInput);

export const ledgerRouter = {
  counts: procedure.query(({ ctx }) => core.countLedger(ctx)),
  series: procedure.input(protocol.seriesInput).query(({ ctx, input }) => core.getSeries(ctx, input)),
  waterfall: byId.query(({ ctx, input }) => core.getWaterfall(ctx, input)),
  cancel: byFilter.mutation(({ ctx, input }) => core.cancelTasks(ctx, input)),
  retry: byFilter.mutation(({ ctx, input }) => core.retryTasks(ctx, input)),
  dismissFailures: byFilter.mutation(({ ctx, input }) => core.dismissFailures(ctx, input)),
  dismissFailure: byId.mutation(({ ctx, input }) => core.dismissFailure(ctx, input)),
  restoreFailure: byId.mutation(({ ctx, input }) => core.restoreFailure(ctx, input)),
};
