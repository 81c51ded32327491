import { X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./button.tsx";
import { Input, type Option, Select } from "./field.tsx";
import { useUrlState } from "./url-state.ts";

interface FilterProps {
  /** The query parameter that holds the value. */
  name: string;
  label: string;
}

export function SelectFilter({
  name,
  label,
  blank,
  options,
}: FilterProps & { blank: string; options: readonly Option[] }): ReactNode {
  const { params, set } = useUrlState();
  const value = params[name] ?? "";
  // Otherwise a link to an agent that is gone would filter by it, under a control that says "Any agent".
  const isListed = !value || options.some((each) => (typeof each === "string" ? each : each.value) === value);
  return (
    <Select
      aria-label={label}
      blank={blank}
      options={isListed ? options : [...options, { value, label: "Not listed" }]}
      value={value}
      onChange={(event) => set({ [name]: event.target.value })}
    />
  );
}

/** Applies on Enter, or on leaving the field. */
export function TextFilter({ name, label }: FilterProps): ReactNode {
  const { params, set } = useUrlState();
  const apply = (value: string): void => {
    if (value !== (params[name] ?? "")) set({ [name]: value });
  };
  return (
    <div className="sm:w-44">
      <Input
        key={params[name]}
        enterKeyHint="search"
        aria-label={label}
        placeholder={label}
        defaultValue={params[name]}
        onKeyDown={({ key, nativeEvent, currentTarget }) =>
          key === "Enter" && !nativeEvent.isComposing && apply(currentTarget.value.trim())
        }
        onBlur={(event) => apply(event.target.value.trim())}
      />
    </div>
  );
}

/** `names` are the parameters that "Clear" removes. */
export function FilterBar({ names, children }: { names: string[]; children: ReactNode }): ReactNode {
  const { params, set } = useUrlState();
  return (
    <div role="group" aria-label="Filters" className="grid grid-cols-2 gap-2 sm:flex sm:flex-wrap">
      {children}
      {names.some((name) => params[name]) && (
        <Button variant="ghost" icon={X} onClick={() => set(Object.fromEntries(names.map((name) => [name, ""])))}>
          Clear
        </Button>
      )}
    </div>
  );
}
