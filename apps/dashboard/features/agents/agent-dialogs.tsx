import { errorOf } from "@muster/client";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ConfirmDialog } from "../../ui/confirm-dialog.tsx";
import { Dialog, DialogActions } from "../../ui/dialog.tsx";
import { Checkbox, Field, Input } from "../../ui/field.tsx";
import { Form } from "../../ui/form.tsx";
import { Failure } from "../../ui/states.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useTRPC } from "../gateway/api.ts";
import { INLINE_ERROR } from "../gateway/connection.ts";
import { ModelInput } from "../providers/model-input.tsx";

export function NewAgentDialog({ onClose }: { onClose: () => void }): ReactNode {
  const { agents } = useTRPC();
  const queries = useQueryClient();
  const { set } = useUrlState();
  const create = useMutation(
    agents.create.mutationOptions({
      ...INLINE_ERROR,
      onSuccess: async (_config, { id }) => {
        await queries.invalidateQueries(agents.list.queryFilter());
        onClose();
        set({ id: id.toLowerCase(), view: "" });
      },
    }),
  );
  return (
    <Dialog title="New agent" onClose={onClose}>
      <Form
        onSubmit={({ id = "", restore, ...settings }) =>
          create.mutate({ id, settings: { ...settings, ...(restore && { restore: true }) } })
        }
      >
        <Field label="Id" hint="Letters, digits, - and _. It is part of every session key, and cannot change.">
          <Input name="id" required maxLength={64} placeholder="research" />
        </Field>
        <Field label="Name">
          <Input name="name" placeholder="Optional" />
        </Field>
        <Field label="Model" hint="Leave it empty to use the default.">
          <ModelInput name="model" />
        </Field>
        <Failure error={create.error} />
        {create.error && errorOf(create.error).rule === "agent.restore" && (
          <Checkbox name="restore" label="Bring the removed agent back" hint="With its keys, sessions and grants." />
        )}
        <DialogActions submit="Create agent" busy={create.isPending} onClose={onClose} />
      </Form>
    </Dialog>
  );
}

export function RemoveAgentDialog({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const { set } = useUrlState();
  const remove = useMutation(
    useTRPC().agents.remove.mutationOptions({ ...INLINE_ERROR, onSuccess: () => set({ id: "", view: "" }) }),
  );
  return (
    <ConfirmDialog
      title={`Remove ${id}?`}
      submit="Remove"
      mutation={remove}
      onConfirm={() => remove.mutate({ id })}
      onClose={onClose}
    >
      It takes no more work. Its sessions, tasks and workspace stay, and rolling the config back restores it. No new
      agent gets its id.
    </ConfirmDialog>
  );
}
