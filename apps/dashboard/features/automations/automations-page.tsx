"use client";
import type { Automation } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { CalendarClock, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../../ui/button.tsx";
import { Link } from "../../ui/link.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { TaskPanel } from "../tasks/task-panel.tsx";
import { NextRun, OutcomeBadge } from "./automation-badges.tsx";
import { AutomationEditor } from "./automation-editor.tsx";
import { AutomationMenu } from "./automation-menu.tsx";
import { AutomationPanel } from "./automation-panel.tsx";
import { describeSchedule } from "./schedule-draft.ts";

const COLUMNS: Column<Automation>[] = [
  { header: "Automation", grow: true, cell: (automation) => <AutomationName automation={automation} /> },
  { header: "Agent", from: "md", cell: ({ agentId }) => agentId },
  { header: "Next run", cell: (automation) => <NextRun automation={automation} /> },
  { header: "Last outcome", from: "sm", cell: ({ lastFiring }) => lastFiring && <OutcomeBadge firing={lastFiring} /> },
  {
    header: "Last due",
    from: "md",
    cell: ({ lastFiring }) => lastFiring && <RelativeTime at={lastFiring.lastDueAt} />,
  },
  { header: "Actions", end: true, cell: (automation) => <AutomationMenu automation={automation} /> },
];

const NONE = (
  <Empty icon={CalendarClock} title="No automations yet">
    An automation sends an agent a message on a schedule or a webhook, and can deliver the result to a chat.
  </Empty>
);

function AutomationName({ automation: { id, name, schedule, stoppedReason } }: { automation: Automation }): ReactNode {
  const { href } = useUrlState();
  return (
    <>
      <Link href={href({ automation: id })} className={ROW_TARGET}>
        {name}
      </Link>
      <p className="truncate text-xs text-muted">
        {stoppedReason ? <span className="text-bad">{stoppedReason}</span> : describeSchedule(schedule)}
      </p>
    </>
  );
}

export function AutomationsPage(): ReactNode {
  const { params, set } = useUrlState();
  const query = useInfiniteQuery(useTRPC().automations.list.infiniteQueryOptions({}, BY_CURSOR));
  const mayOperate = useMay("operate");
  const [creating, setCreating] = useState(false);
  return (
    <Page
      title="Automations"
      summary="Work that starts on a schedule or a webhook. Each firing is a task."
      actions={
        mayOperate && (
          <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
            New automation
          </Button>
        )
      }
    >
      <Paged query={query} empty={NONE}>
        {(items) => <Table label="Automations" columns={COLUMNS} rows={items} rowKey={({ id }) => id} />}
      </Paged>
      {creating && <AutomationEditor onClose={() => setCreating(false)} />}
      {params.automation && !params.id && (
        <AutomationPanel id={params.automation} onClose={() => set({ automation: "" })} />
      )}
      <TaskPanel />
    </Page>
  );
}
