"use client";
import { OUTBOX_STATUSES } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { FilterBar, SelectFilter } from "../../ui/filters.tsx";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Page } from "../../ui/page.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { hrefOf, oneOf, useUrlState } from "../../ui/url-state.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { describeOutboxProblem, useOutboxProblems } from "../overview/use-alerts.ts";
import { ChannelAccounts } from "./channel-accounts.tsx";
import { ConversationList } from "./conversation-list.tsx";
import { Outbox } from "./outbox.tsx";
import { Senders } from "./senders.tsx";

export function ConversationsPage(): ReactNode {
  const { params } = useUrlState();
  const views = { "": "Conversations", outbox: "Outbox", ...(useMay("administer") && { channels: "Channels" }) };
  const view = oneOf(Object.keys(views), params.view);
  return (
    <Page title="Conversations" summary="The chats in which people reach your agents, and what was sent there.">
      <Tabs views={views} />
      {!view && (
        <>
          <Attention />
          <ConversationList />
        </>
      )}
      {view === "outbox" && (
        <>
          <FilterBar names={["status"]}>
            <SelectFilter name="status" label="Status" blank="Any status" options={OUTBOX_STATUSES} />
          </FilterBar>
          <Outbox status={oneOf(OUTBOX_STATUSES, params.status)} />
        </>
      )}
      {view === "channels" && (
        <>
          <ChannelAccounts />
          <Senders />
        </>
      )}
    </Page>
  );
}

function Attention(): ReactNode {
  const trpc = useTRPC();
  const enabled = useMay("administer");
  const channels = useQuery(trpc.channels.list.queryOptions(undefined, { enabled })).data?.items;
  const senders = useQuery(trpc.senders.list.queryOptions({ approved: false, limit: 1 }, { enabled })).data?.items;
  const problems = useOutboxProblems().data?.items.map(describeOutboxProblem);
  const review = <Link href={hrefOf("/conversations", { view: "channels" })}>Review</Link>;
  return (
    <>
      {channels?.some(({ state }) => state === "failed") && (
        <Notice tone="warn" action={review}>
          A channel cannot connect.
        </Notice>
      )}
      {!!senders?.length && <Notice action={review}>Someone is waiting to be paired.</Notice>}
      {problems?.map(({ title, href }) => (
        <Notice key={href} tone="warn" action={<Link href={href}>Show them</Link>}>
          {title}.
        </Notice>
      ))}
    </>
  );
}
