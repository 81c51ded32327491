import { grantMay, sessionKeyFor } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "../../ui/link.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useGateway, useTRPC } from "../gateway/api.ts";

/** A page can name many sessions, so a title is not read again whenever any session changes. */
const TITLE_FRESH_MS = 10_000;

export function mainSessionKey(agentId: string): string {
  return `agent:${agentId}:main`;
}

/** Gives the caller's own session with an agent, or the main one if they only read. */
export function useDefaultSession(): (agentId: string) => string {
  const { you } = useGateway();
  return (agentId) => (grantMay(you, "chat", agentId) ? sessionKeyFor(you, agentId) : mainSessionKey(agentId));
}

export function sessionHref(sessionKey: string): string {
  return hrefOf("/sessions", { key: sessionKey });
}

/** Shows the session's title, which it reads unless the caller has it. The key is in the tooltip. */
export function SessionLink({ sessionKey, title }: { sessionKey: string; title?: string }): ReactNode {
  const options = { enabled: title === undefined, staleTime: TITLE_FRESH_MS };
  const { data, error } = useQuery(useTRPC().sessions.get.queryOptions({ sessionKey }, options));
  const name = title ?? data?.title;
  if (!name && error) return <span title={sessionKey}>a session that is gone or hidden</span>;
  return (
    <Link href={sessionHref(sessionKey)} title={sessionKey}>
      {name ?? "a session"}
    </Link>
  );
}
