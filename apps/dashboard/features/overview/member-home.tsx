import { useQuery } from "@tanstack/react-query";
import { MessagesSquare, UsersRound } from "lucide-react";
import type { ReactNode } from "react";
import { buttonStyle } from "../../ui/button.tsx";
import { Link } from "../../ui/link.tsx";
import { Page, Section } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { useAgents } from "../agents/use-agents.ts";
import { useGateway, useMay, useTRPC } from "../gateway/api.ts";
import { sessionHref, useDefaultSession } from "../sessions/session-link.tsx";
import { SessionRow } from "../sessions/session-row.tsx";
import { WaitingForYou } from "../waiting/waiting-for-you.tsx";

/** The first page of someone who oversees nobody's work but their own. */
export function MemberHome(): ReactNode {
  const { you } = useGateway();
  const [agents, defaultSession, mayChat] = [useAgents(), useDefaultSession(), useMay("chat")];
  const chats = useQuery(useTRPC().sessions.list.queryOptions({ parentSessionKey: null, limit: 15 }));
  if (!mayChat) {
    return (
      <Page title="Home">
        <Empty icon={UsersRound} title="You are in no team yet">
          Ask an admin to add you to one. Its agents then appear here.
        </Empty>
      </Page>
    );
  }
  return (
    <Page title="Home" summary={`Hello, ${(you.person ?? you).name}.`}>
      <div className="flex flex-wrap gap-2">
        {agents.map(({ id, name: agent }, index) => (
          <Link
            key={id}
            href={sessionHref(defaultSession(id))}
            className={buttonStyle(index ? "secondary" : "primary")}
          >
            <MessagesSquare className="size-3.5" />
            Talk to {agent}
          </Link>
        ))}
      </div>
      <Section title="Waiting for you">
        <WaitingForYou empty={<p className="text-muted">Nothing waits for you.</p>} />
      </Section>
      <Section title="Your chats" action={<Link href="/sessions">All chats</Link>}>
        <Loaded query={chats}>
          {({ items }) => (
            <ul className="rounded-lg border p-1">
              {items.map((session) => (
                <li key={session.sessionKey}>
                  <SessionRow session={session} selected={undefined} to={sessionHref(session.sessionKey)} />
                </li>
              ))}
              {items.length === 0 && <li className="p-2 text-muted">None yet. Talk to an agent to start one.</li>}
            </ul>
          )}
        </Loaded>
      </Section>
    </Page>
  );
}
