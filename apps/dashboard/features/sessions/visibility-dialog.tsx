import { explainVisibilityInput } from "@muster/protocol";
import type { ReactNode } from "react";
import { Field } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { useTRPCClient } from "../gateway/api.ts";
import type { SessionDialogProps } from "./session-dialogs.tsx";
import { SessionKeyInput } from "./session-key-input.tsx";

export function VisibilityDialog({ session: { sessionKey }, onClose }: SessionDialogProps): ReactNode {
  const form = useForm("session.visibility", {
    subject: sessionKey,
    values: { sessionKey, targetSessionKey: "" },
    schema: explainVisibilityInput,
    input: (values) => ({ sessionKey: values.sessionKey.trim(), targetSessionKey: values.targetSessionKey.trim() }),
    call: useTRPCClient().sessions.explainVisibility.query,
    preview: true,
  });
  const answer = form.done?.output;
  return (
    <FormDialog form={form} title="Can one session see another?" submit="Explain" onClose={onClose}>
      <Field label="The session that looks">
        <SessionKeyInput name="sessionKey" required />
      </Field>
      <Field label="The session that it looks for">
        <SessionKeyInput name="targetSessionKey" required autoFocus />
      </Field>
      {answer && (
        <Notice
          tone={answer.visible ? "good" : "warn"}
          title={`${answer.visible ? "Visible" : "Hidden"} at scope “${answer.scope}”`}
        >
          {answer.reason}
        </Notice>
      )}
    </FormDialog>
  );
}
