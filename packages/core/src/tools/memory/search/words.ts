// The terms of notes and questions. They are the session search's, less the words that say nothing of a subject.
import { crc32 } from "node:zlib";
import { tokenize } from "../../../sessions/search/terms.ts";

const termsIn = (text: string): string[] => Array.from(tokenize(text), ({ term }) => term);

/** By spelling, since "use" and "us" have one stem. */
const EMPTY = new Set(
  `a about after again all also am an and any are as at be been before being both but by can could d did didn do does
  doesn doing don during each for from had has have having he her hers herself him himself his how i if in into is isn it
  its just ll m many me might more most much my myself no not of on or other our ours re s she should so some such t than
  that the their theirs them themselves then there these they this those to too us ve very was wasn we were what when where
  which while who whom whose why will with would you your yours`.split(/\s+/),
);

/** Words with which people frame a question, and which its answer seldom holds. */
export const FRAMING = new Set(
  termsIn("kind type sort mention say tell describe likely recently thing according remember know think feel"),
);

/** Forms that no stemmer joins. The first of each group stands for the rest. */
const IRREGULAR = new Map(
  `go went gone,buy bought,make made,take took taken,get got gotten,give gave given,see saw seen,meet met,win won,lose lost,
  run ran,eat ate eaten,drink drank,write wrote written,find found,feel felt,think thought,teach taught,bring brought,
  build built,begin began begun,come came,drive drove driven,fly flew flown,draw drew drawn,sing sang sung,swim swam,
  speak spoke spoken,tell told,say said,sell sold,send sent,spend spent,pay paid,keep kept,leave left,hold held,hear heard,
  grow grew grown,choose chose chosen,break broke broken,catch caught,fall fell fallen,ride rode,sleep slept,wear wore worn,
  know knew known,become became,throw threw,shoot shot,forget forgot,die died,child children kid,person people,woman women,
  man men,mother mom mum,father dad,photo picture pic,favorite favourite fave,color colour,movie film`
    .split(",")
    .flatMap((group) => {
      const [first = "", ...forms] = termsIn(group);
      return forms.map((form): [string, string] => [form, first]);
    }),
);

const START_LETTERS = 5;

export function* wordsOf(text: string): Generator<string> {
  for (const { term, start, end } of tokenize(text))
    if (!EMPTY.has(text.slice(start, end).toLowerCase())) yield IRREGULAR.get(term) ?? term;
}

/** A term that related words share, such as "injury" and "injured", or "allergy" and "allergic". */
export function startOf(word: string): string | null {
  return word.length >= START_LETTERS && /^\D+$/.test(word) ? `${word.slice(0, START_LETTERS)}*` : null;
}

/** Where a word stands. A label comes before a colon at a line's start: who speaks, or what the line is about. */
export const PLACES = { text: 0, label: 1, heading: 2 };

/**
 * An index holds numbers in place of terms, so that it is small and can be copied between threads at once. A word's
 * numbers lie together, so finding one brings the others into the processor's cache.
 */
export const numberOf = (term: string, place = PLACES.text): number => (crc32(term) >>> 2) * 4 + place;
