export const MASK = "[redacted]";

/** Takes a part of the text to mask, from `start` up to but not including `end`. */
export type Report = (start: number, end: number) => void;

/** Every finder reads the original text, so that one's mask cannot hide half of a credential from another. */
export type Finder = (text: string, report: Report) => void;

/** Reports each match of a global expression or, if it has a group named `secret` and the `d` flag, that group. */
export function reportMatches(pattern: RegExp, text: string, report: Report): void {
  // Most text is clean, and a search costs far less than the iterator does.
  if (text.search(pattern) < 0) return;
  for (const match of text.matchAll(pattern)) {
    const [start, end] = match.indices?.groups?.["secret"] ?? [match.index, match.index + match[0].length];
    report(start, end);
  }
}

/** Puts one mask over each run of spans that touch or overlap. What comes after `cut` is read, but left out. */
export function maskFindings(text: string, finders: Finder[], cut = text.length): string {
  const spans: [number, number][] = [];
  const report: Report = (start, end) => {
    if (end > start && start < cut) spans.push([start, end]);
  };
  for (const find of finders) find(text, report);
  if (spans.length === 0) return text.slice(0, cut);

  let masked = "";
  let position = -1;
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    if (start > position) masked += text.slice(Math.max(position, 0), start) + MASK;
    position = Math.max(position, end);
  }
  return masked + text.slice(position, cut);
}
