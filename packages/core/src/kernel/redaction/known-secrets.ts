import type { Finder } from "./spans.ts";

const BUCKETS = 2 ** 15;
/** What stands where no real credential is needed. These are common words in any output. */
const STAND_IN = /^(?:postgres(?:ql)?|password|changeme|disabled|required|optional|undefined|anonymous|localhost)$/i;

/** A short word, such as the `ollama` that stands in for a local model's key, would mask ordinary text. */
function isDistinct(secret: string): boolean {
  if (secret.length >= 8) return !STAND_IN.test(secret);
  return secret.length >= 6 && /[a-z]/i.test(secret) && /[^a-z]/i.test(secret);
}

/** The characters that depend on the secret alone, at each of the three offsets it can have inside longer data. */
function base64Forms(secret: string): string[] {
  const bytes = Buffer.from(secret);
  return (["base64", "base64url"] as const).flatMap((encoding) => [
    bytes.toString(encoding),
    ...[0, 1, 2].map((offset) =>
      Buffer.concat([Buffer.alloc(offset), bytes])
        .toString(encoding)
        .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
    ),
  ]);
}

function hex(character: string, digits: number): string {
  return character.charCodeAt(0).toString(16).padStart(digits, "0");
}

/** Encoders differ in what they leave alone: these are JavaScript's, a form's, curl's and Python's. */
function urlForms(secret: string): string[] {
  const component = encodeURIComponent(secret.toWellFormed());
  const strict = component.replace(/[!'()*]/g, (each) => `%${hex(each, 2).toUpperCase()}`);
  const form = new URLSearchParams([["", secret]]).toString().slice(1);
  return [component, form, strict, strict.replaceAll("%20", "+"), strict.replaceAll("%2F", "/")].flatMap((each) => [
    each,
    each.replace(/%../g, (escape) => escape.toLowerCase()),
  ]);
}

/** As JavaScript writes it, once and twice, and as PHP, Python and Go do. */
function jsonForms(secret: string): string[] {
  const json = JSON.stringify(secret).slice(1, -1);
  const escaping = (pattern: RegExp): string => json.replace(pattern, (each) => `\\u${hex(each, 4)}`);
  const ascii = escaping(/[^ -~]/g);
  return [json, JSON.stringify(json).slice(1, -1), ascii, ascii.replaceAll("/", "\\/"), escaping(/[<>&]/g)];
}

/** Every way in which a program is likely to print one of the secrets. */
export function formsOf(secrets: string[]): string[] {
  const forms = secrets
    .map((secret) => secret.trim())
    .filter(isDistinct)
    .flatMap((secret) => [
      secret,
      // In a shell's quotes, as `export -p` and `set -x` print it.
      secret.replace(/["$\\`]/g, "\\$&"),
      secret.replaceAll("'", "'\\''"),
      ...jsonForms(secret),
      ...urlForms(secret),
      ...base64Forms(secret),
    ]);
  return [...new Set(forms)];
}

/** Of the three characters that start at `at`. */
function bucketAt(text: string, at: number): number {
  return ((text.charCodeAt(at) << 10) ^ (text.charCodeAt(at + 1) << 5) ^ text.charCodeAt(at + 2)) & (BUCKETS - 1);
}

/** Reads a text once, however many forms there are. It samples the text, and tries the forms that hold each sample. */
export function createFormFinder(forms: string[]): Finder {
  // Wherever a form starts, it holds a whole sample of three characters.
  const stride = forms.reduce((least, form) => Math.min(least, form.length - 2), 12);
  const buckets = Array<{ form: string; offset: number }[] | undefined>(BUCKETS);
  for (const form of forms) {
    for (let offset = 0; offset < stride; offset++) (buckets[bucketAt(form, offset)] ??= []).push({ form, offset });
  }
  return (text, report) => {
    for (let at = 0; at + 2 < text.length; at += stride) {
      const candidates = buckets[bucketAt(text, at)];
      if (!candidates) continue;
      for (const { form, offset } of candidates) {
        const start = at - offset;
        if (start >= 0 && text.startsWith(form, start)) report(start, start + form.length);
      }
    }
  };
}

export function createKnownSecretFinder(secrets: string[]): Finder {
  return createFormFinder(formsOf(secrets));
}
