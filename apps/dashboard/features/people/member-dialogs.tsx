import { setMemberInput, type Team, type TeamRole } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Field, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { RoleField } from "./role-field.tsx";
import type { TeamProps } from "./team-dialogs.tsx";

export type Member = Team["members"][number];

export function AddMemberDialog({ team, onClose }: TeamProps): ReactNode {
  const people = useQuery(useTRPC().people.directory.queryOptions()).data?.people ?? [];
  const inTeam = new Set(team.members.map(({ id }) => id));
  const options = people
    .filter(({ id }) => !inTeam.has(id))
    .map(({ id, name, email }) => ({ value: id, label: email ? `${name} (${email})` : name }));
  const form = useForm("team.addMember", {
    subject: team.id,
    values: { personId: "", role: "member" as TeamRole },
    schema: setMemberInput,
    input: (values) => ({ teamId: team.id, ...values, baseRevision: "none" }),
    call: useTRPCClient().teams.setMember.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Add a person to ${team.name}`} submit="Add" onClose={onClose}>
      <Field label="Person" hint="Someone new is added on the People page.">
        <Select name="personId" required blank="Choose" options={options} />
      </Field>
      <RoleField role={form.values.role} />
    </FormDialog>
  );
}

export function MemberRoleDialog({ team, member, onClose }: TeamProps & { member: Member }): ReactNode {
  const form = useForm("team.setRole", {
    subject: `${team.id} ${member.id}`,
    values: { role: member.role },
    stored: { revision: member.role, queries: useTRPC().teams.pathFilter() },
    input: ({ role }, baseRevision) => ({ teamId: team.id, personId: member.id, role, baseRevision }),
    call: useTRPCClient().teams.setMember.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`${member.name} in ${team.name}`} submit="Save" onClose={onClose}>
      <RoleField role={form.values.role} />
      {member.fromProvider && (
        <Notice tone="warn">A role that you set stays, whatever becomes of the group that put them here.</Notice>
      )}
    </FormDialog>
  );
}

export function RemoveMemberDialog({ team, member, onClose }: TeamProps & { member: Member }): ReactNode {
  const form = useForm("team.removeMember", {
    subject: `${team.id} ${member.id}`,
    input: () => ({ teamId: team.id, personId: member.id, role: null }),
    call: useTRPCClient().teams.setMember.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog
      form={form}
      title={`Take ${member.name} out of ${team.name}?`}
      submit="Take out"
      danger
      onClose={onClose}
    >
      <p>They and their keys lose what this team gives, at once.</p>
      {member.fromProvider && (
        <Notice tone="warn">
          Their group puts them back at their next sign-in, unless you also take them out of it.
        </Notice>
      )}
    </FormDialog>
  );
}
