import type { Finder } from "./spans.ts";

/** Anything shorter, such as the `ollama` that stands in for a local model's key, would mask ordinary words. */
const SHORTEST_SECRET = 8;
/** No form is shorter than its secret, so wherever one starts, it holds a whole sample of three characters. */
const STRIDE = SHORTEST_SECRET - 2;
const BUCKETS = 2 ** 15;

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

function formsOf(secret: string): string[] {
  const json = JSON.stringify(secret).slice(1, -1);
  return [
    secret,
    json,
    JSON.stringify(json).slice(1, -1),
    encodeURIComponent(secret.toWellFormed()),
    new URLSearchParams([["", secret]]).toString().slice(1),
    ...base64Forms(secret),
  ];
}

/** Of the three characters that start at `at`. */
function bucketAt(text: string, at: number): number {
  return ((text.charCodeAt(at) << 10) ^ (text.charCodeAt(at + 1) << 5) ^ text.charCodeAt(at + 2)) & (BUCKETS - 1);
}

/** Reads a text once, however many secrets there are. It samples the text, and tries the forms that hold each sample. */
export function createKnownSecretFinder(secrets: string[]): Finder {
  const usable = secrets.map((secret) => secret.trim()).filter((secret) => secret.length >= SHORTEST_SECRET);
  const buckets = Array<{ form: string; offset: number }[] | undefined>(BUCKETS);
  for (const form of new Set(usable.flatMap(formsOf))) {
    for (let offset = 0; offset < STRIDE; offset++) (buckets[bucketAt(form, offset)] ??= []).push({ form, offset });
  }
  return (text, report) => {
    for (let at = 0; at + 2 < text.length; at += STRIDE) {
      const candidates = buckets[bucketAt(text, at)];
      if (!candidates) continue;
      for (const { form, offset } of candidates) {
        const start = at - offset;
        if (start >= 0 && text.startsWith(form, start)) report(start, start + form.length);
      }
    }
  };
}
