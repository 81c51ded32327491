import { createPersonInput, type Person, type TeamRole, updatePersonInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Dialog } from "../../ui/dialog.tsx";
import { Checkbox, Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { SignIns } from "../account/sign-ins.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { InviteDialog } from "./invite-dialog.tsx";
import { RoleField } from "./role-field.tsx";

interface Props {
  person: Person;
  onClose: () => void;
}

type Details = Pick<Person, "name" | "email" | "admin">;

function detailsOf({ name, email, admin }: Details & { email: string }): Details {
  return { name, email: email.trim() || null, admin };
}

function DetailFields(): ReactNode {
  return (
    <>
      <Field label="Name">
        <Input name="name" required maxLength={100} />
      </Field>
      <Field label="Email" hint="Optional. Single sign-on finds them by it, if the provider has verified it.">
        <Input name="email" inputMode="email" />
      </Field>
      <Checkbox name="admin" label="Admin" hint="May do everything, and sees everyone's work." />
    </>
  );
}

export function AddPersonDialog({ onClose }: Pick<Props, "onClose">): ReactNode {
  const teams = useQuery(useTRPC().people.directory.queryOptions()).data?.teams ?? [];
  const form = useForm("person.create", {
    values: { name: "", email: "", admin: false, teamId: "", role: "member" as TeamRole },
    schema: createPersonInput,
    input: ({ teamId, role, ...details }) => ({ ...detailsOf(details), teams: teamId ? [{ teamId, role }] : [] }),
    call: useTRPCClient().people.create.mutate,
  });
  if (form.done) return <InviteDialog person={form.done.output} added onClose={onClose} />;
  return (
    <FormDialog form={form} title="Add a person" submit="Add" onClose={onClose}>
      <DetailFields />
      <Field label="Team" hint="Only a team gives them agents, unless they are an admin.">
        <Select name="teamId" blank="None" options={teams.map(({ id, name }) => ({ value: id, label: name }))} />
      </Field>
      {form.values.teamId && <RoleField role={form.values.role} />}
    </FormDialog>
  );
}

export function EditPersonDialog({ person, onClose }: Props): ReactNode {
  const { id, name, email, admin, issuer, revision } = person;
  const form = useForm("person.edit", {
    subject: id,
    values: { name, email: email ?? "", admin },
    stored: { revision, queries: useTRPC().people.pathFilter() },
    schema: updatePersonInput,
    input: (details, baseRevision) => ({ id, ...detailsOf(details), baseRevision }),
    call: useTRPCClient().people.update.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Edit ${name}`} submit="Save" onClose={onClose}>
      {issuer && <Notice>At each sign-in, what the identity provider says of them replaces this.</Notice>}
      <DetailFields />
    </FormDialog>
  );
}

export function SignInsDialog({ person: { id, name }, onClose }: Props): ReactNode {
  return (
    <Dialog title={name} place="right" onClose={onClose}>
      <SignIns personId={id} />
    </Dialog>
  );
}
