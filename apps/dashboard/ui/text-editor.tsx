import type { ReactNode } from "react";
import { Button } from "./button.tsx";
import { Field, Textarea } from "./field.tsx";
import type { AnyForm } from "./form/binding.ts";
import { Form, Submit } from "./form/form.tsx";

interface TextEditorProps {
  form: AnyForm;
  /** Of the form's one value. */
  name: string;
  label: string;
  hint?: string;
}

export function TextEditor({ form, name, label, hint }: TextEditorProps): ReactNode {
  const footer = (
    <div className="flex items-center gap-2">
      <p className="flex-1 text-xs text-muted">{hint}</p>
      {form.dirty && (
        <Button variant="ghost" onClick={form.discard}>
          Discard
        </Button>
      )}
      <Submit variant={form.dirty ? "primary" : "secondary"} disabled={!form.dirty}>
        Save
      </Submit>
    </div>
  );
  return (
    <Form form={form} className="flex flex-col gap-2.5" footer={footer}>
      <Field label={label} hideLabel>
        <Textarea name={name} className="max-h-[60dvh]! min-h-28! bg-sunken! font-mono text-xs leading-5" />
      </Field>
    </Form>
  );
}
