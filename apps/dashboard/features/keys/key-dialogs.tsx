import { type ApiKey, issuedBy, rotateKeyInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Checkbox, Field, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { useGateway, useTRPC, useTRPCClient } from "../gateway/api.ts";
import { IssuedKeyDialog } from "./issued-key-dialog.tsx";

interface KeyDialogProps {
  apiKey: ApiKey;
  onClose: () => void;
}

const GRACES = [
  { value: "0", label: "At once" },
  { value: "3600", label: "In an hour" },
  { value: "86400", label: "In a day" },
  { value: "604800", label: "In a week" },
];

export function RotateDialog({ apiKey: { id, name, agents, revision }, onClose }: KeyDialogProps): ReactNode {
  // Ending the page's own key at once would sign it out before the new key could be copied.
  const graces = useGateway().you.id === id ? GRACES.slice(1) : GRACES;
  // As it was when the dialog opened, so that this cannot undo a rotation that somebody makes meanwhile.
  const [baseRevision] = useState(revision);
  const form = useForm("key.rotate", {
    subject: id,
    values: { graceSeconds: graces[0]?.value ?? "" },
    schema: rotateKeyInput,
    input: ({ graceSeconds }) => ({ id, graceSeconds: Number(graceSeconds), baseRevision }),
    call: useTRPCClient().keys.rotate.mutate,
  });
  if (form.done) return <IssuedKeyDialog issued={form.done.output} agents={agents} onClose={onClose} />;
  return (
    <FormDialog form={form} title={`Rotate ${name}`} submit="Rotate" onClose={onClose}>
      <Field label="The old key stops working" hint="The new key has the same rights.">
        <Select name="graceSeconds" options={graces} />
      </Field>
      {revision !== baseRevision && !form.busy && (
        <section aria-label="Conflict">
          <Notice tone="warn">
            Someone else has just rotated this key. To end their new secret too, open this dialog again.
          </Notice>
        </section>
      )}
    </FormDialog>
  );
}

export function RevokeDialog({ apiKey: { id, name }, onClose }: KeyDialogProps): ReactNode {
  const you = useGateway().you.id;
  const own = you === id;
  const issued = issuedBy(useQuery(useTRPC().keys.list.queryOptions()).data?.items ?? [], id, you);
  const form = useForm("key.revoke", {
    subject: id,
    values: { keepIssued: false },
    input: ({ keepIssued }) => ({ id, keepIssued }),
    call: useTRPCClient().keys.revoke.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Revoke ${name}?`} submit="Revoke" danger onClose={onClose}>
      <p>The key stops working at once, its connections close and its open work is cancelled. This cannot be undone.</p>
      {issued.length > 0 && (
        <Checkbox
          name="keepIssued"
          label="Keep the keys that it issued"
          hint={`Its holder has seen them, so they are otherwise revoked too: ${issued.map((key) => key.name).join(", ")}.`}
        />
      )}
      {own && <Notice tone="warn">You are signed in with this key.</Notice>}
    </FormDialog>
  );
}
