"use client";
import type { ApprovalStatus, ListedApproval } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { ShieldCheck } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { ExactText } from "../../ui/exact-text.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useGateway, useMay, useTRPC } from "../gateway/api.ts";
import { BlockedHosts } from "../reach/blocked-hosts.tsx";
import { SessionLink } from "../sessions/session-link.tsx";
import { NotifyMeButton } from "../waiting/desktop-notifications.tsx";
import { QuestionCard, usePendingQuestions } from "../waiting/question-card.tsx";
import { ApprovalCard } from "./approval-card.tsx";
import { NewPrefixDialog } from "./prefix-dialog.tsx";
import { StandingApprovals } from "./standing-approvals.tsx";

const TONES: Record<ApprovalStatus, Tone> = {
  pending: "warn",
  allowed: "good",
  denied: "bad",
  expired: "neutral",
  cancelled: "neutral",
};

const COLUMNS: Column<ListedApproval>[] = [
  {
    header: "Command",
    grow: true,
    cell: ({ subject, reason, sessionKey, you }) => (
      <>
        <ExactText text={subject.tool ? `${subject.tool} ${subject.command}` : subject.command} />
        {you.seesSession && (
          <p className="truncate">
            <SessionLink sessionKey={sessionKey} />
          </p>
        )}
        {reason && <p className="wrap-anywhere text-muted">{reason}</p>}
      </>
    ),
  },
  { header: "Status", cell: ({ status }) => <Badge tone={TONES[status]}>{status}</Badge> },
  {
    header: "Decided by",
    from: "sm",
    cell: ({ decidedBy, decidedById }) => <span title={decidedById ?? undefined}>{decidedBy}</span>,
  },
  { header: "Asked", from: "sm", end: true, cell: ({ createdAt }) => <RelativeTime at={createdAt} /> },
];

export function ApprovalsPage(): ReactNode {
  const { view } = useUrlState().params;
  const { hostExec, sessions } = useGateway().you;
  const mayAdminister = useMay("administer");
  const questions = usePendingQuestions();
  const [adding, setAdding] = useState(false);
  return (
    <Page
      title="Approvals"
      summary="What an agent may not do by itself waits here until a person decides."
      actions={
        <>
          <NotifyMeButton />
          {hostExec && !sessions && <Button onClick={() => setAdding(true)}>Allow a prefix</Button>}
        </>
      }
    >
      {adding && <NewPrefixDialog onClose={() => setAdding(false)} />}
      <Tabs
        views={{
          "": "Waiting",
          standing: "Always allowed",
          history: "History",
          ...(mayAdminister && { blocked: "Blocked hosts" }),
        }}
      />
      {!view && questions.map((question) => <QuestionCard key={question.id} question={question} />)}
      {view === "standing" && <StandingApprovals />}
      {view === "blocked" && <BlockedHosts />}
      {view !== "standing" && view !== "blocked" && <Requests history={view === "history"} />}
    </Page>
  );
}

function Requests({ history }: { history: boolean }): ReactNode {
  const query = useInfiniteQuery(
    useTRPC().approvals.list.infiniteQueryOptions(history ? {} : { status: "pending" }, BY_CURSOR),
  );
  return (
    <Paged
      query={query}
      empty={
        <Empty
          icon={ShieldCheck}
          title={history ? "No approval has been asked for" : "Nothing is waiting for approval"}
        />
      }
    >
      {(items) =>
        history ? (
          <Table label="Approvals" columns={COLUMNS} rows={items} rowKey={(row) => row.id} />
        ) : (
          items.map((approval) => <ApprovalCard key={approval.id} approval={approval} />)
        )
      }
    </Paged>
  );
}
