import { type ChangeEvent, type ComponentProps, createContext } from "react";
import { useController } from "react-hook-form";
import type { BoundControl } from "./faults.ts";
import type { FormState } from "./use-form.ts";

/** Any form, as the components that draw it see it. */
export type AnyForm = Omit<FormState, "values" | "set"> & { set: (changes: never) => void };

export const FormContext = createContext<AnyForm | null>(null);

export type ControlProps = Pick<
  ComponentProps<"input">,
  "name" | "type" | "id" | "value" | "checked" | "readOnly" | "onChange" | "ref" | "aria-invalid" | "aria-describedby"
>;

/** The props that tie a control to the form's value of its name. Its own `onChange` is called afterwards. */
export function useBinding(
  form: AnyForm,
  { name = "", type, onChange, "aria-invalid": invalid }: ControlProps,
): { props: ControlProps; fault: string | undefined } {
  const { field, fieldState } = useController({ name, control: form.control });
  const checkbox = type === "checkbox";
  return {
    fault: fieldState.error?.message,
    props: {
      ...(checkbox ? { checked: !!field.value } : { value: String(field.value ?? "") }),
      readOnly: form.busy,
      "aria-invalid": fieldState.invalid || invalid,
      onChange(event: ChangeEvent<HTMLInputElement>) {
        form.set({ [name]: checkbox ? event.target.checked : event.target.value } as never);
        onChange?.(event);
      },
      ref(element: BoundControl["element"] | null) {
        if (!element) return undefined;
        field.ref(element);
        form.controls.set(name, { element, secret: type === "password" });
        return () => void form.controls.delete(name);
      },
    },
  };
}
