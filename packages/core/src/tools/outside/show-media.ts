import { type Artifact, type ContentBlock, textContent } from "@muster/protocol";
import { imageContent } from "../../kernel/images/fit.ts";

/** What a model is shown of an artifact. */
export async function showMedia({ id, mimeType, bytes }: Artifact, data: Buffer | null): Promise<ContentBlock[]> {
  const note = textContent(`Stored as artifact ${id} (${mimeType}, ${bytes} bytes).`);
  return data && mimeType.startsWith("image/") ? [...note, ...(await imageContent(data))] : note;
}
