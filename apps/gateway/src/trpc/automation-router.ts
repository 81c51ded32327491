import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byId = procedure.input(protocol.byIdInput);

export const automationRouter = {
  /** The automations of the caller's agents. */
  list: procedure
    .input(protocol.listAutomationsInput.prefault({}))
    .query(({ ctx, input }) => core.listAutomations(ctx, input)),
  /** One automation. */
  get: byId.query(({ ctx, input }) => core.getAutomation(ctx, input)),
  /** Those that are not paused and cannot fire, each with the reason. */
  stopped: procedure.query(({ ctx }) => core.listStoppedAutomations(ctx)),
  /** An automation's firings, with those that were skipped or missed. */
  history: procedure.input(protocol.listFiringsInput).query(({ ctx, input }) => core.listFirings(ctx, input)),
  /** The next times at which a schedule would fire. */
  preview: procedure.input(protocol.previewScheduleInput).query(({ ctx, input }) => core.previewSchedule(ctx, input)),
  /** Makes an automation. Its firings have the caller's rights. */
  create: procedure
    .input(protocol.createAutomationInput)
    .mutation(({ ctx, input }) => core.createAutomation(ctx, input)),
  /**
   * Replaces every setting, so one that is left out returns to its default. Its firings then have the caller's rights.
   */
  update: procedure
    .input(protocol.updateAutomationInput)
    .mutation(({ ctx, input }) => core.updateAutomation(ctx, input)),
  /** Deletes an automation and its history. Its tasks stay. */
  remove: byId.mutation(({ ctx, input }) => core.removeAutomation(ctx, input)),
  /** Stops its schedule. Times that pass meanwhile are not made up, and a running task goes on. */
  pause: byId.mutation(({ ctx, input }) => core.pauseAutomation(ctx, input)),
  /** Starts its schedule again. Only the key that saved it, or an admin, can. */
  resume: byId.mutation(({ ctx, input }) => core.resumeAutomation(ctx, input)),
  /** Fires it now, with what both its key and the caller's allow. It is refused while the last firing is at work. */
  run: byId.mutation(({ ctx, input }) => core.runAutomation(ctx, input)),
};
