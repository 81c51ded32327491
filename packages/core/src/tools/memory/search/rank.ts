// BM25 by line, with what a line's surroundings add: an answer seldom repeats the words of the question above it.
import type { Corpus } from "./corpus.ts";
import { closeness, periodsIn } from "./dates.ts";
import { TRAITS } from "./file-index.ts";
import { FRAMING, PLACES, startOf, wordsOf } from "./words.ts";

const SATURATION = 0.9;
/** Low, since a longer line is more likely to hold a fact. */
const LENGTH_PENALTY = 0.25;
/** What a word counts for, beside 1 in the line itself. */
const SHARE = {
  relatedWord: 0.6,
  inQuestionAbove: 0.75,
  inLineAbove: 0.45,
  inLineBelow: 0.4,
  twoAbove: 0.4,
  twoBelow: 0.25,
  inSection: 0.3,
  inHeading: 0.6,
  framing: 0.3,
};
const BOOST = { label: 1.5, tellsTime: 1.4, heading: 0.5 };
/** What a note of the very day gets even if it has none of the words. */
const FOR_THE_DATE = 2;
const MAX_WORDS = 32;
const ASKS_TIME = /\bwhen\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b/i;

const rarity = (having: number, all: number): number => Math.log(1 + (all - having + 0.5) / (having + 0.5));

/** A score for each piece. `today` is the asker's. */
export function scoreByWords(corpus: Corpus, question: string, today: number): Float32Array {
  const { size, sizes, days, traits, sectionOf, meanWords } = corpus;
  const { words: dateWords, periods } = periodsIn(question, today);
  const ofDate = new Set(wordsOf(dateWords));
  const scores = new Float32Array(size);
  const ofSections = new Float32Array(corpus.sections);
  const labelled = new Uint8Array(size);
  const own = new Float32Array(size);
  const counts = new Float32Array(corpus.sections);

  for (const word of [...new Set(wordsOf(question))].slice(0, MAX_WORDS)) {
    const weight = FRAMING.has(word) || ofDate.has(word) ? SHARE.framing : 1;
    const start = startOf(word);
    const exact = weigh(corpus, word, 1, own, counts);
    const related = start ? weigh(corpus, start, SHARE.relatedWord, own, counts) : 0;
    if (exact + related > 0) {
      addWithNeighbours(corpus, scores, own, weight * rarity(exact || related, size));
      const having = counts.reduce((sum, count) => sum + Math.sign(count), 0);
      const worth = weight * SHARE.inSection * rarity(having, corpus.sections);
      for (let at = 0; at < counts.length; at++) ofSections[at]! += (worth * 2 * counts[at]!) / (counts[at]! + 1);
      own.fill(0);
      counts.fill(0);
    }
    const headed = corpus.having(word, PLACES.heading);
    const worth = weight * SHARE.inHeading * rarity(headed.length, corpus.sections);
    for (const piece of headed) ofSections[sectionOf[piece]!]! += worth;
    for (const piece of corpus.having(word, PLACES.label)) labelled[piece] = 1;
  }

  const asksTime = ASKS_TIME.test(question);
  let [day, close] = [0, 0];
  for (let piece = 0; piece < size; piece++) {
    if (days[piece] !== day) close = closeness((day = days[piece]!), periods);
    const found = scores[piece]! + ofSections[sectionOf[piece]!]! + FOR_THE_DATE * close;
    if (found === 0) continue;
    let boost = (1 + close) * (0.6 + (0.8 * sizes[piece]!) / (sizes[piece]! + meanWords));
    if (labelled[piece]) boost *= BOOST.label;
    if (asksTime && traits[piece]! & TRAITS.tellsTime) boost *= BOOST.tellsTime;
    if (traits[piece]! & TRAITS.heading) boost *= BOOST.heading;
    scores[piece] = found * boost;
  }
  return scores;
}

/** Raises what each piece has of a term, and how many pieces of each section have it. Returns how many have it. */
function weigh(corpus: Corpus, term: string, weight: number, own: Float32Array, counts: Float32Array): number {
  const { sizes, sectionOf, meanWords } = corpus;
  const pieces = corpus.having(term);
  let having = 0;
  let count = 0;
  let inSection = 0;
  for (let at = 0; at < pieces.length; at++) {
    const piece = pieces[at]!;
    const next = at + 1 < pieces.length ? pieces[at + 1]! : -1;
    count++;
    if (next === piece) continue;
    const length = 1 - LENGTH_PENALTY + (LENGTH_PENALTY * sizes[piece]!) / meanWords;
    own[piece] = Math.max(own[piece]!, (weight * count * (SATURATION + 1)) / (count + SATURATION * length));
    const section = sectionOf[piece]!;
    counts[section] = Math.max(counts[section]!, (inSection += weight));
    if (next < 0 || sectionOf[next] !== section) inSection = 0;
    count = 0;
    having++;
  }
  return having;
}

/** A piece gets the most that it has of a word, by itself or by a neighbour. */
function addWithNeighbours(corpus: Corpus, scores: Float32Array, own: Float32Array, worth: number): void {
  const { size, traits } = corpus;
  // A heading ends one subject and begins another.
  const lent = (from: number, to: number): number =>
    from >= 0 &&
    from < size &&
    own[from]! > 0 &&
    corpus.inOneFile(to, from) &&
    !(traits[Math.max(from, to)]! & TRAITS.heading)
      ? own[from]!
      : 0;
  for (let piece = 0, done = 0; piece < size; piece++) {
    if (own[piece] === 0) continue;
    for (done = Math.max(done, piece - 2); done <= piece + 2 && done < size; done++) {
      const above = done > 0 && traits[done - 1]! & TRAITS.asks ? SHARE.inQuestionAbove : SHARE.inLineAbove;
      const share = Math.max(
        own[done]!,
        lent(done - 1, done) * above,
        lent(done + 1, done) * SHARE.inLineBelow,
        lent(done - 2, done) * SHARE.twoAbove,
        lent(done + 2, done) * SHARE.twoBelow,
      );
      scores[done]! += worth * share;
    }
  }
}
