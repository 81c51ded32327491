import { checkHost, checkSingleSignOn, createCliCode, createSignInLink } from "@muster/core";
import { agentInput, cliCodeInput, signInLinkInput } from "@muster/protocol";
import { procedure } from "./procedure.ts";

/** What `muster dashboard` and `muster doctor` need. */
export const cliRouters = {
  auth: {
    link: procedure.input(signInLinkInput).mutation(({ ctx, input }) => createSignInLink(ctx, input)),
    cliCode: procedure.input(cliCodeInput).mutation(({ ctx, input }) => createCliCode(ctx, input)),
  },
  doctor: {
    host: procedure.input(agentInput).query(({ ctx, input }) => checkHost(ctx, input)),
    signIn: procedure.query(({ ctx }) => checkSingleSignOn(ctx)),
  },
};
