import { errorOf } from "@muster/client";
import type { FieldError } from "react-hook-form";

export interface BoundControl {
  element: HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
  secret: boolean;
}

/** The controls that a form shows now, by name. */
export type Controls = Map<string, BoundControl>;

/** Where a fault goes that belongs to no control. */
export const WHOLE_FORM = "$form";

function faultOf(message: string): FieldError {
  return { type: "invalid", message: message.replace(/^./, (first) => first.toUpperCase()).replace(/(?<![.?])$/, ".") };
}

/** The innermost key that names a control: `agents[2]` is shown at `agents`, and `schedule.timeZone` at `timeZone`. */
function controlAt(controls: Controls, path: PropertyKey[]): string | undefined {
  return path.map(String).findLast((key) => controls.has(key));
}

/** The controls' own limits come first: the schema sees a number that cannot be read as one that was left out. */
export function faultsIn(
  controls: Controls,
  issues: () => { path: PropertyKey[]; message: string }[],
): Record<string, FieldError> {
  const faults: Record<string, FieldError> = {};
  for (const [name, { element }] of controls) {
    if (element.required && !element.value.trim() && !element.validity.badInput) faults[name] = faultOf("Fill this in");
    else if (element.validationMessage) faults[name] = faultOf(element.validationMessage);
  }
  if (Object.keys(faults).length > 0) return faults;
  for (const { path, message } of issues()) {
    const name = controlAt(controls, path);
    faults[name ?? WHOLE_FORM] ??= faultOf(name || path.length === 0 ? message : `${path.join(" ")}: ${message}`);
  }
  return faults;
}

/** The gateway refuses bad input as `path: what is wrong`. Empty unless all of the refusal can be shown at a control. */
export function faultsOfRefusal(controls: Controls, error: unknown): [string, FieldError][] {
  const { type, message } = errorOf(error);
  if (type !== "invalid_request") return [];
  const faults: [string, FieldError][] = [];
  for (const part of message.split(/(?:; |\n)(?=[\w.[\]]+: )/)) {
    const [, path = "", text = ""] = /^([\w.[\]]+): (.+)$/s.exec(part) ?? [];
    const name = controlAt(controls, path.split(/\W+/));
    if (!name) return [];
    faults.push([name, faultOf(text)]);
  }
  return faults;
}
