import { checkHost, checkSingleSignOn, createCliCode, createSignInLink } from "@muster/core";
import { agentInput, cliCodeInput, signInLinkInput } from "@muster/protocol";
import { procedure } from "./procedure.ts";

/** What `muster dashboard` and `muster doctor` need. */
export const cliRouters = {
  auth: {
    /** Trades the caller's own key for a token that signs one browser in at `/auth/link`. */
    link: procedure.input(signInLinkInput).mutation(({ ctx, input }) => createSignInLink(ctx, input)),
    /** Makes the code for `muster login`. It is for a person who is signed in. */
    cliCode: procedure.input(cliCodeInput).mutation(({ ctx, input }) => createCliCode(ctx, input)),
  },
  doctor: {
    /** Checks an agent's workspace, programs and sandbox on the gateway that answers. */
    host: procedure.input(agentInput).query(({ ctx, input }) => checkHost(ctx, input)),
    /** Checks the identity provider. The answer is null if there is none. */
    signIn: procedure.query(({ ctx }) => checkSingleSignOn(ctx)),
  },
};
