import type { Schedule } from "@muster/protocol";

export const UNIT_SECONDS = { days: 86_400, hours: 3600, minutes: 60, seconds: 1 };
type Unit = keyof typeof UNIT_SECONDS;
export const AUTH_NAMES = {
  github: "GitHub's signature",
  bearer: "a bearer token",
  standard: "a Standard Webhooks signature",
};

/** What the editor's controls hold. It keeps every kind's values, so that changing the kind loses none. */
export type ScheduleDraft = {
  kind: Schedule["kind"];
  expression: string;
  timeZone: string;
  count: string;
  unit: Unit;
  /** The browser's wall-clock time with no zone, as a `datetime-local` control holds it; or empty. */
  at: string;
  auth: string;
  /** As JSON. */
  filter: string;
};

function wallClockOf(at: string): string {
  const date = new Date(at);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function inLargestUnit(seconds: number): { count: string; unit: Unit } {
  const unit = (Object.keys(UNIT_SECONDS) as Unit[]).find((each) => seconds % UNIT_SECONDS[each] === 0) ?? "seconds";
  return { count: String(seconds / UNIT_SECONDS[unit]), unit };
}

export function textOfJson(value: object | null | undefined): string {
  return value && Object.keys(value).length > 0 ? JSON.stringify(value, null, 2) : "";
}

/** Text that is not JSON is passed on as it is, so that the schema refuses it at its control. */
export function jsonOfText(text: string): unknown {
  try {
    return text.trim() ? JSON.parse(text) : null;
  } catch {
    return text;
  }
}

export function draftOf(schedule: Schedule | undefined): ScheduleDraft {
  return {
    kind: schedule?.kind ?? "cron",
    expression: "0 9 * * MON-FRI",
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    at: schedule?.kind === "once" ? wallClockOf(schedule.at) : "",
    auth: schedule?.kind === "webhook" ? schedule.auth : "github",
    filter: schedule?.kind === "webhook" ? textOfJson(schedule.filter) : "",
    ...inLargestUnit(schedule?.kind === "interval" ? schedule.everySeconds : UNIT_SECONDS.hours),
    ...(schedule?.kind === "cron" && schedule),
  };
}

/** The control for a time holds no seconds, so a time that was left alone is taken from `saved`. */
export function scheduleOf(draft: ScheduleDraft, saved?: Schedule): Schedule {
  const { kind, expression, timeZone, count, unit, at, auth, filter } = draft;
  if (kind === "webhook") return { kind, auth, filter: jsonOfText(filter) ?? {} } as Schedule;
  if (kind === "cron") return { kind, expression, timeZone };
  if (kind === "interval") return { kind, everySeconds: Number(count) * UNIT_SECONDS[unit] };
  return saved?.kind === "once" && wallClockOf(saved.at) === at ? saved : { kind, at: new Date(at).toJSON() ?? "" };
}

export function describeSchedule(schedule: Schedule): string {
  if (schedule.kind === "cron") return `${schedule.expression} (${schedule.timeZone})`;
  if (schedule.kind === "webhook") return `On a webhook, with ${AUTH_NAMES[schedule.auth]}`;
  if (schedule.kind === "once") return `Once, on ${formatFiringTime(schedule.at)}`;
  const { count, unit } = inLargestUnit(schedule.everySeconds);
  return count === "1" ? `Every ${unit.slice(0, -1)}` : `Every ${count} ${unit}`;
}

/** In the browser's time zone unless given another. */
export function formatFiringTime(at: string, timeZone?: string): string {
  return new Date(at).toLocaleString(undefined, {
    weekday: "short",
    year: "numeric",
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    second: new Date(at).getSeconds() === 0 ? undefined : "2-digit",
    timeZoneName: "short",
    timeZone,
  });
}
