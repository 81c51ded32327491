// A `Timezone:` line, as people and models write it.
import { timeZoneNamed } from "../../kernel/clock.ts";

const ZONE_LINE = /^[-* \t]*time ?zone[* \t]*:(.{1,200})/gim;
const PLACE = /[a-z]+(?:\/[\w+-]+){1,2}/gi;
const OFFSET = /(?:^\W*?|UTC|GMT) ?([-+\u2212\u2013]) ?(\d\d?)(?::?(\d\d))?/i;
/** `Intl` lacks these, or takes EST for Panama and BST for Bangladesh. */
const EVERYDAY_NAMES: [RegExp, string][] = [
  [/^E[SD]?T$/i, "America/New_York"],
  [/^CD?T$/i, "America/Chicago"],
  [/^MD?T$/i, "America/Denver"],
  [/^PD?T$/i, "America/Los_Angeles"],
  [/^BST$/i, "Europe/London"],
  [/^CEST$/i, "CET"],
];

/** A place is the most exact, since it knows its summer time. An offset is surer than a short name. */
function zoneOf(value: string): string | null {
  const place = (value.match(PLACE) ?? []).slice(0, 3).map(timeZoneNamed).find(Boolean);
  if (place) return place;
  const [, sign, hours, minutes = "00"] = OFFSET.exec(value) ?? [];
  if (hours) return timeZoneNamed(`${sign === "+" ? "+" : "-"}${hours.padStart(2, "0")}:${minutes}`);
  const [word = ""] = /[a-z_]+/i.exec(value) ?? [];
  return timeZoneNamed(EVERYDAY_NAMES.find(([name]) => name.test(word))?.[1] ?? word);
}

/** The zone of the last such line that names one. */
export function zoneIn(text: string): string | null {
  const values = Array.from(text.matchAll(ZONE_LINE), ([, value = ""]) => value);
  return values.slice(-3).map(zoneOf).findLast(Boolean) ?? null;
}
