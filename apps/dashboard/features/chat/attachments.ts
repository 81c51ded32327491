import type { SendInput, Upload } from "@muster/protocol";

type Image = NonNullable<SendInput["images"]>[number];

export type Attachment =
  | { name: string; image: Image }
  | { name: string; text: string }
  | { name: string; fileId: string };

const IMAGE_TYPES: readonly string[] = [
  "image/png",
  "image/jpeg",
  "image/gif",
  "image/webp",
] satisfies Image["mimeType"][];
const MAX_TEXT_BYTES = 1_000_000;
/** A photo is several times the gateway's default limit on a request, and providers scale it down anyway. */
const WHOLE_IMAGE_BYTES = 700_000;
const LONGEST_EDGE = 1600;
/** A long screenshot keeps more, so that its text can be read. The gateway cuts it into parts. */
const STRIP_RATIO = 2.5;
const STRIP_PIXELS = 6_000_000;

/** Throws an error that names the file and why it cannot be sent. */
export async function readAttachment(file: File): Promise<Attachment> {
  const { name, size, type } = file;
  if (IMAGE_TYPES.includes(type)) {
    const blob = size > WHOLE_IMAGE_BYTES ? await scaledDown(file) : file;
    const bytes = new Uint8Array(await blob.arrayBuffer());
    const data = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
    return { name, image: { mimeType: blob.type as Image["mimeType"], data } };
  }
  const text = size > MAX_TEXT_BYTES || type === "application/pdf" ? null : await file.text();
  return text === null || /[\0\uFFFD]/.test(text) ? { name, fileId: await upload(file) } : { name, text };
}

async function upload(file: File): Promise<string> {
  const headers = { "content-type": "application/octet-stream" };
  const response = await fetch("/v1/files", { method: "POST", headers, body: file }).catch(() => null);
  const answer = (await response?.json().catch(() => null)) as (Upload & { error?: { message: string } }) | null;
  if (response?.ok && answer) return answer.fileId;
  throw new Error(`${file.name} could not be uploaded. ${answer?.error?.message ?? "It may be too large."}`);
}

async function scaledDown(file: File): Promise<Blob> {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} cannot be read as an image.`);
  });
  const [long, short] = [Math.max(bitmap.width, bitmap.height), Math.min(bitmap.width, bitmap.height)];
  const scale = Math.min(
    1,
    long > short * STRIP_RATIO ? Math.sqrt(STRIP_PIXELS / (long * short)) : LONGEST_EDGE / long,
  );
  const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
  const context = canvas.getContext("2d") as OffscreenCanvasRenderingContext2D;
  // JPEG would turn what is transparent black.
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
}

/** The fence is longer than any in the file, so the file cannot close it. */
function fenced(name: string, text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${name}:\n${fence}\n${text.replace(/\r?\n$/, "")}\n${fence}`;
}

/** Text files go inline. A message cannot be empty, so other files alone go with their names. */
export function compose(typed: string, attachments: Attachment[]): Pick<SendInput, "message" | "images" | "files"> {
  const images = attachments.flatMap((each) => ("image" in each ? [each.image] : []));
  const files = attachments.filter((each) => "fileId" in each);
  const texts = attachments.flatMap((each) => ("text" in each ? [fenced(each.name, each.text)] : []));
  const message = [typed, ...texts].filter((part) => part.trim()).join("\n\n");
  return {
    message: message || attachments.map((each) => each.name).join(", "),
    ...(images.length > 0 && { images }),
    ...(files.length > 0 && { files }),
  };
}
