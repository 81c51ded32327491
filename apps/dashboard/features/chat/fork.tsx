import { forkInput, textOf } from "@muster/protocol";
import { Pencil, RefreshCw } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { IconButton } from "../../ui/button.tsx";
import { Field, Textarea } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useTRPCClient } from "../gateway/api.ts";
import { sessionHref } from "../sessions/session-link.tsx";
import type { ItemOf } from "./rows.ts";

interface ForkProps {
  sessionKey: string;
  item: ItemOf<"user" | "assistant">;
}

function place({ sessionKey, item }: ForkProps): { sessionKey: string; messageId: string; timeZone: string } {
  return { sessionKey, messageId: item.id, timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone };
}

function open({ sessionKey }: { sessionKey: string }): void {
  history.pushState(null, "", sessionHref(sessionKey));
}

/** The way to ask a message again in a new session. */
export const Fork = memo(function Fork(props: ForkProps): ReactNode {
  const { item } = props;
  if (item.local) return null;
  if (item.role === "user") return item.origin ? null : <Reword {...props} />;
  return item.stopReason === "toolUse" ? null : <Regenerate {...props} />;
});

function Regenerate(props: ForkProps): ReactNode {
  const action = useAction("message.regenerate", useTRPCClient().sessions.fork.mutate, {
    idempotent: true,
    onDone: open,
  });
  return <ActionButton action={action} input={place(props)} label="Regenerate" icon={RefreshCw} />;
}

function Reword(props: ForkProps): ReactNode {
  const [editing, setEditing] = useState(false);
  return (
    <div className="ml-auto">
      <IconButton label="Reword" icon={Pencil} onClick={() => setEditing(true)} />
      {editing && <RewordDialog {...props} onClose={() => setEditing(false)} />}
    </div>
  );
}

function RewordDialog({ onClose, ...props }: ForkProps & { onClose: () => void }): ReactNode {
  const form = useForm("message.reword", {
    subject: `${props.sessionKey} ${props.item.id}`,
    values: { message: textOf(props.item.content) },
    draft: "memory",
    schema: forkInput,
    input: ({ message }) => ({ ...place(props), message }),
    call: useTRPCClient().sessions.fork.mutate,
    idempotent: true,
    onDone(fork) {
      onClose();
      open(fork);
    },
  });
  return (
    <FormDialog form={form} title="Reword the message" submit="Ask in a new session" onClose={onClose}>
      <Field label="New wording" hint="This session stays as it is. Files are not rolled back.">
        <Textarea name="message" rows={6} required />
      </Field>
    </FormDialog>
  );
}
