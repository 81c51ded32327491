import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

export const reachRouters = {
  secrets: {
    list: procedure
      .input(protocol.recordPageInput.prefault({}))
      .query(({ ctx, input }) => core.listSecrets(ctx, input)),
    set: procedure.input(protocol.setSecretInput).mutation(({ ctx, input }) => core.setSecret(ctx, input)),
    delete: procedure.input(protocol.secretInput).mutation(({ ctx, input }) => core.deleteSecret(ctx, input)),
  },
  network: {
    reach: procedure.input(protocol.reachInput).query(({ ctx, input }) => core.getReach(ctx, input)),
    blocked: procedure
      .input(protocol.listBlockedHostsInput.prefault({}))
      .query(({ ctx, input }) => core.listBlockedHosts(ctx, input)),
    allow: procedure.input(protocol.allowHostInput).mutation(({ ctx, input }) => core.allowHost(ctx, input)),
  },
};
