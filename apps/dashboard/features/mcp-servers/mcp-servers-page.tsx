"use client";
import type { McpServerStatus } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Facts, Page } from "../../ui/page.tsx";
import { Empty, Failure, Loaded } from "../../ui/states.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

const STATUSES: Record<McpServerStatus["status"], [Tone, string]> = {
  connected: ["good", "connected"],
  needs_sign_in: ["warn", "needs a sign-in"],
  unavailable: ["bad", "unavailable"],
};

export function McpServersPage(): ReactNode {
  const servers = useQuery(useTRPC().mcp.list.queryOptions());
  return (
    <Page title="MCP servers" summary="Agents use these servers' tools. One sign-in serves every agent and gateway.">
      <ReturningSignIn />
      <Loaded query={servers}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={Plug} title="No MCP server is set up">
              Add one under mcp.servers in the config.
            </Empty>
          ) : (
            items.map((server) => <ServerCard key={server.name} server={server} />)
          )
        }
      </Loaded>
    </Page>
  );
}

/** A provider sends the browser back here with its answer in the query. The answer is used once, and leaves the address. */
function ReturningSignIn(): ReactNode {
  const [{ state, code, iss, error, error_description: cause }] = useState(useUrlState().params);
  const finish = useAction("mcp.finishSignIn", useTRPCClient().mcp.finishSignIn.mutate, { inline: true });
  const arrive = useEffectEvent(() => {
    if (!state) return;
    history.replaceState(null, "", location.pathname);
    if (code) finish.run({ state, code, iss });
  });
  useEffect(() => arrive(), []);
  if (state && error) {
    return (
      <Notice tone="bad" title="The provider did not sign Muster in">
        {cause ?? error}
      </Notice>
    );
  }
  if (finish.done) return <Notice tone="good">Signed in to {finish.done.output.name}.</Notice>;
  return <Failure error={finish.error} />;
}

function ServerCard({ server }: { server: McpServerStatus }): ReactNode {
  const { name, host, status, problem, tools, signedIn } = server;
  const { mcp } = useTRPCClient();
  const signIn = useAction("mcp.beginSignIn", mcp.beginSignIn.mutate, { onDone: ({ url }) => location.assign(url) });
  const signOut = useAction("mcp.signOut", mcp.signOut.mutate);
  const [tone, label] = STATUSES[status];
  return (
    <article aria-label={name} className="space-y-3 rounded-lg border p-4">
      <header className="flex flex-wrap items-center gap-2">
        <h2 className="font-semibold">{name}</h2>
        <Badge tone={tone}>{label}</Badge>
        <div className="ml-auto flex gap-2">
          {status === "needs_sign_in" && (
            <ActionButton
              variant="primary"
              action={signIn}
              input={{ name, redirectUrl: `${location.origin}/mcp-servers` }}
            >
              {signedIn ? "Sign in again" : "Sign in"}
            </ActionButton>
          )}
          {signedIn && (
            <ActionButton action={signOut} input={{ name }}>
              Sign out
            </ActionButton>
          )}
        </div>
      </header>
      <Facts
        facts={{
          Where: host ?? "A program on each gateway",
          Problem: problem,
          "Signed in": signedIn && (
            <>
              by {signedIn.by}, <RelativeTime at={signedIn.at} />
            </>
          ),
          Tools: tools.length > 0 && tools.join(", "),
        }}
      />
    </article>
  );
}
