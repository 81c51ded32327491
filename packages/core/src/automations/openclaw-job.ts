// A scheduled job as OpenClaw writes it, in its tool and in its store.
import { MusterError, type Schedule, scheduleSchema, parseInput } from "@muster/protocol";
import { z } from "zod";

export const jobScheduleSchema = z.object({
  kind: z.enum(["at", "every", "cron"]).optional(),
  at: z.string().optional().describe("ISO 8601, with an offset"),
  atMs: z.number().optional(),
  everyMs: z.number().positive().optional(),
  expr: z.string().optional().describe("Cron, in the wall time of tz"),
  tz: z.string().optional().describe("Default: the asker's zone"),
});
export type JobSchedule = z.output<typeof jobScheduleSchema>;

/** As in OpenClaw, a time with no offset is UTC. `zone` is for a cron expression that names none. */
export function scheduleOfJob({ kind, at, atMs, everyMs, expr, tz }: JobSchedule, zone: string): Schedule {
  const schedule = (value: unknown): Schedule =>
    parseInput(z.object({ schedule: scheduleSchema }), { schedule: value }).schedule;
  const is = (name: typeof kind, field: unknown): boolean => field !== undefined && (kind ?? name) === name;
  if (is("cron", expr)) return schedule({ kind: "cron", expression: expr, timeZone: tz || zone });
  if (is("every", everyMs)) return schedule({ kind: "interval", everySeconds: Math.ceil((everyMs ?? 0) / 1000) });
  const time = new Date(atMs ?? (at && /T[\d:.]+$/.test(at) ? `${at}Z` : (at ?? Number.NaN))).toJSON();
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
