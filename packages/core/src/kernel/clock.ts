// Times as people in a zone read them.

const formats = new Map<string, Intl.DateTimeFormat>();

/** The zone's IANA name, or null if there is no such zone. */
export function timeZoneNamed(name: string): string | null {
  try {
    return formatIn(name).resolvedOptions().timeZone;
  } catch {
    return null;
  }
}

let hostZone: string | undefined;

/** The machine's own. */
export function hostTimeZone(): string {
  return (hostZone ??= timeZoneNamed(Intl.DateTimeFormat().resolvedOptions().timeZone) ?? "UTC");
}

/** Making one costs far more than using it. */
function formatIn(timeZone: string): Intl.DateTimeFormat {
  const key = timeZone.toLowerCase();
  let format = formats.get(key);
  if (!format) {
    const two = "2-digit";
    const date = { weekday: "short", year: "numeric", month: two, day: two } as const;
    const time = { hour: two, minute: two, second: two, hourCycle: "h23", timeZoneName: "longOffset" } as const;
    formats.set(key, (format = new Intl.DateTimeFormat("en-US", { ...date, ...time, timeZone })));
  }
  return format;
}

/** Such as `Mon 2026-01-05 16:26:34 -06:00 America/Chicago`. */
export function localTime(at: Date, timeZone: string): string {
  const parts = formatIn(timeZone).formatToParts(at);
  const { weekday, year, month, day, hour, minute, second, timeZoneName } = Object.fromEntries(
    parts.map(({ type, value }) => [type, value]),
  );
  const offset = timeZoneName?.slice("GMT".length) || "+00:00";
  return `${weekday} ${year}-${month}-${day} ${hour}:${minute}:${second} ${offset} ${timeZone}`;
}

/** Such as `2026-01-05`. */
export function localDate(at: Date, timeZone: string): string {
  return localTime(at, timeZone).slice(4, 14);
}
