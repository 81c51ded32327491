import { patchSessionInput, type Session, spawnInput } from "@muster/protocol";
import type { ReactNode } from "react";
import { Code } from "../../ui/code.tsx";
import { Field, Input, Select, Textarea } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useUrlState } from "../../ui/url-state.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { ModelInput } from "../providers/model-input.tsx";

export interface SessionDialogProps {
  session: Session;
  onClose: () => void;
}

export function EditDialog({ session: { sessionKey, label, ownerId }, onClose }: SessionDialogProps): ReactNode {
  const form = useForm("session.edit", {
    subject: sessionKey,
    values: { label: label ?? "", ownerId: ownerId ?? "" },
    stored: { revision: { label, ownerId }, queries: useTRPC().sessions.status.queryFilter({ sessionKey }) },
    schema: patchSessionInput,
    input: (typed, base) => ({
      sessionKey,
      label: typed.label.trim() || null,
      ownerId: typed.ownerId.trim() || null,
      base,
    }),
    call: useTRPCClient().sessions.patch.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Session details" submit="Save" onClose={onClose}>
      <Field label="Label">
        <Input name="label" maxLength={200} />
      </Field>
      <Field label="Owner" hint="Who looks after this session. It grants no access.">
        <Input name="ownerId" maxLength={200} />
      </Field>
      <p className="text-muted">
        Its key, for the API and the CLI, is <Code>{sessionKey}</Code>
      </p>
    </FormDialog>
  );
}

export function ModelDialog({ session: { sessionKey }, onClose }: SessionDialogProps): ReactNode {
  const form = useForm("session.model", {
    subject: sessionKey,
    values: { model: "" },
    schema: patchSessionInput,
    input: ({ model }) => ({ sessionKey, model: model.trim() }),
    call: useTRPCClient().sessions.patch.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Use another model" submit="Use it" onClose={onClose}>
      <Field label="Model" hint="A provider's name and the model's, or an alias. It applies to this session only.">
        <ModelInput name="model" required />
      </Field>
    </FormDialog>
  );
}

export function ResetDialog({ session: { sessionKey }, onClose }: SessionDialogProps): ReactNode {
  const form = useForm("session.reset", {
    input: () => ({ sessionKey }),
    call: useTRPCClient().sessions.reset.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Reset this session?" submit="Reset" danger onClose={onClose}>
      <p>
        The model starts again with an empty context, once any current run has ended. The transcript so far is kept for
        an admin's export.
      </p>
    </FormDialog>
  );
}

export function DeleteDialog({ session, onClose }: SessionDialogProps): ReactNode {
  const { sessionKey, hasChildren, parentSessionKey } = session;
  const { set } = useUrlState();
  const form = useForm("session.delete", {
    input: () => ({ sessionKey }),
    call: useTRPCClient().sessions.delete.mutate,
    onDone() {
      onClose();
      set({ key: parentSessionKey ?? "", message: "", find: "" }, "replace");
    },
  });
  return (
    <FormDialog form={form} title="Delete this session?" submit="Delete" danger onClose={onClose}>
      <p>
        Its transcript, tasks and files are deleted{hasChildren && ", and so are those of its sub-agents"}. This cannot
        be undone. The audit trail keeps its tool calls.
      </p>
    </FormDialog>
  );
}

export function SpawnDialog({ session: { sessionKey, agentId }, onClose }: SessionDialogProps): ReactNode {
  const agentIds = useAgentIds();
  const form = useForm("session.spawn", {
    subject: sessionKey,
    values: { message: "", agentId, label: "" },
    schema: spawnInput,
    input: ({ label, ...rest }) => ({ ...rest, sessionKey, label: label.trim() || undefined }),
    call: useTRPCClient().sessions.spawn.mutate,
    idempotent: true,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Start a sub-agent" submit="Start" onClose={onClose}>
      <Field label="Task" hint="It runs in a child session, and its result comes back to this one.">
        <Textarea name="message" required className="min-h-20" />
      </Field>
      <Field label="Agent">
        <Select name="agentId" options={agentIds} />
      </Field>
      <Field label="Label">
        <Input name="label" maxLength={200} placeholder="Optional" />
      </Field>
    </FormDialog>
  );
}
