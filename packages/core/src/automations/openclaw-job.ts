// A scheduled job as OpenClaw writes it, in its tool and in its store.
import { MusterError, type Schedule, scheduleSchema, parseInput } from "@muster/protocol";
import { Cron } from "croner";
import { z } from "zod";
import { checkTimeZone } from "./schedule.ts";

export const jobScheduleSchema = z.object({
  kind: z.enum(["at", "every", "cron"]).optional(),
  at: z.string().optional().describe("ISO 8601, with an offset or tz"),
  atMs: z.number().optional(),
  everyMs: z.number().positive().optional(),
  expr: z.string().optional().describe("Cron, in the wall time of tz"),
  tz: z.string().optional().describe("For expr, the asker's by default"),
});
export type JobSchedule = z.output<typeof jobScheduleSchema>;

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;

/** As in OpenClaw, a time with neither an offset nor a `tz` is UTC. */
export function isTakenAsUtc({ at = "", tz }: JobSchedule): boolean {
  const [, date, , offset] = ISO_TIME.exec(at.trim()) ?? [];
  return Boolean(date && !offset && !tz);
}

/** NaN for any other text, which `Date` would read in the machine's zone. */
function instantOf(at = "", tz?: string): number {
  const [, date, time = "00:00", offset] = ISO_TIME.exec(at.trim()) ?? [];
  const written = date ? Date.parse(`${date}T${time}${offset ?? "Z"}`) : Number.NaN;
  if (offset || !tz || Number.isNaN(written)) return written;
  checkTimeZone(tz);
  return new Cron(new Date(written).toJSON().slice(0, 19), { timezone: tz }).getOnce()?.getTime() ?? Number.NaN;
}

/** `zone` is for a cron expression that names none. */
export function scheduleOfJob({ kind, at, atMs, everyMs, expr, tz }: JobSchedule, zone: string): Schedule {
  const schedule = (value: unknown): Schedule =>
    parseInput(z.object({ schedule: scheduleSchema }), { schedule: value }).schedule;
  const is = (name: typeof kind, field: unknown): boolean => field !== undefined && (kind ?? name) === name;
  if (is("cron", expr)) return schedule({ kind: "cron", expression: expr, timeZone: tz || zone });
  if (is("every", everyMs)) return schedule({ kind: "interval", everySeconds: Math.ceil((everyMs ?? 0) / 1000) });
  const time = new Date(atMs ?? instantOf(at, tz)).toJSON();
  if (is("at", time ?? undefined)) return schedule({ kind: "once", at: time });
  throw new MusterError(
    "invalid_request",
    "schedule: give at as an ISO 8601 time, everyMs, or expr, to match its kind.",
  );
}

export function jobScheduleOf(schedule: Schedule): JobSchedule | { kind: "webhook" } {
  switch (schedule.kind) {
    case "cron":
      return { kind: "cron", expr: schedule.expression, tz: schedule.timeZone };
    case "interval":
      return { kind: "every", everyMs: schedule.everySeconds * 1000 };
    case "once":
      return { kind: "at", at: schedule.at };
    case "webhook":
      return { kind: "webhook" };
  }
}
