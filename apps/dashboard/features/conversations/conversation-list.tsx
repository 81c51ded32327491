import type { Conversation } from "@muster/protocol";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { Inbox } from "lucide-react";
import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Code, FoldedId } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { FilterBar, SelectFilter, TextFilter } from "../../ui/filters.tsx";
import { Link } from "../../ui/link.tsx";
import { Facts, Section } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { oneOf, useUrlState } from "../../ui/url-state.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";
import { Outbox } from "./outbox.tsx";

const FILTERS = ["q", "channel", "agentId"];

const COLUMNS: Column<Conversation>[] = [
  { header: "Conversation", grow: true, cell: (row) => <Opener {...row} /> },
  { header: "Kind", from: "md", cell: ({ kind, threadId }) => <Badge>{threadId ? "thread" : kind}</Badge> },
  {
    header: "Channel",
    cell: ({ channel, account }) => (
      <>
        {channel} <span className="text-muted @max-lg:hidden">{account}</span>
      </>
    ),
  },
  { header: "Agent", from: "sm", cell: ({ agentId }) => agentId },
  { header: "Active", end: true, cell: ({ lastActive }) => <RelativeTime at={lastActive} /> },
];

function Opener({ conversationRef, label, peerId }: Conversation): ReactNode {
  return (
    <Link href={useUrlState().href({ ref: conversationRef })} className={ROW_TARGET}>
      {label ?? peerId}
    </Link>
  );
}

export function ConversationList(): ReactNode {
  const { params, set } = useUrlState();
  const agentIds = useAgentIds();
  const trpc = useTRPC();
  const names = useQuery(trpc.channels.names.queryOptions());
  const channels = names.data?.items ?? [];
  const filter = { query: params.q, channel: oneOf(channels, params.channel), agentId: params.agentId };
  const query = useInfiniteQuery(
    trpc.conversations.list.infiniteQueryOptions(filter, {
      ...BY_CURSOR,
      enabled: !params.channel || !names.isPending,
    }),
  );
  const chosen = query.data?.pages.flatMap((page) => page.items).find((each) => each.conversationRef === params.ref);
  const empty = FILTERS.some((name) => params[name]) ? (
    <Empty icon={Inbox} title="No conversation matches" />
  ) : (
    <Empty icon={Inbox} title="No conversations yet">
      One appears when someone writes to an agent on Telegram, Discord, Slack or a webhook.
    </Empty>
  );
  return (
    <>
      <FilterBar names={FILTERS}>
        <TextFilter name="q" label="Name or id" />
        <SelectFilter name="channel" label="Channel" blank="Any channel" options={channels} />
        <SelectFilter name="agentId" label="Agent" blank="Any agent" options={agentIds} />
      </FilterBar>
      <Paged query={query} empty={empty}>
        {(items) => (
          <Table label="Conversations" columns={COLUMNS} rows={items} rowKey={(row) => row.conversationRef} />
        )}
      </Paged>
      {params.ref && (
        <Dialog
          title={chosen?.label ?? chosen?.peerId ?? "Conversation"}
          place="right"
          onClose={() => set({ ref: "" })}
        >
          {chosen && <Address {...chosen} />}
          <Section title="Outbox">
            <Outbox conversationRef={params.ref} />
          </Section>
        </Dialog>
      )}
    </>
  );
}

function Address({
  channel,
  account,
  kind,
  peerId,
  threadId,
  agentId,
  sessionKey,
  conversationRef,
}: Conversation): ReactNode {
  return (
    <Facts
      facts={{
        Channel: `${channel}, account ${account}`,
        [kind === "group" ? "Group" : "Peer"]: <Code>{peerId}</Code>,
        Thread: threadId && <Code>{threadId}</Code>,
        Agent: agentId,
        Session: sessionKey && <SessionLink sessionKey={sessionKey} />,
        Reference: <FoldedId id={conversationRef} />,
      }}
    />
  );
}
