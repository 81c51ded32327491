import { type ComponentProps, lazy, type ReactNode, Suspense, use } from "react";
import { Button } from "../button.tsx";
import { Dialog } from "../dialog.tsx";
import { Notice } from "../notice.tsx";
import { Failure } from "../states.tsx";
import { type AnyForm, FormContext } from "./binding.ts";

const Conflict = lazy(async () => ({ default: (await import("./conflict.tsx")).Conflict }));

/** A long form's last row sticks to the window, far from what is shown above it. */
function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

interface FormProps {
  form: AnyForm;
  className?: string;
  /** The last row, which holds a `Submit`. What went wrong is shown just above it. */
  footer: ReactNode;
  children?: ReactNode;
}

/** A `Field` or `Checkbox` in it whose control has a `name` holds the form's value of that name. */
export function Form({ form, className = "flex flex-col gap-4", footer, children }: FormProps): ReactNode {
  return (
    <FormContext value={form}>
      {/* oxlint-disable-next-line react/forbid-elements -- the one place */}
      <form noValidate data-form={form.name} className={className} onSubmit={form.submit}>
        {form.restored && (
          <Notice action={<Button onClick={form.discard}>Start again</Button>}>This is your unsaved draft.</Notice>
        )}
        {children}
        {form.clashes.length > 0 && (
          <Suspense>
            <Conflict form={form} />
          </Suspense>
        )}
        {(form.fault || form.error != null) && (
          <div ref={reveal} className="scroll-my-20">
            {form.fault ? <Notice tone="bad">{form.fault}</Notice> : <Failure error={form.error} />}
          </div>
        )}
        {footer}
      </form>
    </FormContext>
  );
}

export function Submit({ disabled, ...props }: ComponentProps<typeof Button>): ReactNode {
  const form = use(FormContext);
  return <Button type="submit" variant="primary" disabled={disabled || form?.busy} {...props} />;
}

interface FormDialogProps {
  form: AnyForm;
  title: string;
  submit: string;
  danger?: boolean;
  /** For long text. */
  wide?: boolean;
  onClose: () => void;
  children?: ReactNode;
}

/** Cancel drops the draft. Any other way out keeps it. With no controls, it asks for a confirmation. */
export function FormDialog({ form, title, submit, danger, wide, onClose, children }: FormDialogProps): ReactNode {
  function cancel(): void {
    form.discard();
    onClose();
  }
  const footer = (
    <div className="sticky -bottom-5 -mx-5 mt-1 -mb-5 flex justify-end gap-2 rounded-b-xl border-t bg-surface px-5 py-3">
      <Button disabled={form.busy} onClick={cancel}>
        Cancel
      </Button>
      <Submit variant={danger ? "danger" : "primary"}>{submit}</Submit>
    </div>
  );
  return (
    // It stays while its call is in flight, because the answer may be a refusal, or a secret that is shown once.
    <Dialog title={title} place={wide ? "wide" : "centre"} onClose={() => form.busy || onClose()}>
      <Form form={form} footer={footer}>
        {children}
      </Form>
    </Dialog>
  );
}
