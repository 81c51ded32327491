import clsx from "clsx";
import { ChevronDown } from "lucide-react";
import { cloneElement, type ComponentProps, type ReactElement, type ReactNode, use, useId } from "react";
import { type AnyForm, type ControlProps, FormContext, useBinding } from "./form/binding.ts";

const CONTROL =
  "w-full rounded-md border border-edge bg-surface px-2.5 shadow-xs -outline-offset-1 placeholder:text-muted aria-invalid:border-bad max-sm:text-[1rem]";

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  /** Only a screen reader gets the label. */
  hideLabel?: boolean;
  children: ReactElement<ControlProps>;
}

/** In a `Form`, a control that has a `name` holds the form's value of that name, and shows what is wrong with it. */
export function Field(props: FieldProps): ReactNode {
  const form = use(FormContext);
  return form && props.children.props.name ? <BoundField form={form} {...props} /> : <Labelled {...props} />;
}

function BoundField({ form, children, ...rest }: FieldProps & { form: AnyForm }): ReactNode {
  const { props, fault } = useBinding(form, children.props);
  return (
    <Labelled fault={fault} {...rest}>
      {cloneElement(children, props)}
    </Labelled>
  );
}

function Labelled({ label, hint, hideLabel, fault, children }: FieldProps & { fault?: string }): ReactNode {
  const id = useId();
  return (
    <div className="flex min-w-0 flex-col gap-1.5">
      <label htmlFor={id} className={hideLabel ? "sr-only" : "font-medium"}>
        {label}
      </label>
      {cloneElement(children, { id, "aria-describedby": fault || hint ? `${id}-hint` : undefined })}
      {(fault || hint) && (
        <div id={`${id}-hint`} className="text-xs wrap-anywhere">
          {fault && (
            <p role="alert" className="text-bad">
              {fault}
            </p>
          )}
          {hint && <p className="text-muted">{hint}</p>}
        </div>
      )}
    </div>
  );
}

export function Input({ className, ...props }: ComponentProps<"input">): ReactNode {
  return <input autoComplete="off" spellCheck={false} className={clsx(CONTROL, "h-8", className)} {...props} />;
}

export function Textarea({ className, ...props }: ComponentProps<"textarea">): ReactNode {
  return (
    <textarea
      rows={1}
      spellCheck={false}
      className={clsx(CONTROL, "field-sizing-content max-h-72 min-h-8 py-1.5", className)}
      {...props}
    />
  );
}

export type Option = string | { value: string; label: string };

/** `blank` labels the choice of no value. */
export function Select({
  options,
  blank,
  className,
  ...props
}: ComponentProps<"select"> & { options: readonly Option[]; blank?: string }): ReactNode {
  return (
    <span className={clsx("relative block min-w-0", className)}>
      <select className={clsx(CONTROL, "h-8 appearance-none truncate pr-7")} {...props}>
        {blank && <option value="">{blank}</option>}
        {options.map((option) => {
          const { value, label } = typeof option === "string" ? { value: option, label: option } : option;
          return (
            <option key={value} value={value}>
              {label}
            </option>
          );
        })}
      </select>
      <ChevronDown className="pointer-events-none absolute top-2.5 right-2 size-3.5 text-muted" />
    </span>
  );
}

type CheckboxProps = Omit<ComponentProps<"input">, "form"> & { label: string; hint?: string };

/** In a `Form`, one that has a `name` holds the form's value of that name. */
export function Checkbox(props: CheckboxProps): ReactNode {
  const form = use(FormContext);
  return form && props.name ? <BoundCheckbox form={form} {...props} /> : <Box {...props} />;
}

function BoundCheckbox({ form, ...own }: CheckboxProps & { form: AnyForm }): ReactNode {
  const { props, fault } = useBinding(form, { ...own, type: "checkbox" });
  return <Box {...own} {...props} fault={fault} />;
}

function Box({ label, hint, fault, ...props }: CheckboxProps & { fault?: string }): ReactNode {
  return (
    <label className="flex gap-2.5">
      <input type="checkbox" className="mt-0.5 size-4 shrink-0 accent-solid" {...props} />
      <span>
        <span className="font-medium">{label}</span>
        {hint && <span className="block text-xs text-muted">{hint}</span>}
        {fault && (
          <span role="alert" className="block text-xs text-bad">
            {fault}
          </span>
        )}
      </span>
    </label>
  );
}
