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
  feedback: {
    list: procedure
      .input(protocol.listFeedbackInput.prefault({}))
      .query(({ ctx, input }) => core.listFeedback(ctx, input)),
    give: procedure.input(protocol.giveFeedbackInput).mutation(({ ctx, input }) => core.giveFeedback(ctx, input)),
  },
};
