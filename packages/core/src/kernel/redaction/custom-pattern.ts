import { RE2JS, RE2JSException } from "re2js";
import { withinCpuTime } from "../time-limit.ts";
import type { Finder } from "./spans.ts";

/** About a fifth of what the linear engine reads. */
const CHARS_PER_MS = 2000;
/** Too short to be slow in the linear engine, and timing it would cost more than reading it. */
const SHORT_TEXT = 100;

/** Takes `source` or `/source/flags`. Throws a SyntaxError if it is not a regular expression. */
export function compileRedactPattern(pattern: string): RegExp {
  const [, source = pattern, flags = ""] = /^\/(.+)\/([gimsu]*)$/s.exec(pattern) ?? [];
  const compiled = new RegExp(source, `${flags.replace("g", "")}g`);
  // V8 finds that an expression is too large only when it first runs it, and would then fail every redaction.
  "\u0100".search(compiled);
  return compiled;
}

/** Null for what only an engine that backtracks can run, such as look-ahead and back-references. */
export function linearForm(pattern: RegExp): RE2JS | null {
  // RE2's lines end only at \n, so there `/^key .*$/m` would miss a line that ends in \r\n.
  if (pattern.multiline) return null;
  try {
    return RE2JS.compile(RE2JS.translateRegExp(pattern), RE2JS.LOOKBEHINDS);
  } catch (error) {
    if (error instanceof RE2JSException) return null;
    throw error;
  }
}

/**
 * A text that the pattern cannot read in time is masked whole. The linear engine is timed too: each search is linear,
 * but one such as `a.*b|a` reads to the end of the text for each of its matches.
 */
export function createPatternFinder(written: string): Finder {
  const pattern = compileRedactPattern(written);
  let linear = linearForm(pattern);
  let reading = false;

  function spansIn(text: string): [number, number][] {
    // The engine keeps what it learns, and may have been stopped halfway through a change to that.
    if (reading) linear = linearForm(pattern);
    if (!linear) return Array.from(text.matchAll(pattern), (match) => [match.index, match.index + match[0].length]);
    reading = true;
    const spans: [number, number][] = [];
    const matcher = linear.matcher(text);
    while (matcher.find()) spans.push([matcher.start(), matcher.end()]);
    reading = false;
    return spans;
  }

  return (text, report) => {
    const isQuick = linear && text.length <= SHORT_TEXT;
    const spans = isQuick ? spansIn(text) : withinCpuTime(() => spansIn(text), text.length / CHARS_PER_MS);
    for (const span of spans ?? [[0, text.length]]) report(...span);
  };
}
