import { PERIODS, periodStart } from "@muster/protocol";
import type { ReactNode } from "react";
import { Select } from "../../ui/field.tsx";
import { useClock } from "../../ui/time.tsx";
import { useUrlState } from "../../ui/url-state.ts";

const HOUR = new Intl.DateTimeFormat(undefined, { weekday: "short", hour: "numeric", minute: "2-digit" });
// Budgets and usage count by the UTC day.
const DAY = new Intl.DateTimeFormat(undefined, { weekday: "short", month: "short", day: "numeric", timeZone: "UTC" });

export const NAMED_PERIODS = [
  { value: "day", label: "Last 24 hours", interval: "hour", format: HOUR, ...PERIODS.day },
  { value: "week", label: "Last 7 days", interval: "day", format: DAY, ...PERIODS.week },
  { value: "month", label: "Last 30 days", interval: "day", format: DAY, ...PERIODS.month },
] as const;

export type Period = (typeof NAMED_PERIODS)[number] & {
  since: string;
  steps: { since: string; until: string; label: string }[];
};

/** The period that the address names. It ends with the current hour or day, and moves on with the clock. */
export function usePeriod(fallback: Period["value"]): Period {
  const { params } = useUrlState();
  const named = (name?: string): (typeof NAMED_PERIODS)[number] | undefined =>
    NAMED_PERIODS.find(({ value }) => value === name);
  const period = named(params.period) ?? named(fallback) ?? NAMED_PERIODS[0];
  const stepMs = period.stepSeconds * 1000;
  const since = useClock((now) => periodStart(period, now));
  const steps = Array.from({ length: period.points }, (_, index) => {
    const start = Date.parse(since) + index * stepMs;
    return {
      since: new Date(start).toISOString(),
      until: new Date(start + stepMs).toISOString(),
      label: period.format.format(start),
    };
  });
  return { ...period, since, steps };
}

export function PeriodSelect({ period }: { period: Period }): ReactNode {
  const { set } = useUrlState();
  return (
    <Select
      aria-label="Period"
      options={NAMED_PERIODS}
      value={period.value}
      onChange={(event) => set({ period: event.target.value })}
    />
  );
}
