import { stemmer } from "stemmer";

/** A term and the stretch of text that it came from. */
export interface Token {
  term: string;
  start: number;
  end: number;
}

/** Scripts that put no spaces between words. They are indexed by character and by pair of characters. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const LETTER = String.raw`[\p{L}\p{N}\p{M}]`;
const WORD = new RegExp(`([[${UNSPACED}]&&${LETTER}]+)|[${LETTER}--[${UNSPACED}]]+`, "gv");
/** Half-width and decomposed kana carry their voicing as a second code point. */
const CHARACTER = /.[\u3099\u309A\uFF9E\uFF9F]?/gu;
const CAMEL_PART = /\p{Lu}+(?!\p{Ll})\p{N}*|\p{Lu}?[^\p{Lu}]+/gu;
const MAX_TERM_CHARS = 100;
/** Keeps a message's terms inside the 1 MB that a `tsvector` holds, however much folding lengthens them. */
const MAX_VECTOR_CHARS = 200_000;
const MAX_REMEMBERED_CHARS = 40;
const MAX_REMEMBERED_WORDS = 20_000;

/** A few thousand words make up most of any text, and splitting or stemming one costs far more than finding it. */
function remembering<T>(work: (word: string) => T): (word: string) => T {
  const known = new Map<string, T>();
  return (word) => {
    let result = known.get(word);
    if (result !== undefined) return result;
    if (word.length > MAX_REMEMBERED_CHARS) return work(word);
    if (known.size === MAX_REMEMBERED_WORDS) known.clear();
    // A piece of a string would keep the whole text that it came from alive.
    const copy = Buffer.from(word).toString();
    known.set(copy, (result = work(copy)));
    return result;
  };
}

const termOf = remembering((word) => fold(word.slice(0, MAX_TERM_CHARS).toWellFormed()));
const termsOf = remembering((word) => Array.from(tokenize(word), ({ term }) => term));

/**
 * Postgres's own parser keeps a path as one word, cannot split Chinese or Japanese, and depends on the locale. So terms
 * are made here, for messages and queries alike: punctuation splits, and `getUserName` gives itself and its parts.
 */
export function* tokenize(text: string): Generator<Token> {
  for (const match of text.matchAll(WORD)) {
    const { whole, parts } = splitWord(match);
    if (whole) yield whole;
    for (const part of parts) yield part;
    if (match[1]) yield* characters(match);
  }
}

/** One word of a query. */
interface Wanted {
  /** The ways to find it as it was typed: whole, or by all its parts. */
  ways: string[][];
  /** Set if it is long enough to be the start of a word: that start, and the shorter stems that such words can have. */
  start?: { letters: string; stems: string[] };
}

/** A match needs every word. */
export type Query = Wanted[];

/** A shorter start would have the index read most of itself. */
const SHORTEST_START = 3;
/** The endings that the stemmer takes off or changes. */
const ENDINGS =
  `ing ings ed es ies ied ation ational ization ator ate ated ating ating ment ments ement ness iveness fulness
  ousness ity ities ility ive ize ized izer izing able ably ible ance ancy ence ency er ers al ally ant ent ently ism ous
  ously ful ic ical icate ative ion ions y`.split(/\s+/);
const ENDING_RESTS = [...new Set(ENDINGS.flatMap((ending) => Array.from(ending, (_, at) => ending.slice(at))))];

/** The index has `run` for "running", which does not start with "runn". So the stems of likely completions are asked for too. */
function startOf(word: string): Wanted["start"] {
  const letters = plain(word.slice(0, MAX_TERM_CHARS)).slice(0, MAX_TERM_CHARS).toWellFormed();
  if (letters.length < SHORTEST_START) return undefined;
  const stems = /^[a-z]+$/.test(letters) ? ENDING_RESTS.map((rest) => stemmer(letters + rest)) : [];
  return { letters, stems: [...new Set(stems)].filter((stem) => !stem.startsWith(letters)) };
}

/** Whether a token of `text` is a word that starts as `wanted` was typed. */
export function hasStart({ start }: Wanted, text: string, token: Token): boolean {
  if (!start) return false;
  if (token.term.startsWith(start.letters)) return true;
  return start.stems.includes(token.term) && plain(text.slice(token.start, token.end)).startsWith(start.letters);
}

export function parseQuery(query: string): Query {
  return Array.from(query.matchAll(WORD), (match) => {
    const { whole, parts } = splitWord(match);
    const ways = [whole ? [whole] : [], parts.length > 0 || whole ? parts : characters(match)];
    const start = whole && startOf(match[0]);
    return {
      ways: ways.filter((way) => way.length > 0).map((way) => way.map(({ term }) => term)),
      ...(start && { start }),
    };
  });
}

export function toTsquery(query: Query, matching: "starts" | "whole words" = "starts"): string {
  const each = query.map(({ ways, start }) => {
    const starts =
      start && matching === "starts" ? [`${quoteTerm(start.letters)}:*`, ...start.stems.map(quoteTerm)] : [];
    return `(${[...ways.map((way) => way.map(quoteTerm).join(" & ")), ...starts].join(" | ")})`;
  });
  return each.join(" & ");
}

/** Positions let `ts_rank` favour words that stand close together. */
export function toTsvector(text: string): string {
  const positions = new Map<string, { entry: string; count: number }>();
  let position = 0;
  let room = MAX_VECTOR_CHARS;
  for (const word of text.match(WORD) ?? []) {
    for (const term of termsOf(word)) {
      const found = positions.get(term);
      position = Math.min(position + 1, 16_383);
      if (!found && (room -= term.length) >= 0)
        positions.set(term, { entry: `${quoteTerm(term)}:${position}`, count: 1 });
      else if (found && found.count++ < 8) found.entry += `,${position}`;
    }
  }
  return Array.from(positions.values(), ({ entry }) => entry).join(" ");
}

function splitWord(match: RegExpExecArray): { whole: Token | null; parts: Token[] } {
  if (match[1]) {
    const singles = characters(match);
    const pairs = singles.slice(1).map((second, index) => {
      const first = singles[index] as Token;
      return { term: first.term + second.term, start: first.start, end: second.end };
    });
    return { whole: null, parts: pairs };
  }
  const pieces = (/.\p{Lu}/u.test(match[0]) && match[0].match(CAMEL_PART)) || [];
  // Each piece starts where the last one ended.
  let end = match.index;
  const parts = pieces.length > 1 ? pieces.map((piece) => token(piece, (end += piece.length) - piece.length)) : [];
  return { whole: token(match[0], match.index), parts };
}

function characters(match: RegExpExecArray): Token[] {
  return Array.from(match[0].matchAll(CHARACTER), (each) => token(each[0], match.index + each.index));
}

function token(word: string, start: number): Token {
  return { term: termOf(word), start, end: start + word.length };
}

/** Drops case, width and accents. */
function plain(word: string): string {
  return /^\w+$/.test(word)
    ? word.toLowerCase()
    : word
        .normalize("NFKD")
        .replaceAll(/(?<=\p{sc=Latin})\p{M}+/gu, "")
        .normalize("NFC")
        .toLowerCase();
}

/** Also stems English. */
function fold(word: string): string {
  const letters = plain(word);
  return /^[a-z]+$/.test(letters) ? stemmer(letters) : letters.slice(0, MAX_TERM_CHARS).toWellFormed();
}

export function quoteTerm(term: string): string {
  return `'${/['\\]/.test(term) ? term.replaceAll(/['\\]/g, "$&$&") : term}'`;
}
