import { type Directory, type Secret, type SecretUsers, setSecretInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

const USERS: { value: SecretUsers; label: string }[] = [
  { value: "owners", label: "The agent's owners" },
  { value: "keys", label: "Owners, members, and keys with limits" },
  { value: "everyone", label: "Everyone, chat guests included" },
];

interface Props {
  secret: Secret;
  onClose: () => void;
}

type Teams = Directory["teams"];

function useTeams(): Teams {
  return useQuery(useTRPC().people.directory.queryOptions()).data?.teams ?? [];
}

/** A team is typed by its name. One that is unknown goes as it is, for the gateway to refuse. */
function grantOf(
  values: Record<"hosts" | "agents" | "usableBy" | "teams", string>,
  teams: Teams,
): Pick<Secret, keyof typeof values> {
  const listOf = (text: string, between = /[\s,]+/): string[] => text.trim().split(between).filter(Boolean);
  const idOf = (typed: string): string =>
    teams.find(({ name }) => name.toLowerCase() === typed.toLowerCase())?.id ?? typed;
  return {
    hosts: listOf(values.hosts),
    agents: listOf(values.agents),
    usableBy: values.usableBy as SecretUsers,
    teams: listOf(values.teams, /\s*,\s*/).map(idOf),
  };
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
      <Field label="Teams" hint="Their people's work also gets it, on those teams' agents. Separated by commas.">
        <Input name="teams" placeholder="Optional" />
      </Field>
    </>
  );
}

export function NewSecretDialog({ onClose }: Pick<Props, "onClose">): ReactNode {
  const teams = useTeams();
  const form = useForm("secret.create", {
    values: { name: "", value: "", hosts: "", agents: "", usableBy: "owners", teams: "" },
    schema: setSecretInput,
    input: (values) => ({
      name: values.name.trim(),
      value: values.value,
      ...grantOf(values, teams),
      baseRevision: null,
    }),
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
  const teams = useTeams();
  // A name with a comma in it would be read as two.
  const named = secret.teams.map((id) => teams.find((team) => team.id === id && !team.name.includes(","))?.name ?? id);
  const form = useForm("secret.edit", {
    subject: name,
    values: {
      value: "",
      hosts: hosts.join(", "),
      agents: agents.join(", "),
      usableBy: usableBy as string,
      teams: named.join(", "),
    },
    stored: { revision, queries: useTRPC().secrets.pathFilter() },
    schema: setSecretInput,
    input: (values, baseRevision) => ({
      name,
      value: values.value || undefined,
      ...grantOf(values, teams),
      baseRevision,
    }),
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
