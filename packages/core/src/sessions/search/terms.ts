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
/** V8 copies a piece of a string up to this length. A longer one would keep the whole text that it came from alive. */
const MAX_REMEMBERED_CHARS = 12;
const MAX_REMEMBERED_WORDS = 20_000;

/** By word. A few thousand words make up most of any text, and stemming one costs far more than finding it. */
const remembered = new Map<string, string>();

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

/** For each word of a query, the ways to find it: whole, or by all its parts. A match needs every word. */
export type Query = string[][][];

export function parseQuery(query: string): Query {
  return Array.from(query.matchAll(WORD), (match) => {
    const { whole, parts } = splitWord(match);
    const ways = [whole ? [whole] : [], parts.length > 0 || whole ? parts : characters(match)];
    return ways.filter((way) => way.length > 0).map((way) => way.map(({ term }) => term));
  });
}

export function toTsquery(query: Query): string {
  return query.map((ways) => `(${ways.map((way) => way.map(quoteTerm).join(" & ")).join(" | ")})`).join(" & ");
}

/** Positions let `ts_rank` favour words that stand close together. */
export function toTsvector(text: string): string {
  const positions = new Map<string, number[]>();
  let position = 0;
  let room = MAX_VECTOR_CHARS;
  for (const { term } of tokenize(text)) {
    const list = positions.get(term);
    position = Math.min(position + 1, 16_383);
    if (!list && (room -= term.length) >= 0) positions.set(term, [position]);
    else if (list && list.length < 8) list.push(position);
  }
  return Array.from(positions, ([term, list]) => `${quoteTerm(term)}:${list.join(",")}`).join(" ");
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
  return { term: remembered.get(word) ?? newTerm(word), start, end: start + word.length };
}

function newTerm(word: string): string {
  const term = fold(word.slice(0, MAX_TERM_CHARS).toWellFormed());
  if (remembered.size === MAX_REMEMBERED_WORDS) remembered.clear();
  if (word.length <= MAX_REMEMBERED_CHARS) remembered.set(word, term);
  return term;
}

/** Drops case, width and accents, and stems English. */
function fold(word: string): string {
  const plain = /^\w+$/.test(word)
    ? word.toLowerCase()
    : word
        .normalize("NFKD")
        .replaceAll(/(?<=\p{sc=Latin})\p{M}+/gu, "")
        .normalize("NFC")
        .toLowerCase();
  return /^[a-z]+$/.test(plain) ? stemmer(plain) : plain.slice(0, MAX_TERM_CHARS).toWellFormed();
}

export function quoteTerm(term: string): string {
  return `'${/['\\]/.test(term) ? term.replaceAll(/['\\]/g, "$&$&") : term}'`;
}
