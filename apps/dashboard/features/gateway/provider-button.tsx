import type { SignInFailure } from "@muster/protocol";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Failure } from "../../ui/states.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { postAuth } from "./auth.ts";

const REFUSALS: Record<SignInFailure, string> = {
  stale: "That sign-in was finished already, began in another browser, or took too long. Try again.",
  denied: "The identity provider did not let you in.",
  provider: "The identity provider's answer could not be used. Try again, or ask an admin to look in the audit trail.",
  overage: "You are in too many groups for the identity provider to send them. Ask an admin.",
  unmapped: "None of your groups gives access here. Ask an admin to add you to a team.",
  left: "Your access here has ended.",
  invitation: "That invitation was used already, has expired, or was replaced. Ask an admin for a new one.",
  taken: "That account belongs to another person here, so it cannot take this invitation.",
};

/** Why the sign-in that this browser has just come back from failed. */
export function Refusal(): ReactNode {
  const { refused = "" } = useUrlState().params;
  return Object.hasOwn(REFUSALS, refused) && <Notice tone="bad">{REFUSALS[refused as SignInFailure]}</Notice>;
}

interface Start {
  /** The page to come back to. */
  next: string;
  invitation?: string;
}

export function ProviderButton({ provider, ...start }: Start & { provider: string }): ReactNode {
  const action = useAction("auth.provider", (body: Start) => postAuth<{ url: string }>("oidc/start", body), {
    inline: true,
    onDone: ({ url }) => location.assign(url),
  });
  return (
    <>
      <ActionButton action={action} input={start} variant="primary">
        <span className="truncate">Continue with {provider}</span>
      </ActionButton>
      <Failure error={action.error} />
    </>
  );
}
