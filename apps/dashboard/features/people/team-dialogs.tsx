import { createTeamInput, type Team, updateTeamInput } from "@muster/protocol";
import type { ReactNode } from "react";
import { Field, Input } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

export interface TeamProps {
  team: Team;
  onClose: () => void;
}

function settingsOf({ name, agents }: Record<"name" | "agents", string>): Pick<Team, "name" | "agents"> {
  return { name, agents: agents.match(/[^\s,]+/g) ?? [] };
}

function TeamFields(): ReactNode {
  return (
    <>
      <Field label="Name">
        <Input name="name" required maxLength={100} />
      </Field>
      <Field label="Agents" hint={`Separated by commas. This gateway has: ${useAgentIds().join(", ")}.`}>
        <Input name="agents" placeholder="None" />
      </Field>
    </>
  );
}

export function NewTeamDialog({ onClose }: Pick<TeamProps, "onClose">): ReactNode {
  const form = useForm("team.create", {
    values: { name: "", agents: "" },
    schema: createTeamInput,
    input: settingsOf,
    call: useTRPCClient().teams.create.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="New team" submit="Create team" onClose={onClose}>
      <TeamFields />
    </FormDialog>
  );
}

export function EditTeamDialog({ team: { id, name, agents, members, revision }, onClose }: TeamProps): ReactNode {
  const form = useForm("team.edit", {
    subject: id,
    values: { name, agents: agents.join(", ") },
    stored: { revision, queries: useTRPC().teams.pathFilter() },
    schema: updateTeamInput,
    input: (values, baseRevision) => ({ id, ...settingsOf(values), baseRevision }),
    call: useTRPCClient().teams.update.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Edit ${name}`} submit="Save" onClose={onClose}>
      <TeamFields />
      {form.values.name !== name && members.some((member) => member.fromProvider) && (
        <Notice tone="warn">Groups find this team by its name. Change it in signIn.groups too.</Notice>
      )}
    </FormDialog>
  );
}

export function RemoveTeamDialog({ team: { id, name }, onClose }: TeamProps): ReactNode {
  const form = useForm("team.remove", {
    subject: id,
    input: () => ({ id }),
    call: useTRPCClient().teams.remove.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Remove ${name}?`} submit="Remove" danger onClose={onClose}>
      <p>Its people lose its agents, and what was shared with it, at once. Their sessions stay.</p>
    </FormDialog>
  );
}
