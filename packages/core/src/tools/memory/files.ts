// A memory's files. They are reached as the file tools reach them, since a command can leave a link to anywhere.
import { join, posix } from "node:path";
import { MusterError } from "@muster/protocol";
import { hostSandbox, MissingPath } from "@muster/sandbox";
import type { DependOn } from "../../agents/workspace-cache.ts";
import { causeOf, listFolder, type Place, readHead, textOfFile } from "../../agents/workspace-reader.ts";
import { NOTES_FOLDER, PROMPT_FILES } from "./owners.ts";

export const MAX_NOTES_BYTES = 32 * 1024 * 1024;
const MAX_FILES = 20_000;
const MAX_DEPTH = 6;
const BOM = "\uFEFF";

const sameName = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();

export interface Listing {
  /** As they are spelled on disk: the prompt's files, then the notes from the newest name to the oldest. */
  paths: string[];
  problems: string[];
}

export async function listFiles(place: Place, dependOn?: DependOn): Promise<Listing> {
  const listing: Listing = { paths: [], problems: [] };
  async function walk(folder: string, depth: number): Promise<void> {
    dependOn?.(join(place.workspace, folder));
    for (const entry of (await listFolder(place, folder)).toReversed()) {
      if (entry.name.startsWith(".")) continue;
      const path = posix.join(folder, entry.name);
      if (entry.isDirectory() && depth < MAX_DEPTH) await walk(path, depth + 1);
      else if (entry.isFile() && /\.md$/i.test(path)) listing.paths.push(path);
    }
  }
  dependOn?.(place.workspace);
  const names = (await listFolder(place, ".")).map(({ name }) => name);
  listing.paths.push(...PROMPT_FILES.flatMap((file) => names.filter((name) => sameName(name, file))));
  for (const name of names.filter((each) => sameName(each, NOTES_FOLDER)))
    await walk(name, 1).catch((error: unknown) => listing.problems.push(causeOf(error)));
  if (listing.paths.splice(MAX_FILES).length > 0) listing.problems.push(`Only ${MAX_FILES} files are read.`);
  return listing;
}

/** The file's path as it is spelled on disk, or as it will be. Refuses a path that is not a memory's. */
export async function spell(place: Place, written: string): Promise<string> {
  const [first = "", ...rest] = posix.normalize(written.replace(`${place.workspace}/`, "")).split("/");
  const wanted = (rest.length === 0 ? PROMPT_FILES : [NOTES_FOLDER]).find((name) => sameName(name, first));
  if (!wanted || !/\.md$/i.test(written) || rest.length > MAX_DEPTH || rest.some((name) => name.startsWith(".")))
    throw new MusterError("invalid_request", "path: must be MEMORY.md, USER.md or a .md file in memory/.");
  const names = (await listFolder(place, ".")).map(({ name }) => name).filter((name) => sameName(name, wanted));
  return posix.join(names.includes(first) ? first : (names[0] ?? wanted), ...rest);
}

/** With no BOM, and with LF line ends. Null if there is no such file. */
export async function readText(place: Place, path: string): Promise<string | null> {
  try {
    const head = await readHead(place, path, MAX_NOTES_BYTES);
    if (head.cut) throw new MusterError("too_large", `${path} is over the limit of ${MAX_NOTES_BYTES} bytes`);
    return textOfFile(head, path);
  } catch (error) {
    if (error instanceof MissingPath) return null;
    throw error;
  }
}

export function linesOf(text: string): string[] {
  return text ? text.replace(/\n$/, "").split("\n") : [];
}

/** Makes the file if need be. It keeps its BOM and its kind of line end. */
export async function changeLines(place: Place, path: string, change: (lines: string[]) => string[]): Promise<void> {
  function changed(bytes: Buffer): Buffer {
    const end = bytes.includes("\r\n") ? "\r\n" : "\n";
    const lines = change(linesOf(textOfFile({ bytes, cut: false }, path)));
    const text = (bytes.toString("utf8", 0, 3) === BOM ? BOM : "") + lines.join(end) + (lines.length > 0 ? end : "");
    const result = Buffer.from(text);
    if (result.length <= MAX_NOTES_BYTES) return result;
    throw new MusterError("too_large", `${path} would be over the limit of ${MAX_NOTES_BYTES} bytes`);
  }
  const files = hostSandbox(place);
  await files.update(path, MAX_NOTES_BYTES, changed).catch((error: unknown) => {
    if (!(error instanceof MissingPath)) throw error;
    return files.write(path, changed(Buffer.alloc(0)));
  });
}
