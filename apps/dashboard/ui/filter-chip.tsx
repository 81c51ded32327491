import { X } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "./button.tsx";
import { useUrlState } from "./url-state.ts";

/** A filter that a link has set and that has no control of its own. `show` gives its value as people read it. */
export function FilterChip({
  name,
  label,
  show = String,
}: {
  name: string;
  label: string;
  show?: (value: string) => ReactNode;
}): ReactNode {
  const { params, set } = useUrlState();
  const value = params[name];
  if (!value) return null;
  return (
    <span className="col-span-2 flex min-w-0 items-center justify-between rounded-md border pl-2.5 sm:max-w-80">
      <span className="truncate">
        <span className="text-muted">{label}</span> {show(value)}
      </span>
      <IconButton label={`Remove filter: ${label}`} icon={X} onClick={() => set({ [name]: "" })} />
    </span>
  );
}
