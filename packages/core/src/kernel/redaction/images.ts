import { type Report, reportMatches } from "./spans.ts";

export const IMAGE_OMITTED = "[image omitted]";

const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;
const IMAGE_URL = /^data:image\/[\w+.-]+;base64,[A-Za-z\d+/]*={0,2}$/;
/** `base64` breaks its output into lines, and a browser reads past the breaks. */
const EMBEDDED = /data:image\/[\w+.;=-]{1,100};base64,(?<secret>[a-z\d+/%=\r\n]+)/dgi;

/** Finds the bytes of each image that is written into a longer text, such as a page or Markdown. */
export function findEmbeddedImages(text: string, report: Report): void {
  reportMatches(EMBEDDED, text, report);
}

export function isImageUrl(text: string): boolean {
  return IMAGE_URL.test(text);
}

/** Whether the object's `data` is an image: a content block, or the like in a tool's details. */
export function holdsImage({ data, mimeType }: Record<string, unknown>): boolean {
  return typeof mimeType === "string" && mimeType.startsWith("image/") && typeof data === "string" && BASE64.test(data);
}

/** A content block becomes one of text, so that a client shows the note where the image was. */
export function withoutImage(owner: Record<string, unknown>): Record<string, unknown> {
  return owner["type"] === "image" ? { type: "text", text: IMAGE_OMITTED } : { ...owner, data: IMAGE_OMITTED };
}
