import type { Automation, Firing } from "@muster/protocol";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { History } from "lucide-react";
import type { ReactNode } from "react";
import { CodeBlock } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { formatSpend, formatDuration, formatTime } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Facts, Section } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Loaded, Paged } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useTRPC } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";
import { NextRun, OutcomeBadge } from "./automation-badges.tsx";
import { AutomationMenu } from "./automation-menu.tsx";
import { describeSchedule, formatFiringTime, textOfJson } from "./schedule-draft.ts";

const ORIGINS = { key: null, chat: "The agent, when asked", heartbeat: "The config", hook: "A call of /hooks/wake" };

const COLUMNS: Column<Firing>[] = [
  { header: "Due", grow: true, cell: (firing) => <FiringTime firing={firing} /> },
  { header: "Outcome", cell: (firing) => <OutcomeBadge firing={firing} /> },
  { header: "Tasks", from: "sm", end: true, cell: ({ tree }) => tree?.tasks },
  { header: "Cost", end: true, cell: ({ tree }) => tree && formatSpend(tree) },
];

function FiringTime({ firing: { dueAt, lastDueAt, manual, reason, task } }: { firing: Firing }): ReactNode {
  const { href } = useUrlState();
  const when = dueAt === lastDueAt ? formatTime(dueAt) : `${formatTime(dueAt)} to ${formatTime(lastDueAt)}`;
  return (
    <>
      {task ? (
        <Link href={href({ id: task.id })} className={`${ROW_TARGET} whitespace-normal!`}>
          {when}
          {manual && ", by hand"}
        </Link>
      ) : (
        when
      )}
      <p className={task ? "truncate text-xs text-muted" : "text-xs text-muted"}>
        {reason ??
          task?.error ??
          (task?.resultOmitted ? "The result is long. Open the task to read it." : task?.result)}
      </p>
    </>
  );
}

export function AutomationPanel({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const query = useQuery(useTRPC().automations.get.queryOptions({ id }));
  return (
    <Dialog place="right" title={query.data?.name ?? "Automation"} onClose={onClose}>
      <Loaded query={query}>{(automation) => <Detail automation={automation} />}</Loaded>
    </Dialog>
  );
}

function Recipient({ agentId, conversationRef }: { agentId: string; conversationRef: string }): ReactNode {
  const { data } = useQuery(useTRPC().conversations.list.queryOptions({ agentId, limit: 200 }));
  const found = data?.items.find((each) => each.conversationRef === conversationRef);
  return (
    <Link href={hrefOf("/conversations", { ref: conversationRef })}>
      {found ? `${found.label ?? found.peerId} on ${found.channel}` : "A conversation"}
    </Link>
  );
}

function Detail({ automation }: { automation: Automation }): ReactNode {
  const { id, schedule, nextAt, stoppedReason, sessionKey, conversationRef, timeoutSeconds, hookPath, task } =
    automation;
  const history = useInfiniteQuery(useTRPC().automations.history.infiniteQueryOptions({ id }, BY_CURSOR));
  return (
    <>
      <div className="flex items-center justify-between gap-2">
        <p className="font-medium">{describeSchedule(schedule)}</p>
        <AutomationMenu automation={automation} />
      </div>
      {stoppedReason && <Notice tone="bad">{stoppedReason}</Notice>}
      <Facts
        facts={{
          "Next run": (
            <>
              {nextAt && `${formatFiringTime(nextAt)}, `}
              <NextRun automation={automation} />
            </>
          ),
          Agent: automation.agentId,
          Session: sessionKey ? <SessionLink sessionKey={sessionKey} /> : "A fresh one each time",
          "Delivered to": conversationRef && (
            <Recipient agentId={automation.agentId} conversationRef={conversationRef} />
          ),
          "Time limit": timeoutSeconds && formatDuration(timeoutSeconds * 1000),
          "After downtime": !hookPath && (automation.catchUp ? "Fires once" : "Waits for its next time"),
          "Made by": ORIGINS[automation.origin],
          "Rights of": automation.keyName,
        }}
      />
      {hookPath && (
        <Section title="Post to">
          <CodeBlock label="address" text={location.origin + hookPath} />
        </Section>
      )}
      {Object.entries({
        Filter: schedule.kind === "webhook" && textOfJson(schedule.filter),
        "Task settings": textOfJson(task),
      }).map(
        ([title, text]) =>
          text && (
            <Section key={title} title={title}>
              <CodeBlock label={title.toLowerCase()} text={text} />
            </Section>
          ),
      )}
      <Section title="Message">
        <CodeBlock label="message" text={automation.message} />
      </Section>
      <Section title="History">
        <Paged query={history} empty={<Empty icon={History} title="It has not fired yet" />}>
          {(firings) => <Table label="History" columns={COLUMNS} rows={firings} rowKey={(firing) => firing.id} />}
        </Paged>
      </Section>
    </>
  );
}
