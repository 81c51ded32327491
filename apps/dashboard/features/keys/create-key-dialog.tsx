import { type CreateKeyInput, type Role, roleMay, ROLES } from "@muster/protocol";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Dialog, DialogActions } from "../../ui/dialog.tsx";
import { Checkbox, Field, Input, Select } from "../../ui/field.tsx";
import { Form, type FormValues } from "../../ui/form.tsx";
import { Failure } from "../../ui/states.tsx";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC } from "../gateway/api.ts";
import { INLINE_ERROR } from "../gateway/connection.ts";
import { IssuedKeyDialog } from "./issued-key-dialog.tsx";

const ROLE_HINTS: Record<Role, string> = {
  admin: "Everything, for all agents, including keys, config and audit.",
  operator: "Reads, sends, cancels, approves and calls tools.",
  viewer: "Reads, with credentials masked.",
  invoker: "Calls the tools that you name, and nothing else. Right for a pipeline.",
  runner: "Starts tasks, and sees only its own. For CI and other programs.",
};
const LIFETIMES = [1, 7, 30, 90, 365].map((days) => ({
  value: String(days),
  label: days === 1 ? "In a day" : `In ${days} days`,
}));

function listOf(text: string | undefined): string[] | undefined {
  return text?.split(/[\s,]+/).filter(Boolean);
}

function inputOf(role: Role, { name = "", agents, tools, sessions, hostExec, days }: FormValues): CreateKeyInput {
  return {
    name,
    role,
    agents: listOf(agents),
    tools: listOf(tools),
    sessions: listOf(sessions),
    hostExec: hostExec ? true : undefined,
    expiresAt: days && new Date(Date.now() + Number(days) * 86_400_000).toISOString(),
  };
}

export function CreateKeyDialog({ onClose }: { onClose: () => void }): ReactNode {
  const agentIds = useAgentIds();
  const [role, setRole] = useState<Role>("invoker");
  const create = useMutation(useTRPC().keys.create.mutationOptions({ ...INLINE_ERROR, gcTime: 0 }));
  if (create.data) return <IssuedKeyDialog issued={create.data} agents={create.variables.agents} onClose={onClose} />;
  const limited = role !== "admin";
  const callsTools = limited && roleMay(role, "invoke");
  return (
    <Dialog title="New key" onClose={onClose}>
      <Form onSubmit={(values) => create.mutate(inputOf(role, values))}>
        <Field label="Name">
          <Input name="name" required maxLength={100} placeholder="What will use it" />
        </Field>
        <Field label="Role" hint={ROLE_HINTS[role]}>
          <Select options={ROLES} value={role} onChange={(event) => setRole(event.target.value as Role)} />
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
          <Select name="days" blank="Never" options={LIFETIMES} />
        </Field>
        {callsTools && (
          <Checkbox
            name="hostExec"
            label="May run and approve commands on the host"
            hint="A shell on the host is as powerful as the admin key."
          />
        )}
        <Failure error={create.error} />
        <DialogActions submit="Create key" busy={create.isPending} onClose={onClose} />
      </Form>
    </Dialog>
  );
}
