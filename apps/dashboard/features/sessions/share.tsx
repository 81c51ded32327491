import { type Directory, type Session, shareInput, type ShareLevel, type Sharing } from "@muster/protocol";
import { useQuery, useQueryClient } from "@tanstack/react-query";
import { Share2, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Button } from "../../ui/button.tsx";
import { Field, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useGateway, useTRPC, useTRPCClient } from "../gateway/api.ts";

const LEVELS: Record<ShareLevel, string> = { read: "Read", write: "Read and write" };

/** Absent where there is nobody to share with, as for one person on a laptop. */
export function ShareButton({ session: { sessionKey } }: { session: Session }): ReactNode {
  const trpc = useTRPC();
  const directory = useQuery(trpc.people.directory.queryOptions()).data;
  const enabled = !!directory?.people.length;
  const sharing = useQuery(trpc.sessions.sharing.queryOptions({ sessionKey }, { enabled })).data;
  const [open, setOpen] = useState(false);
  if (!directory || !sharing?.mayShare) return null;
  const { items } = sharing;
  return (
    <>
      <Button icon={Share2} onClick={() => setOpen(true)}>
        {items.length > 0 ? `Shared (${items.length})` : "Share"}
      </Button>
      {open && (
        <ShareDialog sessionKey={sessionKey} directory={directory} items={items} onClose={() => setOpen(false)} />
      )}
    </>
  );
}

interface DialogProps {
  sessionKey: string;
  directory: Directory;
  items: Sharing["items"];
  onClose: () => void;
}

function ShareDialog({ sessionKey, directory: { people, teams }, items, onClose }: DialogProps): ReactNode {
  const { person } = useGateway().you;
  const { mutate } = useTRPCClient().sessions.share;
  const [queries, key] = [useQueryClient(), useTRPC().sessions.sharing.queryKey({ sessionKey })];
  const show = (sharing: Sharing): unknown => queries.setQueryData(key, sharing);
  const unshare = useAction("session.unshare", mutate, { onDone: show });
  const form = useForm("session.share", {
    subject: sessionKey,
    values: { with: "", level: "read" as ShareLevel },
    schema: shareInput,
    input: (values) => ({ sessionKey, ...values }),
    call: mutate,
    onDone(sharing) {
      show(sharing);
      onClose();
    },
  });
  const options = [
    ...people
      .filter(({ id }) => id !== person?.id)
      .map(({ id, name, email }) => ({ value: `person:${id}`, label: email ? `${name} (${email})` : name })),
    ...teams.map(({ id, name }) => ({ value: `team:${id}`, label: `Team ${name}` })),
  ];
  return (
    <FormDialog form={form} title="Share this session" submit="Share" onClose={onClose}>
      <Field label="With" hint="They see all of it, with its sub-agents and tasks.">
        <Select name="with" required blank="Choose a person or a team" options={options} />
      </Field>
      <Field
        label="They may"
        hint="Once someone else has written here, the agent leaves your own files and sessions out."
      >
        <Select name="level" options={Object.entries(LEVELS).map(([value, label]) => ({ value, label }))} />
      </Field>
      {items.length > 0 && (
        <ul aria-label="Shared with" className="divide-y rounded-lg border">
          {items.map(({ with: other, name, level }) => (
            <li key={other} className="flex items-center gap-2 py-1 pr-1 pl-3">
              <span className="flex-1 truncate">{other.startsWith("team:") ? `Team ${name}` : name}</span>
              <span className="text-xs text-muted">{LEVELS[level]}</span>
              <ActionButton
                action={unshare}
                input={{ sessionKey, with: other, level: null }}
                label={`Stop sharing with ${name}`}
                icon={X}
              />
            </li>
          ))}
        </ul>
      )}
    </FormDialog>
  );
}
