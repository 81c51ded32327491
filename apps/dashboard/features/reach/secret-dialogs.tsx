import { type Secret, type SecretUsers, setSecretInput } from "@muster/protocol";
import type { ReactNode } from "react";
import { Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

const USERS: { value: SecretUsers; label: string }[] = [
  { value: "owners", label: "The agent's owners" },
  { value: "keys", label: "Owners, and keys with limits" },
  { value: "everyone", label: "Everyone, chat guests included" },
];

interface Props {
  secret: Secret;
  onClose: () => void;
}

function grantOf(values: Record<"hosts" | "agents" | "usableBy", string>): Pick<Secret, keyof typeof values> {
  const listOf = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);
  return { hosts: listOf(values.hosts), agents: listOf(values.agents), usableBy: values.usableBy as SecretUsers };
}

function GrantFields(): ReactNode {
  return (
    <>
      <Field label="Hosts" hint="The only ones that get the value, separated by commas.">
        <Input name="hosts" placeholder="api.github.com, github.com" />
      </Field>
      <Field label="Agents" hint="Whose commands get it, separated by commas. * is all.">
        <Input name="agents" placeholder={useAgentIds().slice(0, 3).join(", ")} />
      </Field>
      <Field label="For work that is asked by">
        <Select name="usableBy" options={USERS} />
      </Field>
    </>
  );
}

export function NewSecretDialog({ onClose }: Pick<Props, "onClose">): ReactNode {
  const form = useForm("secret.create", {
    values: { name: "", value: "", hosts: "", agents: "", usableBy: "owners" },
    schema: setSecretInput,
    input: (values) => ({ name: values.name.trim(), value: values.value, ...grantOf(values), baseRevision: null }),
    call: useTRPCClient().secrets.set.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="New secret" submit="Save" onClose={onClose}>
      <Field label="Name" hint="Commands get a variable of this name.">
        <Input name="name" placeholder="GITHUB_TOKEN" />
      </Field>
      <Field label="Value" hint="It cannot be read again.">
        <Input name="value" type="password" autoComplete="new-password" />
      </Field>
      <GrantFields />
    </FormDialog>
  );
}

export function EditSecretDialog({ secret, onClose }: Props): ReactNode {
  const { name, hosts, agents, usableBy, revision } = secret;
  const form = useForm("secret.edit", {
    subject: name,
    values: { value: "", hosts: hosts.join(", "), agents: agents.join(", "), usableBy: usableBy as string },
    stored: { revision, queries: useTRPC().secrets.pathFilter() },
    schema: setSecretInput,
    input: (values, baseRevision) => ({ name, value: values.value || undefined, ...grantOf(values), baseRevision }),
    call: useTRPCClient().secrets.set.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Edit ${name}`} submit="Save" onClose={onClose}>
      <Field label="Value" hint="Leave it empty to keep the stored one. A new host needs it again.">
        <Input name="value" type="password" autoComplete="new-password" />
      </Field>
      <GrantFields />
    </FormDialog>
  );
}

export function DeleteSecretDialog({ secret: { name }, onClose }: Props): ReactNode {
  const form = useForm("secret.delete", {
    subject: name,
    input: () => ({ name }),
    call: useTRPCClient().secrets.delete.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Delete ${name}?`} submit="Delete" danger onClose={onClose}>
      <p className="text-muted">Commands, providers and MCP servers that use it lose it at once.</p>
    </FormDialog>
  );
}
