// A question as text, for a chat or a terminal.
import type { QuestionItem } from "./questions.ts";

/** Reads what a person typed: an option's number or label, several with commas where that is allowed, or their own words. */
export function readAnswer({ options, multiSelect }: QuestionItem, typed: string): string[] {
  const plain = (text: string): string =>
    text
      .replace(/\(recommended\)\s*$/i, "")
      .trim()
      .toLowerCase();
  const choose = (text: string): string | undefined =>
    // A label comes first, since options may be numbers themselves.
    (
      options.find(({ label }) => plain(label) === plain(text)) ??
      options[/^\s*\d\.?\s*$/.test(text) ? Number(text) - 1 : -1]
    )?.label;
  const chosen = (multiSelect && !choose(typed) ? typed.split(",") : [typed]).map(choose);
  return chosen.every((label) => label !== undefined) ? [...new Set(chosen)] : [typed.trim()];
}

/** The options as numbered lines. */
export function listOptions({ options, multiSelect }: QuestionItem): string[] {
  // Numbers beside options that are numbers would leave "2" with two meanings.
  const numbered = !options.some(({ label }) => /^\d\b/.test(label));
  const lines = options.map(
    ({ label, description }, at) => `${numbered ? `${at + 1}.` : "-"} ${label}${description ? `: ${description}` : ""}`,
  );
  const choice = numbered ? "number" : "option";
  return [...lines, "", `Reply with ${multiSelect ? `${choice}s and commas` : `one ${choice}`}, or in your own words.`];
}
