/**
 * What is left of a text once all that a reader could mistake is taken out: whitespace, invisible characters, accents
 * however they are composed, case, and the shapes of quotes and dashes. Each character is folded by itself.
 */
export function skeletonOf(text: string): string {
  return (
    text
      // Before decomposing too, which is quadratic in a run of marks.
      .replace(/[\s\p{M}\p{Cf}]+/gu, "")
      .replace(/[‘’‚‛′ʼ´`]/g, "'")
      .replace(/[“”„‟″«»]/g, '"')
      .replace(/[\p{Pd}−]/gu, "-")
      // Only ellipses, ligatures and full-width letters: other compatibility forms grow up to eighteenfold.
      .replace(/[…\ufb00-\ufb06\uff01-\uff5e]+/g, (forms) => forms.normalize("NFKD"))
      .normalize("NFD")
      .toUpperCase()
      .replace(/\p{M}+/gu, "")
  );
}

/** As a JSON string in which what cannot be told by eye is an escape, so that it can be copied into a call. */
export function spellOut(text: string): string {
  return JSON.stringify(text).replace(
    /(?![ -~])[\p{Z}\p{M}\p{C}\p{Pd}\p{Pi}\p{Pf}‚„′″ʼ´−…\u1100-\u11ff]/gu,
    (character) => character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}
