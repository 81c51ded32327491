import type { Session } from "@muster/protocol";
import { CirclePause, EyeOff, LoaderCircle, Pin } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "../../ui/link.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useGateway } from "../gateway/api.ts";

export const LIST_LINK =
  "block min-w-0 flex-1 rounded-md px-2 py-1.5 -outline-offset-2 hover:bg-hover aria-[current=true]:bg-accent/10";

/** Markdown's bold, code and headings, which one line of plain text is better without. */
const MARKUP = /\*\*|`|(?<=^| )#{1,6} /g;

/** What the session is, beside its title. */
export function kindOf({ kind, agentId }: Session): string {
  return kind === "main" ? "Main session" : kind === "subagent" ? `${agentId}, as a sub-agent` : agentId;
}

export type ListedSession = Session & { waitsBeneath?: true };

interface RowProps {
  session: ListedSession;
  selected: string | undefined;
  /** Its children are shown, each with its own state. */
  unfolded?: boolean;
  /** For a row that is not on the Sessions page. */
  to?: string;
}

export function SessionRow({ session, selected, unfolded, to }: RowProps): ReactNode {
  const { person } = useGateway().you;
  const { href } = useUrlState();
  const { sessionKey, state, title, lastLine } = session;
  return (
    <Link
      href={to ?? href({ key: sessionKey, message: "", find: "" })}
      aria-current={sessionKey === selected}
      className={LIST_LINK}
    >
      <span className="flex items-center gap-1.5">
        <span className="truncate font-medium">{title}</span>
        {session.personName && session.personName !== person?.name && (
          <span className="max-w-24 shrink-0 truncate text-xs text-muted">{session.personName}</span>
        )}
        {session.pinned && <Pin role="img" aria-label="Pinned" className="size-3 text-muted" />}
        {session.incognito && <EyeOff role="img" aria-label="Incognito" className="size-3 text-muted" />}
        {state === "running" && (
          <LoaderCircle role="img" aria-label="Running" className="size-3 text-accent motion-safe:animate-spin" />
        )}
        {state === "waiting" && <CirclePause role="img" aria-label="Waiting" className="size-3 text-warn" />}
        {session.waitsBeneath && !unfolded && state !== "waiting" && (
          <CirclePause role="img" aria-label="A sub-agent is waiting" className="size-3 text-warn" />
        )}
        <span className="ml-auto text-xs">
          <RelativeTime at={session.lastActive} />
        </span>
      </span>
      <span className="block truncate text-xs text-muted">{lastLine?.replaceAll(MARKUP, "") ?? kindOf(session)}</span>
    </Link>
  );
}
