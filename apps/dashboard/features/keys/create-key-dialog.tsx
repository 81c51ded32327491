import { type CreateKeyInput, createKeyInput, keyRolesFor, type Role, roleMay } from "@muster/protocol";
import { type ReactNode, useState } from "react";
import { Checkbox, Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { plural } from "../../ui/format.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useGateway, useTRPCClient } from "../gateway/api.ts";
import { IssuedKeyDialog } from "./issued-key-dialog.tsx";

const ROLE_HINTS: Record<Role, string> = {
  admin: "Everything, for all agents, including keys, config and audit.",
  operator: "Reads, sends, cancels, approves and calls tools.",
  viewer: "Reads, with credentials masked.",
  invoker: "Calls the tools that you name, and nothing else. Right for a pipeline.",
  member: "Chats and starts tasks, and sees only its own.",
  runner: "Starts tasks, and sees only its own. For CI and other programs.",
};
const LIFETIMES = [1, 7, 30, 90, 365].map((days) => ({
  value: String(days),
  label: days === 1 ? "In a day" : `In ${days} days`,
}));

const BLANK = { name: "", role: "invoker" as Role, agents: "", tools: "", sessions: "", days: "", hostExec: false };

function listOf(text: string): string[] | undefined {
  return text.trim() ? text.split(/[\s,]+/).filter(Boolean) : undefined;
}

function limitsToolsOf(role: Role): boolean {
  return role !== "admin" && (roleMay(role, "invoke") || roleMay(role, "start"));
}

/** A control that the role hides gives nothing, whatever it holds. */
function inputOf({ name, role, agents, tools, sessions, hostExec, days }: typeof BLANK, now: number): CreateKeyInput {
  return {
    name,
    role,
    ...(role !== "admin" && { agents: listOf(agents) }),
    ...(limitsToolsOf(role) && { tools: listOf(tools), hostExec }),
    ...(role === "invoker" && { sessions: listOf(sessions) }),
    ...(days && { expiresAt: new Date(now + Number(days) * 86_400_000).toISOString() }),
  };
}

interface Props {
  /** Makes it this person's own key, which may last `keyDays` at most. */
  own?: { personId: string; keyDays: number | null };
  onClose: () => void;
}

export function CreateKeyDialog({ own, onClose }: Props): ReactNode {
  const { you } = useGateway();
  const keyDays = own?.keyDays;
  const lifetimes = LIFETIMES.filter(({ value }) => Number(value) < (keyDays ?? Infinity));
  const agentIds = useAgentIds();
  // A repeat must be the same request.
  const [openedAt] = useState(Date.now);
  const form = useForm("key.create", {
    subject: own?.personId,
    values: own ? { ...BLANK, role: you.role === "admin" ? "member" : you.role } : BLANK,
    schema: createKeyInput,
    input: (values) => ({ ...inputOf(values, openedAt), personId: own?.personId }),
    call: useTRPCClient().keys.create.mutate,
    idempotent: true,
  });
  if (form.done) return <IssuedKeyDialog issued={form.done.output} agents={form.done.input.agents} onClose={onClose} />;
  const { role } = form.values;
  const limited = role !== "admin";
  const callsTools = limitsToolsOf(role);
  return (
    <FormDialog form={form} title="New key" submit="Create key" onClose={onClose}>
      <Field label="Name">
        <Input name="name" required maxLength={100} placeholder="What will use it" />
      </Field>
      <Field label="Role" hint={ROLE_HINTS[role]}>
        <Select name="role" options={keyRolesFor(you)} />
      </Field>
      {limited && (
        <Field label="Agents" hint={`Separated by commas. This gateway has: ${agentIds.join(", ")}.`}>
          <Input name="agents" placeholder="All agents" />
        </Field>
      )}
      {callsTools && (
        <Field
          label="Tools"
          hint="Names or patterns, such as read, sessions_* or group:fs. They also limit every run that the key starts."
        >
          <Input
            name="tools"
            required={role === "invoker"}
            placeholder={role === "invoker" ? undefined : "All tools"}
          />
        </Field>
      )}
      {role === "invoker" && (
        <Field label="Sessions" hint="Keys of the sessions that it may act in, besides its own.">
          <Input name="sessions" placeholder="None" />
        </Field>
      )}
      <Field label="Expires">
        <Select name="days" blank={keyDays ? `In ${plural(keyDays, "day")}` : "Never"} options={lifetimes} />
      </Field>
      {callsTools && you.hostExec && (
        <Checkbox
          name="hostExec"
          label="May run and approve commands on the host"
          hint="A shell on the host is as powerful as the admin key."
        />
      )}
    </FormDialog>
  );
}
