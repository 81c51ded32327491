import type { ListSessionsInput, Session } from "@muster/protocol";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { ChevronDown, ChevronRight, MessagesSquare } from "lucide-react";
import { type ReactNode, useState } from "react";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { type ListedSession, SessionRow } from "./session-row.tsx";

export type SessionFilter = Pick<ListSessionsInput, "agentId" | "archived">;

/** The selected session, then each of its ancestors that the caller can see. */
function useLineage(selected: string | undefined): string[] {
  const api = useTRPCClient();
  const { data } = useQuery({
    queryKey: ["lineage", selected],
    placeholderData: (previous) => previous,
    queryFn: async (): Promise<string[]> => {
      const lineage: string[] = [];
      for (let sessionKey = selected; sessionKey;) {
        lineage.push(sessionKey);
        const session: Session | null = await api.sessions.get.query({ sessionKey }).catch(() => null);
        sessionKey = session?.parentSessionKey ?? undefined;
      }
      return lineage;
    },
  });
  return data ?? [];
}

/** A filter gives a flat list, since a session can match when its parent does not. */
export function SessionTree({ filter, selected }: { filter: SessionFilter; selected: string | undefined }): ReactNode {
  const lineage = useLineage(selected);
  const flat = filter.archived || filter.agentId !== undefined;
  return (
    <Level
      input={flat ? filter : { parentSessionKey: null }}
      empty={<Empty icon={MessagesSquare} title={filter.archived ? "No archived sessions" : "No sessions"} />}
      row={(session) =>
        flat ? (
          <SessionRow session={session} selected={selected} />
        ) : (
          <Branch session={session} selected={selected} lineage={lineage} />
        )
      }
    />
  );
}

function Level({
  input,
  empty,
  row,
}: {
  input: Partial<ListSessionsInput>;
  empty: ReactNode;
  row: (session: ListedSession) => ReactNode;
}): ReactNode {
  const query = useInfiniteQuery(useTRPC().sessions.list.infiniteQueryOptions(input, BY_CURSOR));
  return (
    <Paged query={query} empty={empty}>
      {(sessions) => (
        <ul className="space-y-0.5">
          {sessions.map((session) => (
            <li key={session.sessionKey}>{row(session)}</li>
          ))}
        </ul>
      )}
    </Paged>
  );
}

function Branch({
  session,
  selected,
  lineage,
}: {
  session: ListedSession;
  selected: string | undefined;
  lineage: string[];
}): ReactNode {
  const [chosen, setChosen] = useState<boolean>();
  const open = session.hasChildren && (chosen ?? lineage.includes(session.sessionKey));
  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <>
      <div className="flex">
        {session.hasChildren ? (
          <button
            type="button"
            aria-label={`Children of ${session.title}`}
            aria-expanded={open}
            onClick={() => setChosen(!open)}
            className="flex w-6 shrink-0 justify-center rounded-md pt-2 text-muted hover:bg-hover"
          >
            <Chevron />
          </button>
        ) : (
          <span className="w-6 shrink-0" />
        )}
        <SessionRow session={session} selected={selected} unfolded={open} />
      </div>
      {open && (
        <div className="mt-0.5 ml-3 border-l">
          <Level
            input={{ parentSessionKey: session.sessionKey }}
            empty={<p className="py-1 pl-8 text-xs text-muted">Its children are archived or hidden.</p>}
            row={(child) => <Branch session={child} selected={selected} lineage={lineage} />}
          />
        </div>
      )}
    </>
  );
}
