import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byId = procedure.input(protocol.byIdInput);

export const automationRouter = {
  list: procedure
    .input(protocol.listAutomationsInput.prefault({}))
    .query(({ ctx, input }) => core.listAutomations(ctx, input)),
  get: byId.query(({ ctx, input }) => core.getAutomation(ctx, input)),
  stopped: procedure.query(({ ctx }) => core.listStoppedAutomations(ctx)),
  history: procedure.input(protocol.listFiringsInput).query(({ ctx, input }) => core.listFirings(ctx, input)),
  preview: procedure.input(protocol.previewScheduleInput).query(({ ctx, input }) => core.previewSchedule(ctx, input)),
  create: procedure
    .input(protocol.createAutomationInput)
    .mutation(({ ctx, input }) => core.createAutomation(ctx, input)),
  update: procedure
    .input(protocol.updateAutomationInput)
    .mutation(({ ctx, input }) => core.updateAutomation(ctx, input)),
  remove: byId.mutation(({ ctx, input }) => core.removeAutomation(ctx, input)),
  pause: byId.mutation(({ ctx, input }) => core.pauseAutomation(ctx, input)),
  resume: byId.mutation(({ ctx, input }) => core.resumeAutomation(ctx, input)),
  run: byId.mutation(({ ctx, input }) => core.runAutomation(ctx, input)),
};
