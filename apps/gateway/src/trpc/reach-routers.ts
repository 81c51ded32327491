import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

export const reachRouters = {
  secrets: {
    /** Every stored secret, without its value. */
    list: procedure
      .input(protocol.recordPageInput.prefault({}))
      .query(({ ctx, input }) => core.listSecrets(ctx, input)),
    /** Stores a secret. What is left out stays as it is, but a new host needs the value again. */
    set: procedure.input(protocol.setSecretInput).mutation(({ ctx, input }) => core.setSecret(ctx, input)),
    /** Removes a secret. Running commands lose it too. */
    delete: procedure.input(protocol.secretInput).mutation(({ ctx, input }) => core.deleteSecret(ctx, input)),
  },
  network: {
    /** The hosts and secrets that an agent's commands have. */
    reach: procedure.input(protocol.reachInput).query(({ ctx, input }) => core.getReach(ctx, input)),
    /** The hosts that were refused in the last week. */
    blocked: procedure
      .input(protocol.listBlockedHostsInput.prefault({}))
      .query(({ ctx, input }) => core.listBlockedHosts(ctx, input)),
    /** Makes a standing approval for a host, and returns its id. */
    allow: procedure.input(protocol.allowHostInput).mutation(({ ctx, input }) => core.allowHost(ctx, input)),
  },
};
