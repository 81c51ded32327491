// Pages and PDFs are strangers' work, so they are parsed in threads of their own, within a time and a heap.
import { MusterError } from "@muster/protocol";
import { offLoopApart } from "../../kernel/off-loop.ts";
import { type Document, parseDocument, type Source } from "./parse.ts";

export const MAX_PDF_BYTES = 32 * 1024 * 1024;
const PARSE_SECONDS = 30;

export function isPdf(start: Uint8Array): boolean {
  return /^\s*%PDF-\d/.test(new TextDecoder().decode(start.subarray(0, 1024)));
}

export async function readDocument(source: Source, signal: AbortSignal): Promise<Document> {
  const late = AbortSignal.timeout(PARSE_SECONDS * 1000);
  try {
    return await offLoopApart(parseDocument, [source], AbortSignal.any([signal, late]));
  } catch (error) {
    if (signal.aborted || error instanceof MusterError) throw error;
    const why = late.aborted ? `that took over ${PARSE_SECONDS} s` : (error as Error).message;
    throw new MusterError("tool_error", `The text of ${source.name} could not be read: ${why}`);
  }
}
