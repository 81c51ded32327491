import { type ApiKey, issuedBy } from "@muster/protocol";
import { useMutation, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Dialog, DialogActions } from "../../ui/dialog.tsx";
import { Checkbox, Field, Select } from "../../ui/field.tsx";
import { Form } from "../../ui/form.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Failure } from "../../ui/states.tsx";
import { useGateway, useTRPC } from "../gateway/api.ts";
import { INLINE_ERROR } from "../gateway/connection.ts";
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

export function RotateDialog({ apiKey: { id, name, agents }, onClose }: KeyDialogProps): ReactNode {
  // Ending the page's own key at once would sign it out before the new key could be copied.
  const graces = useGateway().you.id === id ? GRACES.slice(1) : GRACES;
  const rotate = useMutation(useTRPC().keys.rotate.mutationOptions({ ...INLINE_ERROR, gcTime: 0 }));
  if (rotate.data) return <IssuedKeyDialog issued={rotate.data} agents={agents} onClose={onClose} />;
  return (
    <Dialog title={`Rotate ${name}`} onClose={onClose}>
      <Form onSubmit={({ grace }) => rotate.mutate({ id, graceSeconds: Number(grace) })}>
        <Field label="The old key stops working" hint="The new key has the same rights.">
          <Select name="grace" options={graces} />
        </Field>
        <Failure error={rotate.error} />
        <DialogActions submit="Rotate" busy={rotate.isPending} onClose={onClose} />
      </Form>
    </Dialog>
  );
}

export function RevokeDialog({ apiKey: { id, name }, onClose }: KeyDialogProps): ReactNode {
  const you = useGateway().you.id;
  const own = you === id;
  const issued = issuedBy(useQuery(useTRPC().keys.list.queryOptions()).data?.items ?? [], id, you);
  const revoke = useMutation(useTRPC().keys.revoke.mutationOptions({ ...INLINE_ERROR, onSuccess: onClose }));
  return (
    <Dialog title={`Revoke ${name}?`} onClose={onClose}>
      <Form onSubmit={({ keep }) => revoke.mutate({ id, keepIssued: !!keep })}>
        <p>
          The key stops working at once, its connections close and its open work is cancelled. This cannot be undone.
        </p>
        {issued.length > 0 && (
          <Checkbox
            name="keep"
            label="Keep the keys that it issued"
            hint={`Its holder has seen them, so they are otherwise revoked too: ${issued.map((key) => key.name).join(", ")}.`}
          />
        )}
        {own && <Notice tone="warn">You are signed in with this key.</Notice>}
        <Failure error={revoke.error} />
        <DialogActions submit="Revoke" danger busy={revoke.isPending} onClose={onClose} />
      </Form>
    </Dialog>
  );
}
