import {
  NOTIFICATION_EVENTS,
  type NotificationEvent,
  type NotificationRule,
  saveNotificationRuleInput,
} from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Checkbox, Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

export const EVENT_LABELS: Record<NotificationEvent, string> = {
  "approval.requested": "An approval waits",
  "question.asked": "A question waits",
  "task.failed": "A task failed",
  "delivery.failed": "A delivery failed",
  "budget.nearly_spent": "A budget is nearly spent",
  "budget.spent": "A budget is spent",
  "provider.down": "A provider is down",
  "gateway.down": "A gateway is down",
};

/** A control's name has no dots. */
const boxOf = (event: NotificationEvent): string => event.replace(".", " ");

interface Props {
  /** Absent for a new one. */
  rule?: NotificationRule;
  revision: string;
  onClose: () => void;
}

export function RuleDialog({ rule, revision, onClose }: Props): ReactNode {
  const trpc = useTRPC();
  const agentIds = useAgentIds();
  const teams = useQuery(trpc.people.directory.queryOptions()).data?.teams ?? [];
  const recent = useQuery(trpc.conversations.list.queryOptions({ limit: 200 })).data?.items ?? [];
  const conversations = new Map([
    ...(rule?.conversation
      ? [[rule.conversation, rule.conversationName ?? "A conversation that is gone"] as const]
      : []),
    ...recent.map((each) => [each.conversationRef, `${each.label ?? each.peerId} on ${each.channel}`] as const),
  ]);
  const form = useForm("notification.save", {
    subject: rule?.id ?? "",
    values: {
      ...Object.fromEntries(NOTIFICATION_EVENTS.map((event) => [boxOf(event), rule?.on.includes(event) ?? false])),
      id: rule?.id ?? "",
      conversation: rule?.conversation ?? "",
      url: rule?.url ?? "",
      secret: "",
      agents: rule?.agents?.join(", ") ?? "",
      team: rule?.team ?? "",
      includeText: rule?.includeText ?? false,
    },
    ...(rule && { stored: { revision, queries: trpc.notifications.rules.pathFilter() } }),
    // An address may hold a token.
    draft: "memory",
    schema: saveNotificationRuleInput,
    input(values, baseRevision) {
      const { id, conversation, url, secret, team, includeText } = values;
      const agents = values.agents.split(/[\s,]+/).filter(Boolean);
      return {
        id: id.trim(),
        on: NOTIFICATION_EVENTS.filter((event) => boxOf(event) in values && values[boxOf(event) as "includeText"]),
        ...(conversation ? { conversation } : { url, secret: secret || undefined }),
        agents: agents.length > 0 ? agents : undefined,
        team: team || undefined,
        includeText,
        replaces: rule?.id,
        baseRevision,
      };
    },
    call: useTRPCClient().notifications.save.mutate,
    onDone: onClose,
  });
  const { conversation } = form.values;
  return (
    <FormDialog form={form} title={rule ? `Edit ${rule.id}` : "New rule"} submit="Save" onClose={onClose}>
      <Field label="Name">
        <Input name="id" placeholder="on-call" required />
      </Field>
      <fieldset className="grid gap-2 sm:grid-cols-2">
        <legend className="mb-1.5 font-medium">When</legend>
        {NOTIFICATION_EVENTS.map((event) => (
          <Checkbox key={event} name={boxOf(event)} label={EVENT_LABELS[event]} />
        ))}
      </fieldset>
      <Field label="Send to">
        <Select
          name="conversation"
          blank="A webhook"
          options={Array.from(conversations, ([value, label]) => ({ value, label }))}
        />
      </Field>
      {!conversation && (
        <>
          <Field label="Address">
            <Input name="url" placeholder="https://example.com/muster" required />
          </Field>
          <Field
            label="Signing secret"
            hint={
              rule?.url
                ? "Leave it empty to keep the stored one."
                : "32 or more random characters. The receiver checks each post with it."
            }
          >
            <Input name="secret" type="password" autoComplete="new-password" required={!rule?.url} />
          </Field>
        </>
      )}
      <Field label="Only these agents" hint="Separated by commas. Leave it empty for all.">
        <Input name="agents" placeholder={agentIds.slice(0, 3).join(", ")} />
      </Field>
      {(teams.length > 0 || rule?.team) && (
        <Field label="Only this team">
          <Select name="team" blank="All teams" options={teams.map(({ id, name }) => ({ value: id, label: name }))} />
        </Field>
      )}
      <Checkbox
        name="includeText"
        label="Quote titles, commands, questions and errors"
        hint={`${conversation ? "Everyone in the conversation" : "The receiver"} then reads parts of other people's work. Secrets are masked, and incognito sessions are never quoted.`}
      />
    </FormDialog>
  );
}

export function RemoveRuleDialog({ rule: { id }, onClose }: Required<Props>): ReactNode {
  const form = useForm("notification.remove", {
    subject: id,
    input: () => ({ id }),
    call: useTRPCClient().notifications.remove.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Remove ${id}?`} submit="Remove" danger onClose={onClose}>
      <p className="text-muted">It gets no further notifications.</p>
    </FormDialog>
  );
}
