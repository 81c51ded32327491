import type { MemoryPassage } from "@muster/protocol";
import type { Place } from "../../../agents/workspace-reader.ts";
import { localDate } from "../../../kernel/clock.ts";
import type { Corpus } from "./corpus.ts";
import { dayIn } from "./dates.ts";
import { loadCorpus } from "./load.ts";
import { passagesOf } from "./passages.ts";
import { scoreByWords } from "./rank.ts";

export interface Question {
  query: string;
  maxResults: number;
  /** The asker's, which says what "yesterday" is. */
  timeZone: string;
  /** Adds to the scores. It returns what the asker should hear of that, if anything. */
  byMeaning?: ((corpus: Corpus, scores: Float32Array) => Promise<string | null>) | undefined;
}

export async function searchMemory(
  place: Place,
  { query, maxResults, timeZone, byMeaning }: Question,
): Promise<{ results: MemoryPassage[]; problems: string[] }> {
  const { corpus, problems } = await loadCorpus(place);
  const scores = scoreByWords(corpus, query, dayIn(localDate(new Date(), timeZone)));
  const problem = corpus.size > 0 && (await byMeaning?.(corpus, scores));
  return { results: passagesOf(corpus, scores, maxResults), problems: problem ? [...problems, problem] : problems };
}
