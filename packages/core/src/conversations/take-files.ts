import { type ContentBlock, FILES_PER_MESSAGE } from "@muster/protocol";
import type { Attachment } from "../channels/attachments.ts";
import { attachedBlock, plainName } from "../files/attached.ts";
import { storeFile } from "../files/store.ts";
import type { App } from "../kernel/context.ts";
import { imageContent, MAX_IMAGE_BYTES } from "../kernel/images/fit.ts";
import { leftOut } from "../kernel/images/notes.ts";

/** The model is shown this many of a message's images. It can read the others. */
const SHOWN_IMAGES = 4;
export const DOWNLOAD_SECONDS = 60;

/** Says why a file cannot be had. Any other failure is the gateway's own, and the service must send the message again. */
class Unusable extends Error {}

/** Stores a message's files. One that cannot be had becomes a note, so that the model and the sender know. */
export async function takeFiles(app: App, owner: string, files: Attachment[]): Promise<ContentBlock[]> {
  const taken = files.slice(0, FILES_PER_MESSAGE);
  const shown = taken.filter(({ mimeType }) => mimeType?.startsWith("image/")).slice(0, SHOWN_IMAGES);
  const blocks = await Promise.all(taken.map((file) => takeFile(app, owner, file, shown.includes(file))));
  const rest = taken.length < files.length ? leftOut(`only ${FILES_PER_MESSAGE} files of a message are taken`) : [];
  return [...blocks.flat(), ...rest];
}

async function takeFile(app: App, owner: string, file: Attachment, show: boolean): Promise<ContentBlock[]> {
  const name = plainName(file.name);
  const image: Buffer[] = [];
  try {
    const source = download(app, file, (chunk) => show && image.push(chunk));
    const stored = await storeFile(app, { owner, uploaded: false, name }, source);
    const picture = show && stored.bytes <= MAX_IMAGE_BYTES ? await imageContent(Buffer.concat(image)) : [];
    return [...picture, attachedBlock({ ...stored, name })];
  } catch (error) {
    if (error instanceof Unusable) return leftOut(`${name} ${error.message}`);
    throw error;
  }
}

async function* download(app: App, file: Attachment, onChunk: (chunk: Buffer) => void): AsyncGenerator<Buffer> {
  const { chatFileBytes, fileBytes } = app.config.current.limits;
  const most = Math.min(chatFileBytes, fileBytes, file.mostBytes ?? Infinity);
  const whose = most === file.mostBytes ? "the service gives a bot" : "this gateway takes";
  const tooLarge = new Unusable(`is over ${most} bytes, the most that ${whose}`);
  if ((file.bytes ?? 0) > most) throw tooLarge;
  try {
    const response = await file.open(AbortSignal.timeout(DOWNLOAD_SECONDS * 1000));
    if (!response.ok) {
      await response.body?.cancel();
      throw new Unusable(`could not be downloaded (${response.status})`);
    }
    let bytes = 0;
    for await (const piece of response.body ?? []) {
      if ((bytes += piece.length) > most) throw tooLarge;
      const chunk = Buffer.from(piece.buffer, piece.byteOffset, piece.length);
      onChunk(chunk);
      yield chunk;
    }
  } catch (error) {
    throw error instanceof Unusable ? error : new Unusable("could not be downloaded");
  }
}
