import { type FileIndex, MAX_PIECES, startIn, TRAITS } from "./file-index.ts";
import { numberOf } from "./words.ts";

export interface IndexedFile {
  path: string;
  index: FileIndex;
}

/** The pieces of all of one memory's files, numbered through. */
export class Corpus {
  readonly size: number;
  readonly meanWords: number;
  readonly sizes: Uint16Array;
  readonly days: Int32Array;
  readonly traits: Uint8Array;
  readonly sectionOf: Uint32Array;
  readonly sections: number = 0;
  readonly #files: (IndexedFile & { first: number; postings: Float64Array })[];
  readonly #fileOf: Uint32Array;

  constructor(files: IndexedFile[]) {
    let size = 0;
    this.#files = files.map(({ path, index }) => {
      const first = size;
      size += index.ends.length;
      return { path, index, first, postings: index.postings };
    });
    this.size = size;
    this.sizes = new Uint16Array(size);
    this.days = new Int32Array(size);
    this.traits = new Uint8Array(size);
    this.sectionOf = new Uint32Array(size);
    this.#fileOf = new Uint32Array(size);
    for (const [number, { index, first }] of this.#files.entries()) {
      for (const column of ["sizes", "days", "traits"] as const) this[column].set(index[column], first);
      this.#fileOf.fill(number, first, first + index.ends.length);
    }
    let words = 0;
    for (let piece = 0; piece < size; piece++) {
      if (this.traits[piece]! & TRAITS.opensSection) this.sections++;
      this.sectionOf[piece] = this.sections - 1;
      words += this.sizes[piece]!;
    }
    this.meanWords = words / size || 1;
  }

  /** The pieces that have the term, in order, each as often as it has it. */
  having(term: string, place?: number): number[] {
    const number = numberOf(term, place);
    const least = number * MAX_PIECES;
    const pieces: number[] = [];
    for (const { postings, first } of this.#files) {
      for (let at = startIn(postings, number); at < postings.length && postings[at]! < least + MAX_PIECES; at++)
        pieces.push((first + (postings[at]! - least)) | 0);
    }
    return pieces;
  }

  pathsWith(pattern: RegExp): string[] {
    return this.#files.flatMap(({ path, index }) => (pattern.test(index.text) ? [path] : []));
  }

  /** False if either is no piece. */
  inOneFile(one: number, other: number): boolean {
    return other >= 0 && other < this.size && this.#fileOf[one] === this.#fileOf[other];
  }

  piece(piece: number): { path: string; line: number; text: string } {
    const { path, index, first } = this.#files[this.#fileOf[piece]!]!;
    const at = piece - first;
    return { path, line: index.lines[at]!, text: index.text.slice(index.ends[at - 1] ?? 0, index.ends[at]) };
  }
}
