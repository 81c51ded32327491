import { skeletonOf } from "@muster/sandbox/look-alike";

/** `indexOf` takes the product of the two lengths at worst, so it is given no more than this. */
const HEAD_CHARS = 32;
const PIECES = /[^]{1,2048}/gu;

/** Where `text` starts in `file`, overlaps included, in linear time (Knuth, Morris and Pratt). */
export function* occurrences(file: string, text: string): Generator<number> {
  if (text.length > file.length) return;
  const fallback = new Int32Array(text.length + 1);
  const advance = (matched: number, code: number): number => {
    while (matched > 0 && text.charCodeAt(matched) !== code) matched = fallback[matched] ?? 0;
    return text.charCodeAt(matched) === code ? matched + 1 : 0;
  };
  for (let at = 1; at < text.length; at++) fallback[at + 1] = advance(fallback[at] ?? 0, text.charCodeAt(at));
  const head = text.slice(0, HEAD_CHARS);
  for (let at = 0, matched = 0; at < file.length; at++) {
    if (matched === 0 && (at = file.indexOf(head, at)) < 0) return;
    matched = advance(matched, file.charCodeAt(at));
    if (matched === text.length) yield at + 1 - matched;
  }
}

export function lineAt(file: string, offset: number): number {
  let line = 1;
  for (let at = file.indexOf("\n"); at >= 0 && at < offset; at = file.indexOf("\n", at + 1)) line++;
  return line;
}

/** The first stretch of `file` that differs from `text` only by look-alike characters and whitespace. */
export function nearMatch(file: string, text: string): { start: number; end: number } | undefined {
  const pieces = file.match(PIECES) ?? [];
  const skeletons = pieces.map(skeletonOf);
  const wanted = (text.match(PIECES) ?? []).map(skeletonOf).join("");
  const [found] = wanted ? occurrences(skeletons.join(""), wanted) : [];
  if (found === undefined) return undefined;

  /** The character that gave the skeleton its `position`. */
  function source(position: number): { start: number; end: number } {
    let [index, start] = [0, 0];
    for (; position >= (skeletons[index]?.length ?? Infinity); index++) {
      position -= skeletons[index]?.length ?? 0;
      start += pieces[index]?.length ?? 0;
    }
    for (const character of pieces[index] ?? "") {
      if ((position -= skeletonOf(character).length) < 0) return { start, end: start + character.length };
      start += character.length;
    }
    return { start, end: start };
  }

  const [{ start }, { end }] = [source(found), source(found + wanted.length - 1)];
  const indent = /^\s/.test(text) ? /[^\S\n]*$/.exec(file.slice(Math.max(0, start - 200), start))?.[0] : "";
  const accents = /^\p{M}*/u.exec(file.slice(end, end + 10))?.[0];
  return { start: start - (indent?.length ?? 0), end: end + (accents?.length ?? 0) };
}
