import type { SessionStatus } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { useSubscription } from "@trpc/tanstack-react-query";
import { ArrowLeft, EyeOff, PanelRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { IconButton } from "../../ui/button.tsx";
import { formatSpend } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Failure, Loading } from "../../ui/states.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { Chat } from "../chat/chat.tsx";
import { useTRPC } from "../gateway/api.ts";
import { CanvasPane } from "./canvas-pane.tsx";
import { ContextMeter } from "./context-meter.tsx";
import { SessionLink } from "./session-link.tsx";
import { SessionMenu } from "./session-menu.tsx";
import { kindOf } from "./session-row.tsx";
import { ShareButton } from "./share.tsx";

export function SessionView({ sessionKey }: { sessionKey: string }): ReactNode {
  const { href } = useUrlState();
  const trpc = useTRPC();
  const { data: status, error, refetch } = useQuery(trpc.sessions.status.queryOptions({ sessionKey }));
  const canvas = useSubscription(trpc.canvas.changes.subscriptionOptions({ sessionKey }, { enabled: !!status })).data;
  const [canvasHidden, setCanvasHidden] = useState(false);
  return (
    <>
      <header className="@container flex h-14 shrink-0 items-center gap-3 border-b pr-3 pl-4">
        <Link
          href={href({ key: "", message: "", find: "" })}
          aria-label="Back to the list"
          className="-m-2 rounded-md p-2 text-muted md:hidden"
        >
          <ArrowLeft />
        </Link>
        <div className="min-w-0 flex-1">
          {status && <Title status={status} />}
          {status && <Place status={status} />}
        </div>
        {status && <Meters status={status} />}
        {canvas?.empty === false && canvasHidden && (
          <IconButton label="Show the canvas" icon={PanelRight} onClick={() => setCanvasHidden(false)} />
        )}
        {status && <ShareButton session={status.session} />}
        {status && <SessionMenu session={status.session} />}
      </header>
      {status ? (
        <div className="@container min-h-0 flex-1">
          <div className="flex h-full flex-col-reverse @3xl:flex-row">
            <div className="flex min-h-0 min-w-0 flex-1 flex-col">
              <Chat status={status} />
            </div>
            {canvas?.empty === false && !canvasHidden && (
              <CanvasPane sessionKey={sessionKey} revision={canvas.revision} onClose={() => setCanvasHidden(true)} />
            )}
          </div>
        </div>
      ) : (
        <div className="p-4">{error ? <Failure error={error} retry={refetch} /> : <Loading />}</div>
      )}
    </>
  );
}

function Title({ status: { session, state } }: { status: SessionStatus }): ReactNode {
  return (
    <div className="flex items-center gap-2 overflow-hidden">
      <h2 title={session.sessionKey} className="truncate text-base font-semibold">
        {session.title}
      </h2>
      {state !== "idle" && <Badge tone={state === "running" ? "accent" : "warn"}>{state}</Badge>}
      {session.incognito && <Badge icon={EyeOff}>incognito</Badge>}
      {session.archived && <Badge>archived</Badge>}
      {session.ownerId && <Badge>owner: {session.ownerId}</Badge>}
    </div>
  );
}

function Place({ status: { session } }: { status: SessionStatus }): ReactNode {
  return (
    <p className="truncate text-xs text-muted">
      {session.personName && `${session.personName} with `}
      {kindOf(session)}
      {session.parentSessionKey && (
        <>
          {" of "}
          <SessionLink sessionKey={session.parentSessionKey} />
        </>
      )}
    </p>
  );
}

function Meters({ status: { session, model, runningModel, context } }: { status: SessionStatus }): ReactNode {
  const next = model ?? "No model";
  const models = runningModel && runningModel !== model ? `${runningModel} now, ${next} next` : next;
  return (
    <div className="shrink-0 text-right text-xs leading-5 text-muted">
      <ContextMeter used={context.usedTokens} size={context.windowTokens} />
      <p className="flex max-w-[45cqw] justify-end whitespace-pre tabular-nums">
        <span title={models} className="truncate @max-lg:hidden">
          {models}
        </span>
        <span className="@max-lg:hidden"> · </span>
        {formatSpend(session)}
      </p>
    </div>
  );
}
