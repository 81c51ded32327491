import { hash } from "node:crypto";
import type { ContentBlock, ImageBlock } from "@muster/protocol";
import { LRUCache } from "lru-cache";
import { filetypemime } from "magic-bytes.js";
import { leftOut } from "./notes.ts";
import type { Verdict } from "./redraw.ts";

/** The most parts that one long image is cut into. */
export const MAX_PARTS = 8;
/** The largest file that is taken as an image. */
export const MAX_IMAGE_BYTES = 20_000_000;
/** Each run reads its session's images from the transcript, so one that is larger is stored only as a model gets it. */
const STORED_BYTES = 3_750_000;
/** What browsers show. */
const STORED_TYPES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

/** Each of a session's runs asks for the same images again. */
const verdicts = new LRUCache<string, Verdict>({
  maxSize: 64_000_000,
  sizeCalculation: (verdict) =>
    (typeof verdict === "string" ? [] : verdict).reduce(
      (sum, block) => sum + ("data" in block ? block.data.length : 0),
      1000,
    ),
});
let queue: Promise<unknown> = Promise.resolve();

/** One at a time, which bounds the memory, and leaves Node's other threads to files and DNS. */
function judge(read: () => Buffer, maxParts: number): Promise<Verdict> {
  const verdict = queue
    .then(async () => (await import("./redraw.ts")).redraw(read(), maxParts))
    .catch(() => leftOut("the gateway could not load sharp, its image library"));
  queue = verdict;
  return verdict;
}

/** What every provider takes in place of `image`: itself, a smaller one, its parts, or a note. Always the same. */
export async function fitImage(image: ImageBlock, maxParts: number): Promise<ContentBlock[]> {
  const key = `${maxParts}:${hash("sha256", image.data, "base64")}`;
  const verdict = verdicts.get(key) ?? (await judge(() => Buffer.from(image.data, "base64"), maxParts));
  verdicts.set(key, verdict);
  if (typeof verdict !== "string") return verdict;
  // Node also reads base64 with line breaks, no padding or the URL alphabet, which providers refuse.
  const isStrict = image.data.length % 4 === 0 && !/[^A-Za-z\d+/=]/.test(image.data);
  const data = isStrict ? image.data : Buffer.from(image.data, "base64").toString("base64");
  return [{ type: "image", mimeType: verdict, data }];
}

/** What a transcript keeps of an image that came as base64. A client may send the same one with every turn. */
export async function storableImage(image: ImageBlock): Promise<ContentBlock[]> {
  return Buffer.byteLength(image.data, "base64") <= STORED_BYTES ? [image] : fitImage(image, MAX_PARTS);
}

/** By a file's first bytes, whatever it is called. Text that starts like an image, as "BMW" does, has no NUL. */
export function imageTypeOf(start: Buffer): string | undefined {
  return start.includes(0) ? filetypemime(start).find((type) => type.startsWith("image/")) : undefined;
}

/** What a transcript keeps of an image file. */
export async function imageContent(bytes: Buffer): Promise<ContentBlock[]> {
  const mimeType = imageTypeOf(bytes) ?? "";
  const verdict =
    bytes.length <= STORED_BYTES && STORED_TYPES.has(mimeType) ? mimeType : await judge(() => bytes, MAX_PARTS);
  return typeof verdict === "string" ? [{ type: "image", mimeType: verdict, data: bytes.toString("base64") }] : verdict;
}
