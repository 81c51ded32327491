// An entry is one line of a memory file. Where it came from is a comment at its end, so that it travels with the file.
import { type MemorySource, memorySourceSchema } from "@muster/protocol";

const OPENING = " <!-- saved ";
const CLOSING = " -->";
const BULLET = /^\s*(?:[-*+]|\d+[.)])\s+/;

export interface Entry {
  /** The line without its comment. */
  text: string;
  source: MemorySource | null;
}

export function readEntry(line: string): Entry {
  const whole = line.trimEnd();
  const start = whole.endsWith(CLOSING) ? whole.lastIndexOf(OPENING) : -1;
  if (start < 0) return { text: whole, source: null };
  try {
    const source = memorySourceSchema.parse(JSON.parse(whole.slice(start + OPENING.length, -CLOSING.length)));
    return { text: whole.slice(0, start), source };
  } catch {
    return { text: whole, source: null };
  }
}

/** No text can close the comment, or add a line that seems to come from elsewhere. */
export function writeEntry(text: string, source: MemorySource): string {
  const comment = JSON.stringify(source).replaceAll(/[<>]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`);
  return `${oneLine(text)}${OPENING}${comment}${CLOSING}`;
}

export function oneLine(text: string): string {
  return text.replaceAll(/[\s\p{Cc}]+/gu, " ").trim();
}

export function bulletOf(text: string): string {
  return BULLET.exec(text)?.[0] ?? "";
}

export function withoutBullet(text: string): string {
  return text.replace(BULLET, "");
}

export function isHeading(text: string): boolean {
  return /^#{1,6}\s/.test(text);
}

export function withoutSources(text: string): string {
  if (!text.includes(OPENING)) return text;
  return text
    .split("\n")
    .map((line) => readEntry(line).text)
    .join("\n");
}
