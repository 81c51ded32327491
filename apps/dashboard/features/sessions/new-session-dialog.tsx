import { createSessionInput } from "@muster/protocol";
import type { ReactNode } from "react";
import { Checkbox, Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPCClient } from "../gateway/api.ts";
import { sessionHref } from "./session-link.tsx";

export function NewSessionDialog({ onClose }: { onClose: () => void }): ReactNode {
  const agentIds = useAgentIds();
  const form = useForm("session.create", {
    values: { label: "", agentId: agentIds[0] ?? "", incognito: false },
    schema: createSessionInput,
    input: ({ label, ...rest }) => ({ ...rest, label: label.trim() || undefined }),
    call: useTRPCClient().sessions.create.mutate,
    idempotent: true,
    onDone({ sessionKey }) {
      history.pushState(null, "", sessionHref(sessionKey));
      onClose();
    },
  });
  return (
    <FormDialog form={form} title="New session" submit="Create" onClose={onClose}>
      <Field label="Label" hint="Without one, its first message names it.">
        <Input name="label" maxLength={200} placeholder="Optional" />
      </Field>
      <Field label="Agent">
        <Select name="agentId" required options={agentIds} />
      </Field>
      <Checkbox
        name="incognito"
        label="Incognito"
        hint="Only your key can read it. It stays out of search, and admins see only that it exists and what it cost."
      />
    </FormDialog>
  );
}
