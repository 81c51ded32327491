// The arithmetic of schedules. Times are epoch milliseconds, and the present is always an argument.
import { MusterError, type Schedule } from "@muster/protocol";
import { Cron } from "croner";
import { timeZoneNamed } from "../kernel/clock.ts";

type CronSchedule = Extract<Schedule, { kind: "cron" }>;

export interface Span {
  first: number;
  last: number;
}

export interface Plan {
  /** The time to fire for. */
  fire: number | null;
  missed: Span | null;
  next: number | null;
}

/** A firing this late is still on time. */
export const GRACE_MS = 60_000;

/** The first time after `after`. An interval counts from it. */
export function nextTime(schedule: Schedule, after: number): number | null {
  switch (schedule.kind) {
    case "cron":
      return cronOf(schedule).nextRun(new Date(after))?.getTime() ?? null;
    case "interval":
      return after + schedule.everySeconds * 1000;
    case "once":
      return Date.parse(schedule.at) > after ? Date.parse(schedule.at) : null;
    case "webhook":
      return null;
  }
}

/** For a schedule that starts now. Refuses one that is malformed or would never fire. A webhook has no time. */
export function firstTime(schedule: Schedule, now: number): number | null {
  if (schedule.kind === "webhook") return null;
  if (schedule.kind === "cron") checkCron(schedule);
  return (
    nextTime(schedule, now) ??
    invalid(schedule.kind === "once" ? "at: this time has passed." : "expression: no date to come matches it.")
  );
}

export function upcomingTimes(schedule: Schedule, now: number, count: number): number[] {
  const times: number[] = [];
  let time = firstTime(schedule, now);
  while (time !== null && times.push(time) < count) time = nextTime(schedule, time);
  return times;
}

/**
 * What to do at `now` about a schedule that has been waiting since `due`: fire for its latest time only. The cost does
 * not grow with the number of times that have passed.
 */
export function planFiring(schedule: Schedule, due: number, now: number, catchUp: boolean): Plan {
  const latest = latestTime(schedule, due, now);
  const next = nextTime(schedule, latest);
  if (!catchUp && now - latest > GRACE_MS) return { fire: null, missed: { first: due, last: latest }, next };
  return {
    fire: latest,
    missed: latest > due ? { first: due, last: latestTime(schedule, due, latest - 1) } : null,
    next,
  };
}

/** The last time from `due` through `until`. */
function latestTime(schedule: Schedule, due: number, until: number): number {
  switch (schedule.kind) {
    case "cron": {
      // Croner counts in whole seconds, and leaves out the one that it starts from.
      const [previous] = cronOf(schedule).previousRuns(1, new Date(until - (until % 1000) + 1000));
      return Math.max(due, previous?.getTime() ?? due);
    }
    case "interval":
      return until - ((until - due) % (schedule.everySeconds * 1000));
    case "once":
    case "webhook":
      return due;
  }
}

/** With no callback, a `Cron` only calculates. */
function cronOf({ expression, timeZone }: CronSchedule): Cron {
  return new Cron(expression, { timezone: timeZone, mode: "5-or-6-parts", fixedTimeRule: "no-wildcard" });
}

export function checkTimeZone(name: string): void {
  if (!timeZoneNamed(name)) invalid(`timeZone: "${name}" is not a time zone. Use an IANA name, such as Europe/Berlin.`);
}

function checkCron(schedule: CronSchedule): void {
  checkTimeZone(schedule.timeZone);
  // Croner would read it as a date.
  if (schedule.expression.includes(":"))
    invalid('expression: cron has no ":". For a single time, use the kind "once".');
  try {
    cronOf(schedule);
  } catch (error) {
    const [, field, value] = /Invalid value for (\w+): (.+)/.exec((error as Error).message) ?? [];
    const fault = field
      ? `${value} is out of range for the ${field.replace("dayOfWeek", "weekday")}`
      : "it cannot be read as cron";
    invalid(`expression: ${fault}. Write minute, hour, day, month and weekday, such as "0 9 * * MON-FRI".`);
  }
}

function invalid(problem: string): never {
  throw new MusterError("invalid_request", `schedule.${problem}`);
}
