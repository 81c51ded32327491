"use client";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, Suspense, useEffect, useSyncExternalStore } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Link } from "../../ui/link.tsx";
import { Failure, Loaded } from "../../ui/states.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { postAuth, useSignInMethods } from "./auth.ts";
import { Door } from "./door.tsx";
import { ProviderButton, Refusal } from "./provider-button.tsx";

function onHashChange(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

/** Opening it spends nothing, since a mail scanner may open it first. */
export function JoinPage(): ReactNode {
  const token = useSyncExternalStore(
    onHashChange,
    () => location.hash.slice(1),
    () => null,
  );
  return (
    <Door title="Join Muster" hint={<Link href="/">Sign in another way</Link>}>
      <Suspense>{token ? <Invited key={token} token={token} /> : token === "" && <NoInvitation />}</Suspense>
    </Door>
  );
}

/** The provider sends the browser back here, so that a refusal shows even if it is signed in as somebody else. */
function NoInvitation(): ReactNode {
  const { back, refused } = useUrlState().params;
  useEffect(() => {
    if (back && !refused) location.replace("/");
  }, [back, refused]);
  return back ? <Refusal /> : <p>This link is not whole. Copy all of it from your invitation.</p>;
}

function Invited({ token }: { token: string }): ReactNode {
  const methods = useSignInMethods();
  const invitation = useQuery({
    queryKey: ["auth", "invitation", token],
    queryFn: () => postAuth<{ name: string }>("invitation", { token }),
    networkMode: "always",
    staleTime: Infinity,
    retry: false,
  });
  const join = useAction("auth.join", (body: { token: string }) => postAuth("join", body), {
    inline: true,
    onDone: () => location.replace("/"),
  });
  if (invitation.error) return <Failure error={invitation.error} />;
  return (
    <Loaded query={invitation}>
      {({ name }) => (
        <>
          <p className="wrap-anywhere">
            This link signs you in as <strong>{name}</strong>. It works once.
          </p>
          <Loaded query={methods}>
            {({ provider }) =>
              provider ? (
                <ProviderButton provider={provider} next="/join?back=1" invitation={token} />
              ) : (
                <ActionButton action={join} input={{ token }} variant="primary">
                  Continue
                </ActionButton>
              )
            }
          </Loaded>
          <Failure error={join.error} />
        </>
      )}
    </Loaded>
  );
}
