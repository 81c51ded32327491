import { addMemoryInput, correctMemoryInput, type MemoryEntry, type MemoryInput } from "@muster/protocol";
import type { ReactNode } from "react";
import { Field, Textarea } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useTRPCClient } from "../gateway/api.ts";

interface Props {
  memory: MemoryInput;
  entry: MemoryEntry;
  onClose: () => void;
}

export function AddDialog({ memory, onClose }: Omit<Props, "entry">): ReactNode {
  const form = useForm("memory.add", {
    subject: memory.sessionKey ?? memory.agentId,
    values: { text: "" },
    schema: addMemoryInput,
    input: ({ text }) => ({ ...memory, text }),
    call: useTRPCClient().memory.add.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Add an entry" submit="Save" onClose={onClose}>
      <Field label="Text" hint="One fact. It goes into MEMORY.md, which the agent reads on every turn.">
        <Textarea name="text" rows={3} required />
      </Field>
    </FormDialog>
  );
}

export function CorrectDialog({ memory, entry: { path, revision, text }, onClose }: Props): ReactNode {
  const form = useForm("memory.correct", {
    subject: revision,
    values: { text },
    schema: correctMemoryInput,
    input: (values) => ({ ...memory, path, revision, ...values }),
    call: useTRPCClient().memory.correct.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Correct the entry" submit="Save" onClose={onClose}>
      <Field label="Text">
        <Textarea name="text" rows={3} required />
      </Field>
    </FormDialog>
  );
}

export function DeleteDialog({ memory, entry: { path, revision, text }, onClose }: Props): ReactNode {
  const form = useForm("memory.delete", {
    subject: revision,
    input: () => ({ ...memory, path, revision }),
    call: useTRPCClient().memory.delete.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title="Delete the entry?" submit="Delete" danger onClose={onClose}>
      <p className="wrap-anywhere">{text}</p>
      <p className="text-muted">The sessions in which it was said keep their transcripts.</p>
    </FormDialog>
  );
}
