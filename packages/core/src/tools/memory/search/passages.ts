import type { MemoryPassage } from "@muster/protocol";
import type { Corpus } from "./corpus.ts";

const PASSAGE_PIECES = 4;
const PASSAGE_CHARS = 800;
/** Lines join a better passage only while this much has been chosen, so that weak lines do not push good ones down. */
const JOINING_CHARS = 4000;
const MAX_CHARS = 12_000;

/** The best pieces, best first. Of equals the later comes first, since it is the newer. */
export function best(scores: Float32Array, count: number): number[] {
  const kept: number[] = [];
  let least = 0;
  for (let piece = scores.length - 1; piece >= 0; piece--) {
    const score = scores[piece]!;
    if (score <= least) continue;
    kept.splice(kept.findLastIndex((other) => scores[other]! >= score) + 1, 0, piece);
    if (kept.length > count) kept.pop();
    if (kept.length === count) least = scores[kept.at(-1)!]!;
  }
  return kept;
}

/** Good lines that stand together are one passage. The best has the score 1. */
export function passagesOf(corpus: Corpus, scores: Float32Array, maxResults: number): MemoryPassage[] {
  const runs: { first: number; last: number; length: number; score: number }[] = [];
  let chars = 0;
  for (const piece of best(scores, maxResults * PASSAGE_PIECES)) {
    const { length } = corpus.piece(piece).text;
    chars += length;
    if (chars > MAX_CHARS) break;
    const run = runs.find(
      ({ first, last, length: before }) =>
        chars <= JOINING_CHARS &&
        before + length <= PASSAGE_CHARS &&
        (piece === first - 1 || piece === last + 1) &&
        last - first + 1 < PASSAGE_PIECES &&
        corpus.inOneFile(first, piece),
    );
    if (run)
      [run.first, run.last, run.length] = [Math.min(run.first, piece), Math.max(run.last, piece), run.length + length];
    else if (runs.length === maxResults) break;
    else runs.push({ first: piece, last: piece, length, score: scores[piece]! });
  }
  return runs.map(({ first, last, score }) => {
    const { path, line: startLine } = corpus.piece(first);
    let [snippet, endLine] = ["", startLine];
    for (let piece = first; piece <= last; piece++) {
      const { line, text } = corpus.piece(piece);
      snippet += "\n".repeat(Math.min(line - endLine, 2)) + text;
      endLine = line;
    }
    return { path, startLine, endLine, score: Number((score / runs[0]!.score).toFixed(2)), snippet };
  });
}
