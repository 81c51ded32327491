// With an embedding model, a search also finds what is said in other words. Without it, or if it fails, words decide.
import { hash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { type Embedder, findEmbedder } from "@muster/runtime";
import { modelSources } from "../../../agents/find.ts";
import { anyOf, q } from "../../../kernel/sql.ts";
import { lockSession } from "../../../sessions/journal.ts";
import { lockTask, TASKS } from "../../../tasks/records.ts";
import { exhaustedBudget, NO_USAGE, recordSpend } from "../../../tasks/spend.ts";
import type { ToolContext } from "../../tool.ts";
import type { Memory } from "../place.ts";
import type { Corpus } from "./corpus.ts";
import { TRAITS } from "./file-index.ts";
import { best } from "./passages.ts";
import type { Question } from "./search.ts";

const CHUNK = { chars: 400, pieces: 4 };
/** The newest. Each search compares the question with all of them. */
const MAX_CHUNKS = 4000;
/** A search makes one request. With the question, this is the most that Gemini takes. */
const NEW_CHUNKS = 99;
const ROWS_AT_ONCE = 250;
const NEAREST = 10;
/** What the nearest chunk gets, beside 1 for the best line by words. */
const WEIGHT = 0.8;
const TIMEOUT_MS = 20_000;

interface Chunk {
  first: number;
  last: number;
  text: string;
  digest: string;
  vector?: Float32Array;
}

/** Kept for as long as the files stay as they are. */
const known = new WeakMap<Corpus, { ref: string; chunks: Chunk[] }>();

export function byMeaning(call: ToolContext, memory: Memory, query: string): Question["byMeaning"] {
  const { app, actor } = call.ctx;
  const embedder = findEmbedder(call.agent.memory.search, call.site.model, modelSources(app));
  if (!embedder) return undefined;
  return async (corpus, scores) => {
    const byWords = (why: string): string => `This search was by words alone. ${why}`;
    if (typeof embedder === "string") return byWords(embedder);
    const [task] = actor.task ? await app.db.query(TASKS.where("t.id", "=", actor.task.id)) : [];
    if (!task) return byWords("Embeddings are paid for by a task, and a direct call has none.");
    const exhausted = await exhaustedBudget(app, task);
    if (exhausted) return byWords(exhausted.notice);

    const chunks = await chunksWithVectors(call, memory, corpus, embedder);
    const missing = chunks.filter(({ vector }) => !vector);
    const fresh = missing.slice(0, NEW_CHUNKS);
    const texts = app.secrets.value([query, ...fresh.map(({ text }) => text)]);
    const answer = await embedder
      .embed(texts, AbortSignal.any([call.signal, AbortSignal.timeout(TIMEOUT_MS)]))
      .catch((error: Error) => error);
    call.signal.throwIfAborted();
    if (answer instanceof Error) return byWords(`${embedder.ref} failed: ${app.redactor.text(answer.message)}`);
    const [asked, ...vectors] = answer.vectors.map(ofLengthOne);
    const inputTokens = answer.tokens ?? Math.ceil(Buffer.byteLength(texts.join("")) / 3);
    await app.db.transaction(actor, async (tx) => {
      const [, held] = await Promise.all([lockSession(tx, task.sessionKey), lockTask(tx, task.id)]);
      const usage = { ...NO_USAGE, inputTokens, ...(answer.tokens === null && { estimated: true as const }) };
      const cost = (inputTokens * embedder.price) / 1e6;
      await recordSpend(
        app,
        tx,
        held,
        embedder.ref,
        { role: "assistant", content: [], stopReason: "stop", usage, cost },
        false,
      );
      const { holder, agentId } = memory;
      for (const [at, { digest }] of fresh.entries()) {
        const row = { holder, agentId, digest, vector: Buffer.from(vectors[at]!.buffer) };
        tx.write(
          q
            .insertInto("memoryVectors")
            .values(row)
            .onConflict((conflict) => conflict.doNothing()),
        );
      }
    });
    for (const [at, chunk] of fresh.entries()) chunk.vector = vectors[at]!;
    addNearest(scores, chunks, asked!);
    const left = missing.length - fresh.length;
    return left > 0 ? `${left} older passages were searched by words alone. Later searches embed them.` : null;
  };
}

function chunksOf(corpus: Corpus, model: string): Chunk[] {
  const chunks: Omit<Chunk, "digest">[] = [];
  let first = Math.max(0, corpus.size - MAX_CHUNKS * CHUNK.pieces);
  // Chunks begin where their section does, so that a new line changes one of them.
  while (first > 0 && !(corpus.traits[first]! & TRAITS.opensSection)) first--;
  for (let piece = first; piece < corpus.size; piece++) {
    const { text } = corpus.piece(piece);
    const open = corpus.traits[piece]! & TRAITS.opensSection ? undefined : chunks.at(-1);
    if (open && open.text.length < CHUNK.chars && piece - open.first < CHUNK.pieces)
      Object.assign(open, { last: piece, text: `${open.text}\n${text}` });
    else chunks.push({ first: piece, last: piece, text });
  }
  const newest = chunks.slice(-MAX_CHUNKS).toReversed();
  return newest.map((chunk) => ({ ...chunk, digest: hash("sha256", `${model}\n${chunk.text}`).slice(0, 32) }));
}

/** Also deletes the vectors of text that is gone. */
async function chunksWithVectors(
  { ctx }: ToolContext,
  memory: Memory,
  corpus: Corpus,
  { ref }: Embedder,
): Promise<Chunk[]> {
  const kept = known.get(corpus);
  if (kept?.ref === ref) return kept.chunks;
  const chunks = chunksOf(corpus, ref);
  const own = { holder: memory.holder, agentId: memory.agentId };
  const digestsOf = (some: Chunk[]): string[] => some.map(({ digest }) => digest);
  for (let at = 0; at < chunks.length; at += ROWS_AT_ONCE) {
    const some = chunks.slice(at, at + ROWS_AT_ONCE);
    const ofThese = q
      .selectFrom("memoryVectors")
      .where((row) => row.and(own))
      .where("digest", "=", anyOf(digestsOf(some)));
    const [rows] = await Promise.all([ctx.app.db.query(ofThese.select(["digest", "vector"])), setImmediate()]);
    const stored = new Map(rows.map(({ digest, vector }) => [digest, vector]));
    for (const chunk of some) {
      const bytes = stored.get(chunk.digest);
      if (bytes) chunk.vector = new Float32Array(Uint8Array.from(bytes).buffer);
    }
  }
  await ctx.app.db.transaction(ctx.actor, async (tx) =>
    tx.write(
      q
        .deleteFrom("memoryVectors")
        .where((row) => row.and(own).and(row.not(row("digest", "=", anyOf(digestsOf(chunks)))))),
    ),
  );
  known.set(corpus, { ref, chunks });
  return chunks;
}

function ofLengthOne(vector: number[]): Float32Array {
  const length = Math.hypot(...vector) || 1;
  return Float32Array.from(vector, (each) => each / length);
}

/** Models differ in how alike they find unrelated texts, so a chunk counts by how far it stands above the mean. */
function addNearest(scores: Float32Array, chunks: Chunk[], asked: Float32Array): void {
  const embedded = chunks.filter(({ vector }) => vector?.length === asked.length);
  const likeness = Float32Array.from(embedded, ({ vector }) => {
    let sum = 0;
    for (let at = 0; at < asked.length; at++) sum += asked[at]! * vector![at]!;
    return sum;
  });
  const mean = embedded.length > 1 ? likeness.reduce((sum, each) => sum + each, 0) / embedded.length : 0;
  const nearest = best(likeness, NEAREST).filter((at) => likeness[at]! > mean);
  const bestByWords = scores[best(scores, 1)[0] ?? -1] ?? 1;
  for (const at of nearest) {
    const share = (likeness[at]! - mean) / (likeness[nearest[0]!]! - mean);
    for (let piece = embedded[at]!.first; piece <= embedded[at]!.last; piece++)
      scores[piece]! += WEIGHT * bestByWords * share;
  }
}
