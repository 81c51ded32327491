import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byId = procedure.input(protocol.byIdInput);

export const evalRouters = {
  versions: {
    list: procedure.input(protocol.agentInput).query(({ ctx, input }) => core.listVersions(ctx, input)),
    get: byId.query(({ ctx, input }) => core.getVersion(ctx, input)),
    draft: procedure.input(protocol.saveDraftInput).mutation(({ ctx, input }) => core.saveDraft(ctx, input)),
    makeCurrent: procedure.input(protocol.makeCurrentInput).mutation(({ ctx, input }) => core.makeCurrent(ctx, input)),
  },
  evals: {
    sets: procedure.query(({ ctx }) => core.listSets(ctx)),
    cases: procedure.input(protocol.listCasesInput).query(({ ctx, input }) => core.listCases(ctx, input)),
    addCase: procedure.input(protocol.addCaseInput).mutation(({ ctx, input }) => core.addCase(ctx, input)),
    updateCase: procedure.input(protocol.updateCaseInput).mutation(({ ctx, input }) => core.updateCase(ctx, input)),
    removeCase: byId.mutation(({ ctx, input }) => core.removeCase(ctx, input)),
    removeSet: procedure.input(protocol.setInput).mutation(({ ctx, input }) => core.removeSet(ctx, input)),
    import: procedure.input(protocol.importSetInput).mutation(({ ctx, input }) => core.importSet(ctx, input)),
    export: procedure.input(protocol.setInput).mutation(({ ctx, input }) => core.exportSet(ctx, input)),
    start: procedure.input(protocol.startEvalInput).mutation(({ ctx, input }) => core.startEval(ctx, input)),
    runs: procedure.input(protocol.listRunsInput.prefault({})).query(({ ctx, input }) => core.listEvalRuns(ctx, input)),
    report: byId.query(({ ctx, input }) => core.getEvalReport(ctx, input)),
    cancel: byId.mutation(({ ctx, input }) => core.cancelEval(ctx, input)),
  },
  feedback: {
    list: procedure
      .input(protocol.listFeedbackInput.prefault({}))
      .query(({ ctx, input }) => core.listFeedback(ctx, input)),
    give: procedure.input(protocol.giveFeedbackInput).mutation(({ ctx, input }) => core.giveFeedback(ctx, input)),
  },
};
