import { type Departure, type Holdings, leaveInput, NOT_ERASED, type Person } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Dialog } from "../../ui/dialog.tsx";
import { Checkbox, Field, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { Facts } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

interface Props {
  person: Person;
  onClose: () => void;
}

const listed = (names: string[]): string => names.join(", ") || "None";

/** For someone who has left already, it hands over the automations that stopped then. */
export function LeaveDialog({ person: { id, name, leftAt }, onClose }: Props): ReactNode {
  const holdings = useQuery(useTRPC().people.holdings.queryOptions({ id }));
  const form = useForm("person.leave", {
    subject: id,
    values: { automationsTo: "", keepIssued: false },
    schema: leaveInput,
    input: ({ automationsTo, keepIssued }) => ({ id, automationsTo: automationsTo || undefined, keepIssued }),
    call: useTRPCClient().people.leave.mutate,
  });
  if (form.done) return <Departed name={name} departure={form.done.output} onClose={onClose} />;
  const [title, submit] = leftAt
    ? [`Hand over ${name}'s automations`, "Hand over"]
    : [`End ${name}'s access?`, "End it"];
  return (
    <FormDialog form={form} title={title} submit={submit} danger={!leftAt} onClose={onClose}>
      {!leftAt && <p>Their sign-ins, keys and open work end at once. This cannot be undone. Their sessions stay.</p>}
      <Loaded query={holdings}>{(held) => <HeldFields personId={id} held={held} />}</Loaded>
    </FormDialog>
  );
}

function HeldFields({ personId, held }: { personId: string; held: Holdings }): ReactNode {
  const people = useQuery(useTRPC().people.directory.queryOptions()).data?.people ?? [];
  const heirs = people.filter(({ id }) => id !== personId);
  return (
    <>
      <Facts
        facts={{ Keys: listed(held.keys), "Open tasks": `${held.openTasks}`, Automations: listed(held.automations) }}
      />
      {held.automations.length > 0 && (
        <Field label="Hand their automations to" hint="They then run with that person's rights.">
          <Select
            name="automationsTo"
            blank="Nobody: stop them"
            options={heirs.map(({ id, name }) => ({ value: id, label: name }))}
          />
        </Field>
      )}
      {held.issuedKeys.length > 0 && (
        <Checkbox name="keepIssued" label="Keep the keys that they made for others" hint={listed(held.issuedKeys)} />
      )}
    </>
  );
}

function Departed({
  name,
  departure,
  onClose,
}: {
  name: string;
  departure: Departure;
  onClose: () => void;
}): ReactNode {
  const { revokedKeys, handedOver, stopped, notes } = departure;
  return (
    <Dialog title={`${name} has left`} onClose={onClose}>
      <div className="flex flex-col gap-4">
        <Facts
          facts={{
            "Keys ended": listed(revokedKeys),
            "Automations handed over": listed(handedOver),
            "Automations stopped": listed(stopped),
          }}
        />
        {notes.map((note) => (
          <Notice key={note}>{note}</Notice>
        ))}
      </div>
    </Dialog>
  );
}

export function EraseDialog({ person: { id, name }, onClose }: Props): ReactNode {
  const form = useForm("person.erase", {
    input: () => ({ id }),
    call: useTRPCClient().people.erase.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Erase ${name}?`} submit="Erase" danger onClose={onClose}>
      <p>
        Their messages, tasks, own files, memory and name are deleted, also from sessions that they shared with others.
        The audit trail keeps that things happened. This cannot be undone, so export their data first if you need it.
      </p>
      <p>{NOT_ERASED}</p>
    </FormDialog>
  );
}
