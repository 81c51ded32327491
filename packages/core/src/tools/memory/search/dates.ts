// The days that a note is from, and those that a question asks about. A day is counted from 1970.

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const MONTH = String.raw`(?<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b`;
const DAY = String.raw`(?<day>\d{1,2})(?:st|nd|rd|th)?\b`;
const YEAR = String.raw`(?<year>(?:19|20)\d\d)`;
/** The most exact come first. "May" and "march" are also verbs, so a month alone needs a word before it. */
const FORMS = [
  String.raw`${YEAR}[-/](?<month>\d\d)[-/](?<day>\d\d)`,
  String.raw`\b${DAY}(?: of)? ${MONTH}(?:,? ?${YEAR})?`,
  String.raw`\b${MONTH} ${DAY}(?:,? ?${YEAR})?`,
  String.raw`\b${MONTH},?(?: of)? ${YEAR}`,
  String.raw`(?<=\b(?:in|of|during|since|last|early|late|mid)[ -])${MONTH}`,
  String.raw`\b${YEAR}\b`,
].map((form) => new RegExp(form, "i"));
/** By how many days ago each began and ended. */
const RECENT: [RegExp, number, number][] = [
  [/\btoday\b/i, 0, 0],
  [/\byesterday\b/i, 1, 1],
  [/\b(?:last|this|past) week\b/i, 13, 0],
  [/\b(?:last|this|past) month\b/i, 60, 0],
];
const DAY_MS = 86_400_000;
/** People tell of a thing in the days after it. */
const TOLD_WITHIN = 10;

export interface Period {
  first: number;
  last: number;
}

interface Written {
  words: string;
  year: number | undefined;
  month: number | undefined;
  day: number | undefined;
}

function findDate(text: string): Written | undefined {
  for (const form of FORMS) {
    const match = form.exec(text);
    if (!match) continue;
    const { year, month, day } = match.groups ?? {};
    return {
      words: match[0],
      year: year ? Number(year) : undefined,
      month: month ? (Number(month) || MONTHS.indexOf(month.slice(0, 3).toLowerCase()) + 1) - 1 : undefined,
      day: day ? Number(day) : undefined,
    };
  }
  return undefined;
}

/** The whole date in a file's name or a heading. Zero if it has none. */
export function dayIn(text: string): number {
  const { year, month, day } = findDate(text) ?? {};
  return year && month !== undefined && day ? Date.UTC(year, month, day) / DAY_MS : 0;
}

/** The date's own words, and what they may mean: with no year, that date in each of the last years. */
export function periodsIn(question: string, today: number): { words: string; periods: Period[] } {
  const date = findDate(question);
  if (!date) {
    const [, began, ended = 0] = RECENT.find(([words]) => words.test(question)) ?? [];
    return { words: "", periods: began === undefined ? [] : [{ first: today - began, last: today - ended }] };
  }
  const { words, year, month, day } = date;
  const thisYear = new Date(today * DAY_MS).getUTCFullYear();
  const years = year ? [year] : Array.from({ length: 10 }, (_, ago) => thisYear - ago);
  const periods = years.map((each) => ({
    first: Date.UTC(each, month ?? 0, day ?? 1) / DAY_MS,
    last: (day ? Date.UTC(each, month, day) : Date.UTC(each, (month ?? 11) + 1, 0)) / DAY_MS,
  }));
  return { words, periods };
}

/** From 0 to 1: how well a note of this day fits. A whole year says little. */
export function closeness(day: number, periods: Period[]): number {
  let best = 0;
  for (const { first, last } of periods) {
    const inside = day >= first && day <= last;
    const near = day >= first - 2 && day <= last + TOLD_WITHIN;
    best = Math.max(best, (inside ? 1 : near ? 0.6 : 0) * (last - first > 100 ? 0.25 : 1));
  }
  return best;
}
