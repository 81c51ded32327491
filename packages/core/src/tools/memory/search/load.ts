// Keeps each memory's index until one of its files changes, and then reads only that file again.
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { type DependOn, stampOf, WorkspaceCache } from "../../../agents/workspace-cache.ts";
import { causeOf, type Place } from "../../../agents/workspace-reader.ts";
import { offLoop } from "../../../kernel/off-loop.ts";
import { listFiles, readText } from "../files.ts";
import { Corpus, type IndexedFile } from "./corpus.ts";
import { type FileIndex, indexFiles } from "./file-index.ts";

export interface Loaded {
  corpus: Corpus;
  /** What is left out, and why. */
  problems: string[];
}

interface Unindexed {
  path: string;
  text: string;
  stamp: string | null;
}

const MAX_CHARS = 64 * 1024 * 1024;
/** Indexing this much takes a few milliseconds. */
const ON_LOOP_CHARS = 32 * 1024;
const FILES_AT_ONCE = 32;
const BATCH_CHARS = 2 * 1024 * 1024;

const corpora = new WorkspaceCache<Loaded>();
/** By full path. */
const indexes = new LRUCache<string, { stamp: string; index: FileIndex }>({
  maxSize: 4 * MAX_CHARS,
  sizeCalculation: ({ index }) => 1000 + index.text.length + index.postings.byteLength,
});

export function loadCorpus({ workspace, protectedPaths }: Place): Promise<Loaded> {
  return corpora.get([workspace, protectedPaths], (dependOn) => load({ workspace, protectedPaths }, dependOn));
}

async function load(place: Place, dependOn: DependOn): Promise<Loaded> {
  const { paths, problems } = await listFiles(place, dependOn);
  const found = new Map<string, FileIndex>();
  const batch: Unindexed[] = [];
  let [chars, batchChars] = [0, 0];

  async function take(path: string): Promise<void> {
    const full = join(place.workspace, path);
    dependOn(full);
    const [stamp, known] = [stampOf(full), indexes.get(full)];
    if (known?.stamp === stamp) {
      found.set(path, known.index);
      chars += known.index.text.length;
      return;
    }
    const text = await readText(place, path).catch((error: unknown) => void problems.push(causeOf(error)));
    if (!text) return;
    batch.push({ path, text, stamp });
    chars += text.length;
    batchChars += text.length;
  }

  async function indexBatch(): Promise<void> {
    const files = batch.splice(0);
    const made = batchChars > ON_LOOP_CHARS ? await offLoop(indexFiles, [files]) : indexFiles(files);
    batchChars = 0;
    for (const [at, { path, stamp }] of files.entries()) {
      const index = made[at] as FileIndex;
      found.set(path, index);
      if (stamp) indexes.set(join(place.workspace, path), { stamp, index });
    }
  }

  for (let at = 0; at < paths.length; at += FILES_AT_ONCE) {
    if (chars > MAX_CHARS) {
      problems.push(`The memory is over ${MAX_CHARS} characters, so ${paths[at]} and older files are left out.`);
      break;
    }
    await Promise.all([...paths.slice(at, at + FILES_AT_ONCE).map(take), setImmediate()]);
    if (batchChars > BATCH_CHARS) await indexBatch();
  }
  await indexBatch();
  // From the oldest to the newest, and then the files that someone keeps up to date.
  const files = paths.toReversed().flatMap((path): IndexedFile[] => {
    const index = found.get(path);
    return index ? [{ path, index }] : [];
  });
  return { corpus: new Corpus(files), problems };
}
