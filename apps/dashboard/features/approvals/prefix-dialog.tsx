import { allowPrefixInput, type Approval, decideApprovalInput } from "@muster/protocol";
import type { ReactNode } from "react";
import { Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPCClient } from "../gateway/api.ts";
import { Subject } from "./subject.tsx";

const SPANS = [
  { value: "3600", label: "An hour" },
  { value: "86400", label: "A day" },
  { value: "604800", label: "A week" },
  { value: "2592000", label: "30 days" },
];

function PrefixFields(): ReactNode {
  return (
    <>
      <Field
        label="Prefix"
        hint="A program, its first arguments and a *. Any further arguments are allowed; a pipe, a redirect, a variable or a second command is not."
      >
        <Input name="prefix" placeholder="kubectl get *" className="font-mono" />
      </Field>
      <Field label="For how long">
        <Select name="expiresInSeconds" blank="Until it is forgotten" options={SPANS} />
      </Field>
    </>
  );
}

const secondsOf = (text: string): number | undefined => (text ? Number(text) : undefined);

/** Allows the command that waits, and those like it. */
export function AllowSimilarDialog({ approval, onClose }: { approval: Approval; onClose: () => void }): ReactNode {
  const { id, subject } = approval;
  const form = useForm("approval.allowSimilar", {
    subject: id,
    values: { prefix: `${subject.command.trim().split(/\s+/, 2).join(" ")} *`, expiresInSeconds: "86400" },
    schema: decideApprovalInput,
    input: ({ prefix, expiresInSeconds }) => ({
      id,
      decision: "allow-always" as const,
      prefix,
      expiresInSeconds: secondsOf(expiresInSeconds),
    }),
    call: useTRPCClient().approvals.decide.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Allow this and similar commands" submit="Allow" onClose={onClose}>
      <Subject subject={subject} />
      <PrefixFields />
    </FormDialog>
  );
}

export function NewPrefixDialog({ onClose }: { onClose: () => void }): ReactNode {
  const agentIds = useAgentIds();
  const form = useForm("approval.allowPrefix", {
    values: { agentId: agentIds[0] ?? "", prefix: "", expiresInSeconds: "" },
    schema: allowPrefixInput,
    input: ({ expiresInSeconds, ...rest }) => ({ ...rest, expiresInSeconds: secondsOf(expiresInSeconds) }),
    call: useTRPCClient().approvals.allow.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Allow commands on the host" submit="Allow" onClose={onClose}>
      <Field label="Agent" hint="Its owners' work runs them unasked and unconfined, in its workspace.">
        <Select name="agentId" options={agentIds} />
      </Field>
      <PrefixFields />
    </FormDialog>
  );
}
