export const SLOW_WORD_MS = 250;

/** It takes five minutes to say, so that every run is still streaming when the last has begun. */
export function slowText(tag: string): string {
  return Array.from({ length: 1200 }, (_, index) => `${tag}w${index}`).join(" ");
}
