import { errorOf } from "@muster/client";
import { saveAgentInput } from "@muster/protocol";
import { useQueryClient } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Checkbox, Field, Input } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useUrlState } from "../../ui/url-state.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { ModelInput } from "../providers/model-input.tsx";

export function NewAgentDialog({ onClose }: { onClose: () => void }): ReactNode {
  const { agents } = useTRPC();
  const queries = useQueryClient();
  const { set } = useUrlState();
  const form = useForm("agent.create", {
    values: { id: "", name: "", model: "", restore: false },
    schema: saveAgentInput,
    input: ({ id, name, model, restore }) => ({
      id: id.trim(),
      settings: { name: name.trim() || undefined, model: model.trim() || undefined, restore: restore || undefined },
    }),
    call: useTRPCClient().agents.create.mutate,
    async onDone(_config, { id }) {
      await queries.invalidateQueries(agents.list.queryFilter());
      onClose();
      set({ id: id.toLowerCase(), view: "" });
    },
  });
  const removedBefore = form.values.restore || errorOf(form.error).rule === "agent.restore";
  return (
    <FormDialog form={form} title="New agent" submit="Create agent" onClose={onClose}>
      <Field label="Id" hint="Letters, digits, - and _. It is part of every session key, and cannot change.">
        <Input name="id" required maxLength={64} placeholder="research" />
      </Field>
      <Field label="Name">
        <Input name="name" placeholder="Optional" />
      </Field>
      <Field label="Model" hint="Leave it empty to use the default.">
        <ModelInput name="model" />
      </Field>
      {removedBefore && (
        <Checkbox name="restore" label="Bring the removed agent back" hint="With its keys, sessions and grants." />
      )}
    </FormDialog>
  );
}

export function RemoveAgentDialog({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const { set } = useUrlState();
  const form = useForm("agent.remove", {
    input: () => ({ id }),
    call: useTRPCClient().agents.remove.mutate,
    onDone: () => set({ id: "", view: "" }),
  });
  return (
    <FormDialog form={form} title={`Remove ${id}?`} submit="Remove" danger onClose={onClose}>
      <p>
        {" "}
        It takes no more work. Its sessions, tasks and workspace stay, and rolling the config back restores it. No new
        agent gets its id.
      </p>
    </FormDialog>
  );
}
