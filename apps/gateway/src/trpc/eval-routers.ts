import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byId = procedure.input(protocol.byIdInput);

export const evalRouters = {
  versions: {
    /** An agent's versions and drafts, newest first, with their figures. The first page also has the current one. */
    list: procedure.input(protocol.listVersionsInput).query(({ ctx, input }) => core.listVersions(ctx, input)),
    /** One version, with its files, skills and tools. */
    get: byId.query(({ ctx, input }) => core.getVersion(ctx, input)),
    /** Stores a version that differs from the current one in what is given. */
    draft: procedure.input(protocol.saveDraftInput).mutation(({ ctx, input }) => core.saveDraft(ctx, input)),
    /**
     * Writes a version's prompt files, and sets its model and thinking level. Skills and tools stay as they are, and
     * `left` names those that still differ.
     */
    makeCurrent: procedure.input(protocol.makeCurrentInput).mutation(({ ctx, input }) => core.makeCurrent(ctx, input)),
  },
  evals: {
    /** The stored sets of cases. */
    sets: procedure.query(({ ctx }) => core.listSets(ctx)),
    /** The cases of a set, or those made from a task. Give `set` or `taskId`. */
    cases: procedure.input(protocol.listCasesInput).query(({ ctx, input }) => core.listCases(ctx, input)),
    /** Makes a task a case. */
    addCase: procedure.input(protocol.addCaseInput).mutation(({ ctx, input }) => core.addCase(ctx, input)),
    /** Changes a case's checks, or moves it to another set. */
    updateCase: procedure.input(protocol.updateCaseInput).mutation(({ ctx, input }) => core.updateCase(ctx, input)),
    /** Removes a case. */
    removeCase: byId.mutation(({ ctx, input }) => core.removeCase(ctx, input)),
    /** Removes a set, and says how many cases it had. Its tasks and runs stay. */
    removeSet: procedure.input(protocol.setInput).mutation(({ ctx, input }) => core.removeSet(ctx, input)),
    /** Stores written cases in place of the set of that name. A set that has cases from tasks is never replaced. */
    import: procedure.input(protocol.importSetInput).mutation(({ ctx, input }) => core.importSet(ctx, input)),
    /** A set as a file that needs none of its tasks. `notices` says what was left out. */
    export: procedure.input(protocol.setInput).mutation(({ ctx, input }) => core.exportSet(ctx, input)),
    /** Runs a set on a version, or compares two. A run has at most 4,000 trials. */
    start: procedure.input(protocol.startEvalInput).mutation(({ ctx, input }) => core.startEval(ctx, input)),
    /** The latest 50 runs. */
    runs: procedure.input(protocol.listRunsInput.prefault({})).query(({ ctx, input }) => core.listEvalRuns(ctx, input)),
    /** A run's scores, with its comparison. */
    report: byId.query(({ ctx, input }) => core.getEvalReport(ctx, input)),
    /** Stops a run. */
    cancel: byId.mutation(({ ctx, input }) => core.cancelEval(ctx, input)),
  },
  feedback: {
    /** The marks on a task or in a session, newest first. */
    list: procedure
      .input(protocol.listFeedbackInput.prefault({}))
      .query(({ ctx, input }) => core.listFeedback(ctx, input)),
    /** Marks a task's reply as good or bad. Each person or key has one mark on a task. */
    give: procedure.input(protocol.giveFeedbackInput).mutation(({ ctx, input }) => core.giveFeedback(ctx, input)),
  },
};
