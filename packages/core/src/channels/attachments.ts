import type { ContentBlock } from "@muster/protocol";
import { imageContent, MAX_IMAGE_BYTES } from "../kernel/images/fit.ts";
import { leftOut } from "../kernel/images/notes.ts";

const MAX_IMAGES = 4;
const DOWNLOAD_MS = 15_000;

/** A file as its service describes it. */
export interface Attachment {
  mimeType: string | undefined;
  bytes: number | undefined;
  open(signal: AbortSignal): Promise<Response>;
}

/** A file that cannot be used becomes a note, so that the model and the sender know, and the chat is not held up. */
export async function readAttachments(files: Attachment[]): Promise<ContentBlock[]> {
  const images = files.filter(({ mimeType = "" }) => mimeType.startsWith("image/"));
  const blocks = await Promise.all(
    images.slice(0, MAX_IMAGES).map(async (file) => {
      const read = await download(file).catch(() => "it could not be downloaded");
      return typeof read === "string" ? leftOut(read) : imageContent(read);
    }),
  );
  return [
    ...blocks.flat(),
    ...(images.length > MAX_IMAGES ? leftOut(`only ${MAX_IMAGES} images of a message are read`) : []),
    ...(images.length < files.length ? leftOut("only images are read") : []),
  ];
}

async function download(file: Attachment): Promise<Buffer | string> {
  const tooLarge = `it is over ${MAX_IMAGE_BYTES} bytes`;
  if ((file.bytes ?? 0) > MAX_IMAGE_BYTES) return tooLarge;
  const response = await file.open(AbortSignal.timeout(DOWNLOAD_MS));
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_IMAGE_BYTES) return tooLarge;
    chunks.push(chunk);
  }
  if (!response.ok) return `its download was answered with ${response.status}`;
  return Buffer.concat(chunks);
}

/** Fetches only from the service's own file host or its API's, and follows no redirect. */
export async function fetchFile(url: string, origins: string[], init: RequestInit): Promise<Response> {
  if (!origins.some((each) => new URL(each).origin === new URL(url).origin)) throw new Error("Not the service's host");
  return fetch(url, { ...init, redirect: "error" });
}
