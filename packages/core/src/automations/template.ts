// Reads a webhook's payload by paths such as `payload.issue.title`, for a filter and for a template.
import type { Schedule } from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import { dataMarker, untrusted } from "../kernel/untrusted.ts";
import { matchesWildcard } from "../kernel/wildcard.ts";

export interface Happening {
  /** GitHub's or GitLab's name for it, or else the payload's `type`. */
  event: string | null;
  payload: unknown;
}

const PLACEHOLDER = /\{\{\s*(event|payload(?:\.[\w-]+)*)\s*\}\}/g;
/** For all of one message's values together. */
const DATA_BYTES = 50_000;

/** A name after a list is read from each of its items. */
function valuesAt(happening: Happening, path: string): unknown[] {
  let values: unknown[] = [happening];
  for (const name of path.split(".")) {
    const holders = /^\d+$/.test(name) ? values : values.flat();
    values = holders.flatMap((each) =>
      typeof each === "object" && each !== null && Object.hasOwn(each, name) ? [Reflect.get(each, name)] : [],
    );
  }
  return values;
}

function textAt(happening: Happening, path: string): string {
  const values = valuesAt(happening, path).filter((value) => value !== null);
  return values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(", ");
}

/** The first path of the filter whose value does not match, if there is one. */
export function unmatchedPath(
  filter: Extract<Schedule, { kind: "webhook" }>["filter"],
  happening: Happening,
): string | undefined {
  return Object.entries(filter).find(([path, wanted]) => {
    const found = valuesAt(happening, path)
      .flat()
      .filter((value) => typeof value !== "object");
    return ![wanted]
      .flat()
      .some((each) => found.some((value) => matchesWildcard(String(each).split("*"), String(value))));
  })?.[0];
}

/** For a setting that no model reads. The caller checks the outcome as it would check any input. */
export function fillIn(template: string, happening: Happening): string {
  return template.replaceAll(PLACEHOLDER, (_, path: string) => textAt(happening, path));
}

/** Each value is marked as data. A message with no placeholder is followed by the whole payload. */
export function fillInMessage(template: string, happening: Happening): string {
  const count = template.match(PLACEHOLDER)?.length ?? 0;
  const cut = (path: string): string =>
    headAndTail(textAt(happening, path), Math.floor(DATA_BYTES / Math.max(count, 1))).text;
  if (count === 0) {
    const lines = [...(happening.event ? [`Event: ${happening.event.slice(0, 200)}`] : []), cut("payload")];
    return `${template}\n\n${untrusted(lines, "payload", "a webhook")}`;
  }
  const marker = dataMarker("payload", "a webhook");
  const filled = template.replaceAll(PLACEHOLDER, (_, path: string) => marker.mark(cut(path)));
  return `${marker.mark("")} ${marker.warning}\n\n${filled}`;
}
