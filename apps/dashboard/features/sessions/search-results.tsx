import type { Page, SearchHit } from "@muster/protocol";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "../../ui/link.tsx";
import { BY_CURSOR, Paged } from "../../ui/states.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { LIST_LINK, SessionRow } from "./session-row.tsx";
import type { SessionFilter } from "./session-tree.tsx";

const HEADING = "px-2 pt-2 pb-1 text-xs font-medium text-muted";
const ROLES: Record<SearchHit["role"], string> = { user: "User", assistant: "Agent", toolResult: "Tool" };

export function SearchResults({
  query,
  filter,
  selected,
}: {
  query: string;
  filter: SessionFilter;
  selected: string | undefined;
}): ReactNode {
  const { sessions } = useTRPC();
  const options = { placeholderData: keepPreviousData, staleTime: 0, refetchOnWindowFocus: false };
  const api = useTRPCClient();
  const named = useInfiniteQuery(
    sessions.list.infiniteQueryOptions({ ...filter, search: query, limit: 10 }, { ...options, ...BY_CURSOR }),
  );
  const found = useInfiniteQuery({
    ...options,
    ...BY_CURSOR,
    queryKey: ["hits", query],
    initialPageParam: null as string | null,
    queryFn: async ({ pageParam: cursor }): Promise<Page<SearchHit>> => {
      const { results, nextCursor } = await api.sessions.search.query({ query, cursor });
      return { items: results, nextCursor };
    },
  });
  return (
    <>
      <Paged query={named} empty={null}>
        {(items) => (
          <>
            <h2 className={HEADING}>By title or key</h2>
            {items.map((session) => (
              <SessionRow key={session.sessionKey} session={session} selected={selected} />
            ))}
          </>
        )}
      </Paged>
      <h2 className={HEADING}>In messages, across all agents</h2>
      <Paged query={found} empty={<p className="px-2 text-muted">No message matches.</p>}>
        {(hits) => hits.map((hit) => <Hit key={`${hit.messageId} ${hit.sessionKey}`} hit={hit} />)}
      </Paged>
    </>
  );
}

function Hit({ hit: { sessionKey, title, messageId, role, snippet, highlights, at } }: { hit: SearchHit }): ReactNode {
  const { params, href } = useUrlState();
  const cuts = [0, ...highlights.flat()];
  const parts = cuts.map((start, index) => snippet.slice(start, cuts[index + 1]));
  return (
    <Link
      href={href({ key: sessionKey, message: messageId, find: parts[1] })}
      aria-current={params.key === sessionKey && params.message === messageId}
      className={LIST_LINK}
    >
      <span className="flex items-baseline gap-2 text-xs text-muted">
        <span className="flex-1 truncate">
          {ROLES[role]} in <span className="font-medium text-ink">{title}</span>
        </span>
        <RelativeTime at={at} />
      </span>
      <span className="mt-0.5 block wrap-anywhere">
        {parts.map((part, index) =>
          index % 2 ? (
            <mark key={index} className="rounded-sm bg-warn/25 font-medium text-ink">
              {part}
            </mark>
          ) : (
            part
          ),
        )}
      </span>
    </Link>
  );
}
