// The index of one file. A changed file costs only its own.
import { isHeading, readEntry, withoutBullet } from "../entry.ts";
import { dayIn } from "./dates.ts";
import { numberOf, PLACES, startOf, wordsOf } from "./words.ts";

/** A piece is a line that has text, or a part of a long line. The arrays but `postings` have an item for each. */
export interface FileIndex {
  /** The pieces' text, end to end. */
  text: string;
  ends: Uint32Array;
  lines: Uint32Array;
  /** How many words each has. */
  sizes: Uint16Array;
  days: Int32Array;
  traits: Uint8Array;
  /** `numberOf(term) * MAX_PIECES + piece`, sorted, once for each time that the term is there. */
  postings: Float64Array;
}

export const MAX_PIECES = 2 ** 21;
export const TRAITS = { opensSection: 1, heading: 2, asks: 4, tellsTime: 8 };

const PIECE = /.{1,700}$|.{300,700}[.!?。](?:\s|$)|.{1,700}\s|.{1,700}/gsu;
const PIECE_CHARS = 700;
/** A section is what stands under one heading, or this much of it. */
const SECTION_PIECES = 40;
const LABEL = /^(?:\[[^\]]{1,40}\] *)?\**([^:.!?]{1,40}?)\**:/;
const TIME_WORDS =
  /\b(?:yesterday|today|tomorrow|tonight|ago|recently|since|(?:last|next|this) (?:night|week|weekend|month|year|summer|winter|spring|fall|autumn|mon|tues?|wed|thurs?|fri|sat|sun)|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:19|20)\d\d|years|months|weeks)\b/i;

export function indexFile(path: string, text: string): FileIndex {
  const pieces: { text: string; line: number; size: number; day: number; traits: number }[] = [];
  const postings: number[] = [];
  const post = (term: string, place?: number): number =>
    postings.push(numberOf(term, place) * MAX_PIECES + pieces.length);
  let day = dayIn(path);
  let heading = [...wordsOf(path.replaceAll(/^memory\b|\.md$|\d+/gi, " "))];
  let inSection = SECTION_PIECES;

  for (const [index, line] of text.split("\n").entries()) {
    const { text: said, source } = readEntry(line);
    if (!said) continue;
    const opens = isHeading(said);
    if (opens) [day, heading] = [dayIn(said) || day, [...wordsOf(said.slice(0, 200))]];
    for (const word of wordsOf(LABEL.exec(withoutBullet(said))?.[1] ?? "")) post(word, PLACES.label);
    for (const [part, piece] of (said.length > PIECE_CHARS ? (said.match(PIECE) ?? []) : [said]).entries()) {
      if (pieces.length === MAX_PIECES) break;
      if ((opens && part === 0) || inSection === SECTION_PIECES) inSection = 0;
      if (inSection === 0) for (const word of heading) post(word, PLACES.heading);
      let size = 0;
      for (const word of wordsOf(piece)) {
        const start = startOf(word);
        if (start) post(start);
        post(word);
        size++;
      }
      const traits =
        (inSection++ === 0 ? TRAITS.opensSection : 0) |
        (opens ? TRAITS.heading : 0) |
        (piece.includes("?") ? TRAITS.asks : 0) |
        (TIME_WORDS.test(piece) ? TRAITS.tellsTime : 0);
      pieces.push({ text: piece, line: index + 1, size, day: day || (source ? dayIn(source.at) : 0), traits });
    }
  }
  let end = 0;
  return {
    text: pieces.map((piece) => piece.text).join(""),
    ends: Uint32Array.from(pieces, (piece) => (end += piece.text.length)),
    lines: Uint32Array.from(pieces, (piece) => piece.line),
    sizes: Uint16Array.from(pieces, (piece) => piece.size),
    days: Int32Array.from(pieces, (piece) => piece.day),
    traits: Uint8Array.from(pieces, (piece) => piece.traits),
    postings: Float64Array.from(postings).sort(),
  };
}

/** One job for a thread. */
export function indexFiles(files: { path: string; text: string }[]): FileIndex[] {
  return files.map(({ path, text }) => indexFile(path, text));
}

/** Where the term's postings begin, or would. */
export function startIn(postings: Float64Array, term: number): number {
  const first = term * MAX_PIECES;
  let at = 0;
  let end = postings.length;
  while (at < end) {
    const middle = (at + end) >>> 1;
    if (postings[middle]! < first) at = middle + 1;
    else end = middle;
  }
  return at;
}
