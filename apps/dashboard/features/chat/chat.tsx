import { errorOf, fullHistory } from "@muster/client";
import type { History, SessionStatus } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { ArrowDown, EyeOff, MessagesSquare } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { Button } from "../../ui/button.tsx";
import { Notice } from "../../ui/notice.tsx";
import { BY_CURSOR, Empty, Failure, Loading } from "../../ui/states.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { ProviderSetup } from "../agents/provider-setup.tsx";
import { useAgents } from "../agents/use-agents.ts";
import { useMay, useTRPCClient } from "../gateway/api.ts";
import { useMayWrite } from "../sessions/use-may-write.ts";
import { Composer } from "./composer.tsx";
import { inOrder, rowsOf } from "./rows.ts";
import { RunState } from "./run-state.tsx";
import { Transcript } from "./transcript.tsx";
import { useOpenTasks } from "./use-open-tasks.ts";
import { useSessionEvents } from "./use-session-events.ts";

const PAGE_SIZE = 100;
/** How far up the reader must be for the newest message to count as out of sight. */
const AWAY_PX = 200;

/** History is read once and then followed by events. A reset, or a stream that failed, starts both afresh. */
export function Chat({ status }: { status: SessionStatus }): ReactNode {
  const { sessionKey, incognito } = status.session;
  const api = useTRPCClient();
  const [reading, setReading] = useState(0);
  const readAgain = (): void => setReading((count) => count + 1);
  const { data, error, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    ...BY_CURSOR,
    queryKey: ["transcript", sessionKey, reading],
    queryFn: ({ pageParam }): Promise<History> =>
      fullHistory(api.sessions.history, { sessionKey, limit: PAGE_SIZE, cursor: pageParam }),
    initialPageParam: null as string | null,
    // A second read would hold messages that the events have already brought.
    staleTime: "static",
    gcTime: 0,
  });

  const sought = Number(useUrlState().params.message);
  const oldest = Number(data?.pages.at(-1)?.items[0]?.id);
  useEffect(() => {
    if (sought < oldest && hasNextPage && !isFetching && !error) void fetchNextPage();
  }, [sought, oldest, hasNextPage, isFetching, error, fetchNextPage]);

  if (!data?.pages[0]) {
    if (error && incognito && errorOf(error).type === "not_found") {
      return (
        <Empty icon={EyeOff} title="This session is incognito">
          Only the key that created it can read it.
        </Empty>
      );
    }
    return <div className="p-4">{error ? <Failure error={error} retry={readAgain} /> : <Loading />}</div>;
  }
  return (
    <Conversation key={reading} status={status} newest={data.pages[0]} pages={data.pages} readAgain={readAgain}>
      <Failure error={error} />
      {hasNextPage && (
        <Button className="self-center" disabled={isFetching} onClick={() => void fetchNextPage()}>
          Show older messages
        </Button>
      )}
    </Conversation>
  );
}

interface ConversationProps {
  status: SessionStatus;
  newest: History;
  pages: History[];
  readAgain: () => void;
  /** Shown above the oldest message. */
  children: ReactNode;
}

function Conversation({ status, newest, pages, readAgain, children }: ConversationProps): ReactNode {
  const { sessionKey, agentId, model, resetPending } = status.session;
  const [mayChat, mayWrite] = [useMay("chat"), useMayWrite(status.session)];
  const modelProblem = useAgents().find((agent) => agent.id === agentId)?.modelProblem;
  const { items, tasks, live, error } = useSessionEvents(sessionKey, newest.lastEventId, readAgain);
  const { running, queued } = useOpenTasks(sessionKey, tasks);
  const rows = useMemo(() => rowsOf([...pages.toReversed().flatMap(inOrder), ...items]), [pages, items]);
  const needsModel = model === null && modelProblem;
  const region = useRef<HTMLDivElement>(null);
  const [away, setAway] = useState(false);
  const showNewest = (): void => region.current?.scrollTo({ top: 0 });

  return (
    <>
      {/* A reversed column stays at the newest message without script, and holds still once the reader scrolls up. */}
      <div
        ref={region}
        onScroll={(event) => setAway(event.currentTarget.scrollTop < -AWAY_PX)}
        role="region"
        aria-label="Transcript"
        tabIndex={0}
        className="relative flex min-h-0 flex-1 flex-col-reverse overflow-y-auto -outline-offset-2"
      >
        <div className="mx-auto flex w-full max-w-3xl shrink-0 grow flex-col gap-4 p-4 md:py-6">
          {children}
          {rows.length === 0 && !running && !needsModel && (
            <div className="my-auto">
              <Empty icon={MessagesSquare} title="No messages yet">
                {mayWrite && `Give ${agentId} something to do, or send /tools to see what it may use.`}
              </Empty>
            </div>
          )}
          <Transcript
            sessionKey={sessionKey}
            rows={rows}
            live={live}
            running={running}
            mayFork={Boolean(mayWrite) && status.session.depth === 0 && status.session.kind !== "replay"}
          />
          <RunState status={status} last={rows.at(-1)} live={live} running={running} queued={queued} />
          {needsModel && <ProviderSetup problem={needsModel} />}
          <Failure error={error} retry={readAgain} />
        </div>
      </div>
      <div className="relative mx-auto flex w-full max-w-3xl flex-col gap-2 px-4 pb-4">
        {away && (
          <Button icon={ArrowDown} className="absolute -top-10 self-center" onClick={showNewest}>
            Newest
          </Button>
        )}
        {resetPending && (
          <Notice tone="warn" title="This session is reset when its run ends">
            The messages above then leave the chat and the model's context. Queued messages run afterwards.
          </Notice>
        )}
        {mayWrite && <Composer status={status} running={running} onSend={showNewest} />}
        {mayChat && mayWrite === false && (
          <p className="text-center text-xs text-muted">You can read this session, but not write in it.</p>
        )}
        {newest.redacted && (
          <p className="text-center text-xs text-muted">
            Your role sees this transcript with credentials masked, and without images.
          </p>
        )}
      </div>
    </>
  );
}
