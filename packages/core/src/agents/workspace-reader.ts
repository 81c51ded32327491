import type { Dirent } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { MusterError } from "@muster/protocol";
import { hostSandbox } from "@muster/sandbox";

/** `protectedPaths` are the gateway's own files, which stay closed even when they lie inside the workspace. */
export interface Place {
  workspace: string;
  protectedPaths: readonly string[];
}

export interface FileHead {
  bytes: Buffer;
  cut: boolean;
}

export const MAX_FILE_BYTES = 64 * 1024;

const NEVER = new AbortController().signal;

/** Confined as the `read` tool is, or an agent could link any file of the host into its own prompt. */
export async function readHead(place: Place, path: string, maxBytes = MAX_FILE_BYTES): Promise<FileHead> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of hostSandbox(place).read(path, NEVER)) {
    chunks.push(chunk);
    if ((size += chunk.length) > maxBytes) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, maxBytes)), cut: size > maxBytes };
}

/** With no BOM, and with LF line ends. */
export function textOfFile({ bytes, cut }: FileHead, path: string): string {
  const text = new TextDecoder().decode(bytes, { stream: cut });
  if (text.includes("\0") || (text.includes("\uFFFD") && !bytes.includes("\uFFFD"))) {
    throw new MusterError("invalid_request", `${path} is not UTF-8 text; save it as UTF-8`);
  }
  return text.replaceAll(/\r\n?/g, "\n");
}

/** Sorted by name. Empty where there is no folder. */
export async function listFolder(place: Place, path: string): Promise<Dirent[]> {
  // No folder can be read as a file, but one that leads outside is refused before that is found out.
  if (path !== ".") {
    await readHead(place, path).catch((error: unknown) => {
      if (error instanceof MusterError && error.type === "forbidden") throw error;
    });
  }
  try {
    const entries = await readdir(join(place.workspace, path), { withFileTypes: true });
    return entries.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return [];
    throw new MusterError("unavailable", `The folder ${path} cannot be listed (${code})`);
  }
}

/** How `name` is spelled among `entries`: exactly or, failing that, in one other letter case. */
export function spellingOf(name: string, entries: Dirent[]): string | undefined {
  const found = entries.map((entry) => entry.name).filter((each) => each.toLowerCase() === name.toLowerCase());
  if (found.includes(name)) return name;
  if (found.length > 1) throw new MusterError("conflict", `${found.join(" and ")} could each be ${name}; keep one`);
  return found[0];
}

/** The message of a failure that the workspace's owner can mend. Any other is thrown again. */
export function causeOf(error: unknown): string {
  if (!(error instanceof MusterError)) throw error;
  return error.type === "forbidden" ? `A link is not followed: ${error.message}` : error.message;
}
