import { type Automation, createAutomationInput, updateAutomationInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Checkbox, Field, Input, Select, Textarea } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { useAgentIds } from "../agents/use-agents.ts";
import { useGateway, useTRPC, useTRPCClient } from "../gateway/api.ts";
import { SessionKeyInput } from "../sessions/session-key-input.tsx";
import { draftOf, jsonOfText, scheduleOf, textOfJson } from "./schedule-draft.ts";
import { ScheduleFields } from "./schedule-fields.tsx";

/** With no `automation`, it makes a new one. */
export function AutomationEditor({ automation, onClose }: { automation?: Automation; onClose: () => void }): ReactNode {
  const { create, update } = useTRPCClient().automations;
  const queries = useTRPC().automations.pathFilter();
  const { you } = useGateway();
  const agentIds = useAgentIds();
  const form = useForm("automation.save", {
    subject: automation?.id,
    values: {
      name: automation?.name ?? "",
      agentId: automation?.agentId ?? agentIds[0] ?? "",
      message: automation?.message ?? "",
      ...draftOf(automation?.schedule),
      conversationRef: automation?.conversationRef ?? "",
      sessionKey: automation?.sessionKey ?? "",
      timeoutSeconds: String(automation?.timeoutSeconds ?? ""),
      catchUp: automation?.catchUp ?? true,
      secret: "",
      task: textOfJson(automation?.task),
    },
    stored: automation && { revision: automation.revision, queries },
    schema: automation ? updateAutomationInput : createAutomationInput,
    input: (
      { name, agentId, message, conversationRef, sessionKey, timeoutSeconds, catchUp, secret, task, ...schedule },
      baseRevision,
    ) => ({
      ...(automation && { id: automation.id, baseRevision }),
      name,
      agentId,
      message,
      schedule: scheduleOf(schedule, automation?.schedule),
      conversationRef: conversationRef || null,
      sessionKey: sessionKey.trim() || null,
      timeoutSeconds: timeoutSeconds ? Number(timeoutSeconds) : null,
      catchUp,
      secret: (schedule.kind === "webhook" && secret) || undefined,
      // A task with no settings is shown as an empty control too.
      task: (task === textOfJson(automation?.task) ? automation?.task : jsonOfText(task)) as Automation["task"],
    }),
    idempotent: !automation,
    call: (input: Parameters<typeof create.mutate>[0] & { agentId: string }) =>
      automation ? update.mutate({ ...input, id: automation.id }) : create.mutate(input),
    onDone: onClose,
  });
  const { agentId, conversationRef } = form.values;

  return (
    <FormDialog
      form={form}
      title={automation ? `Edit ${automation.name}` : "New automation"}
      submit="Save"
      onClose={onClose}
    >
      <div className="grid gap-4 sm:grid-cols-2">
        <Field label="Name">
          <Input name="name" required maxLength={100} />
        </Field>
        <Field label="Agent">
          <Select
            name="agentId"
            options={[...new Set([...agentIds, agentId])]}
            onChange={() => form.set({ conversationRef: "" })}
          />
        </Field>
      </div>
      <Field label="Message">
        <Textarea name="message" required className="min-h-20" placeholder="What the agent is to do each time" />
      </Field>
      <ScheduleFields draft={form.values} hasSecret={Boolean(automation?.hookPath)} />
      <AddressField agentId={agentId} chosen={conversationRef} />
      <div className="grid gap-4 sm:grid-cols-2">
        <Field label="Session">
          <SessionKeyInput name="sessionKey" placeholder="A fresh one each time" />
        </Field>
        <Field label="Time limit in seconds">
          <Input name="timeoutSeconds" type="number" min={1} placeholder="None" />
        </Field>
      </div>
      <Field label="Start as a task" hint="As JSON: git, outputSchema, budget and other settings of tasks.start.">
        <Textarea name="task" className="font-mono" placeholder="Empty for an ordinary run" />
      </Field>
      <Checkbox name="catchUp" label="Catch up after downtime" hint="Fires once for the latest time that was missed." />
      {automation && automation.keyId !== you.id && (
        <Notice tone="warn">
          It has the rights of {automation.keyId && "the key "}“{automation.keyName}”. Once you save it, it runs with
          yours.
        </Notice>
      )}
    </FormDialog>
  );
}

/** The chosen address is always listed, though it may be past the first page, or that may not have loaded. */
function AddressField({ agentId, chosen }: { agentId: string; chosen: string }): ReactNode {
  const { data } = useQuery(useTRPC().conversations.list.queryOptions({ agentId, limit: 200 }, { enabled: !!agentId }));
  const labels = new Map<string, string>(chosen ? [[chosen, "The saved address"]] : []);
  for (const each of data?.items ?? [])
    labels.set(each.conversationRef, `${each.channel}: ${each.label ?? each.peerId}`);
  return (
    <Field label="Deliver to">
      <Select
        name="conversationRef"
        blank="Nowhere: the result stays in its task"
        options={Array.from(labels, ([value, label]) => ({ value, label }))}
      />
    </Field>
  );
}
