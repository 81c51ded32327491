"use client";
import { roleMay } from "@muster/protocol";
import { QueryClientProvider, useQuery } from "@tanstack/react-query";
import { type ReactNode, useCallback, useEffect, useState } from "react";
import { useAction } from "../../ui/action.tsx";
import { DraftOwner, forgetDrafts } from "../../ui/drafts.ts";
import { Loaded } from "../../ui/states.tsx";
import { Toaster } from "../../ui/toast.tsx";
import { GatewayContext, TRPCProvider, useTRPC } from "./api.ts";
import { postAuth } from "./auth.ts";
import { connect, type Connection } from "./connection.ts";
import { SignIn } from "./sign-in.tsx";
import { useActivity } from "./use-activity.ts";

interface Props {
  onSignedOut: () => void;
  children: ReactNode;
}

/** Shows its children to someone who is signed in, and the sign-in form to anyone else. */
export function GatewayProvider({ children }: { children: ReactNode }): ReactNode {
  const [signedOut, setSignedOut] = useState(false);
  const onSignedOut = useCallback(() => setSignedOut(true), []);
  return (
    <>
      {signedOut ? (
        <SignIn onSignedIn={() => setSignedOut(false)} />
      ) : (
        <Connected onSignedOut={onSignedOut}>{children}</Connected>
      )}
      <Toaster />
    </>
  );
}

function Connected({ onSignedOut, children }: Props): ReactNode {
  const [connection, setConnection] = useState<Connection>();
  const [connected, setConnected] = useState(true);
  useEffect(() => {
    const opened = connect({ onConnected: setConnected, onSignedOut });
    // oxlint-disable-next-line react/set-state-in-effect -- a socket can be opened only in the browser, after the render
    setConnection(opened);
    return () => void opened.close();
  }, [onSignedOut]);

  if (!connection) return null;
  return (
    <QueryClientProvider client={connection.queries}>
      <TRPCProvider trpcClient={connection.api} queryClient={connection.queries}>
        <Identified connected={connected} onSignedOut={onSignedOut}>
          {children}
        </Identified>
      </TRPCProvider>
    </QueryClientProvider>
  );
}

function Identified({ connected, onSignedOut, children }: Props & { connected: boolean }): ReactNode {
  const info = useQuery({
    ...useTRPC().system.info.queryOptions(),
    // A role that cannot read follows no stream, so no dropped socket tells it that its key has been revoked.
    refetchInterval: ({ state }) => (state.data && !roleMay(state.data.you.role, "read") ? 3000 : false),
  });
  const signOut = useAction("auth.signOut", (body: object) => postAuth("sign-out", body), {
    onDone() {
      forgetDrafts();
      onSignedOut();
    },
  });
  const { data, refetch } = info;
  useActivity(data !== undefined && roleMay(data.you.role, "read"));

  // A revoked key looks like any dropped socket, until the gateway is asked.
  useEffect(() => {
    if (!connected) void refetch({ cancelRefetch: false });
  }, [connected, refetch]);

  if (data) {
    return (
      <GatewayContext value={{ ...data, connected, signOut: () => signOut.run({}) }}>
        <DraftOwner value={data.you.id}>{children}</DraftOwner>
      </GatewayContext>
    );
  }
  return (
    <main className="mx-auto max-w-md px-4 pt-[30dvh]">
      <Loaded query={info}>{() => null}</Loaded>
    </main>
  );
}
