// Finds one skill's files in a repository or an uploaded folder.
import { posix } from "node:path";
import { isSkillClutter, isSkillPath, MusterError, SKILL_LIMITS, type SkillFolderSource } from "@muster/protocol";

export interface SkillFile {
  path: string;
  executable: boolean;
  data: Buffer;
}

export interface Entry {
  path: string;
  bytes: number;
  kind: "file" | "program" | "link" | "submodule";
}

export interface Tree<E extends Entry = Entry> {
  entries: E[];
  read(entries: E[]): Promise<Buffer[]>;
}

export interface Picked {
  skill: string;
  files: SkillFile[];
  notes: string[];
}

function invalid(message: string): never {
  throw new MusterError("invalid_request", message);
}

export const isSkillFile = (path: string): boolean => path.toLowerCase() === "skill.md";

export function uploadedTree({ files }: SkillFolderSource): Tree<Entry & { data: Buffer }> {
  const entries = files.map(({ path, data: encoded, executable }) => {
    const data = Buffer.from(encoded, "base64");
    return { path, data, bytes: data.length, kind: executable ? ("program" as const) : ("file" as const) };
  });
  return { entries, read: async (wanted) => wanted.map(({ data }) => data) };
}

function foldersOf({ entries }: Pick<Tree, "entries">): string[] {
  const marks = entries.filter(({ path, kind }) => kind !== "link" && isSkillFile(posix.basename(path)));
  return [...new Set(marks.map(({ path }) => posix.dirname(path)))].filter((each) => !isSkillClutter(each)).sort();
}

/** Some file systems take two spellings for one name, and would then hold other files than were shown. */
function refuseClashes(paths: string[]): void {
  const folded = paths.map((path) => path.normalize().toLowerCase());
  const clash = folded.find(
    (path, at) => folded.indexOf(path) < at || folded.some((each) => each.startsWith(`${path}/`)),
  );
  if (clash) invalid(`The skill has ${clash} twice, in some spelling.`);
}

/** The skill or, if the source has several that fit, their folders. */
export async function pickSkill<E extends Entry>(
  tree: Tree<E>,
  wanted: string | undefined,
): Promise<Picked | string[]> {
  const all = foldersOf(tree);
  if (all.length === 0) invalid("There is no SKILL.md in it.");
  const exact = posix.normalize(wanted ?? ".").replace(/\/$/, "");
  const fits = (folder: string): boolean =>
    !wanted || folder.startsWith(`${exact}/`) || posix.basename(folder).toLowerCase() === exact.toLowerCase();
  const [skill, ...others] = all.includes(exact) ? [exact] : all.filter(fits);
  if (!skill) invalid(`skill: there is none at "${wanted}". It has ${all.slice(0, 50).join(", ")}.`);
  if (others.length > 0) return [skill, ...others];

  const prefix = skill === "." ? "" : `${skill}/`;
  const within = (entry: Entry): string => entry.path.slice(prefix.length);
  const entries = tree.entries.filter((entry) => entry.path.startsWith(prefix) && !isSkillClutter(within(entry)));
  const kept = entries.filter(({ kind }) => kind === "file" || kind === "program");
  const bytes = kept.reduce((sum, entry) => sum + entry.bytes, 0);
  if (kept.length > SKILL_LIMITS.files || bytes > SKILL_LIMITS.bytes) {
    const limit = `${SKILL_LIMITS.files} files and ${SKILL_LIMITS.bytes} bytes`;
    throw new MusterError("too_large", `The skill has ${kept.length} files and ${bytes} bytes. The limit is ${limit}.`);
  }
  const odd = kept
    .map(within)
    .find((path) => !isSkillPath(path) || path.split("/").some((part) => Buffer.byteLength(part) > 255));
  if (odd !== undefined) invalid(`${JSON.stringify(odd)} cannot be the name of a skill's file.`);
  refuseClashes(kept.map(within));
  const contents = await tree.read(kept);
  const files = kept.map((entry, at) => {
    const data = contents[at] as Buffer;
    // A browser's upload has no modes.
    return {
      path: within(entry),
      data,
      executable: entry.kind === "program" || data.toString("latin1", 0, 2) === "#!",
    };
  });
  const notes = entries
    .filter((entry) => !kept.includes(entry))
    .map((entry) => `${within(entry)} is a ${entry.kind}, and is left out`);
  const order = ({ path }: SkillFile): string => (isSkillFile(path) ? "" : path);
  return { skill, files: files.sort((a, b) => (order(a) < order(b) ? -1 : 1)), notes };
}
