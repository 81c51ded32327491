"use client";
import type { NotificationDelivery, NotificationRule, NotificationRules } from "@muster/protocol";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { Bell, Pencil, Plus, Send, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Link } from "../../ui/link.tsx";
import { Menu } from "../../ui/menu.tsx";
import { Page, Section } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Loaded, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useAgentName } from "../agents/use-agents.ts";
import { OUTBOX_TONES } from "../conversations/outbox.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { EVENT_LABELS, RemoveRuleDialog, RuleDialog } from "./rule-dialogs.tsx";

const DIALOGS = { edit: RuleDialog, remove: RemoveRuleDialog };

export function NotificationsPage(): ReactNode {
  const rules = useQuery(useTRPC().notifications.rules.queryOptions());
  const [creating, setCreating] = useState(false);
  return (
    <Page
      title="Notifications"
      summary="Who is told when a person is needed, or something fails."
      actions={
        rules.data?.editable && (
          <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
            New rule
          </Button>
        )
      }
    >
      <Loaded query={rules}>{(loaded) => <Rules {...loaded} />}</Loaded>
      <Deliveries />
      {creating && rules.data && <RuleDialog revision={rules.data.revision} onClose={() => setCreating(false)} />}
    </Page>
  );
}

function Rules({ items, ...config }: NotificationRules): ReactNode {
  const columns: Column<NotificationRule>[] = [
    { header: "Rule", grow: true, cell: (rule) => <RuleSummary rule={rule} /> },
    { header: "Actions", end: true, cell: (rule) => <RuleActions rule={rule} {...config} /> },
  ];
  return (
    <>
      {!config.editable && (
        <p className="text-muted">The config is a file, so rules are edited there, under notifications.</p>
      )}
      {items.length === 0 ? (
        <Empty icon={Bell} title="Nobody is notified">
          A rule sends the events that you choose to a signed webhook or a conversation.
        </Empty>
      ) : (
        <Table label="Rules" columns={columns} rows={items} rowKey={({ id }) => id} />
      )}
    </>
  );
}

function RuleSummary({ rule }: { rule: NotificationRule }): ReactNode {
  const nameOf = useAgentName();
  const teams = useQuery(useTRPC().people.directory.queryOptions()).data?.teams;
  const team = teams?.find(({ id }) => id === rule.team);
  return (
    <div className="space-y-0.5 whitespace-normal">
      <p className="flex flex-wrap items-center gap-x-2 gap-y-1">
        <span className="font-medium wrap-anywhere">{rule.id}</span>
        {rule.team && teams && <Badge tone={team ? "neutral" : "bad"}>{team?.name ?? "no such team"}</Badge>}
        {rule.includeText && <Badge tone={rule.conversation ? "warn" : "neutral"}>quotes text</Badge>}
      </p>
      <p className="text-xs wrap-anywhere text-muted">
        To {rule.url ?? rule.conversationName ?? "a conversation that does not exist"}
        {rule.agents && `, for ${rule.agents.map(nameOf).join(", ")}`}
      </p>
      <p className="text-xs text-muted">{rule.on.map((event) => EVENT_LABELS[event]).join(" · ")}</p>
    </div>
  );
}

function RuleActions({
  rule,
  revision,
  editable,
}: { rule: NotificationRule } & Omit<NotificationRules, "items">): ReactNode {
  const test = useAction("notification.test", useTRPCClient().notifications.test.mutate);
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const OpenDialog = open && DIALOGS[open];
  return (
    <div className="flex items-center justify-end gap-1">
      <ActionButton icon={Send} action={test} input={{ id: rule.id }} aria-label={`Test ${rule.id}`}>
        Test
      </ActionButton>
      {editable && (
        <Menu
          label={`Actions for ${rule.id}`}
          items={[
            { label: "Edit…", icon: Pencil, run: () => setOpen("edit") },
            { label: "Remove…", icon: Trash2, run: () => setOpen("remove") },
          ]}
        />
      )}
      {OpenDialog && <OpenDialog rule={rule} revision={revision} onClose={() => setOpen(undefined)} />}
    </div>
  );
}

function Deliveries(): ReactNode {
  const query = useInfiniteQuery(useTRPC().notifications.deliveries.infiniteQueryOptions({}, BY_CURSOR));
  return (
    <Section title="Recent deliveries">
      <Paged query={query} empty={<p className="text-muted">Nothing has been sent.</p>}>
        {(items) => (
          <ul aria-label="Deliveries" className="divide-y rounded-lg border">
            {items.map((delivery) => (
              <Delivery key={delivery.id} {...delivery} />
            ))}
          </ul>
        )}
      </Paged>
    </Section>
  );
}

function Delivery({ status, sentAt, attempts, ruleId, taskId, headline, error }: NotificationDelivery): ReactNode {
  return (
    <li className="space-y-1.5 p-3">
      <p className="flex flex-wrap items-center gap-x-3 gap-y-1 text-xs text-muted">
        <Badge tone={OUTBOX_TONES[status]}>{status}</Badge>
        <span className="wrap-anywhere">{ruleId}</span>
        <RelativeTime at={sentAt} />
        {attempts > 1 && <span>{attempts} attempts</span>}
        {taskId && (
          <Link className="ml-auto" href={hrefOf("/tasks", { id: taskId })}>
            Task
          </Link>
        )}
      </p>
      <p className="wrap-anywhere">{headline}</p>
      {error && status !== "delivered" && <p className="text-xs wrap-anywhere text-bad">{error}</p>}
    </li>
  );
}
