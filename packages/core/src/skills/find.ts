import { existsSync } from "node:fs";
import { join } from "node:path";
import type { DependOn } from "../agents/workspace-cache.ts";
import { causeOf, listFolder, type Place, spellingOf } from "../agents/workspace-reader.ts";

/** A skill's folder with its file, or with the reason that none can be read. Paths are relative to the workspace. */
export interface SkillFolder {
  folder: string;
  path: string;
  error?: string;
}

const MAX_FOLDERS = 1000;
/** `skills/<name>`, and two levels of folders that group skills. */
const MAX_DEPTH = 3;

/** In a workspace's `skills`, or else in `start`, which may itself be a skill. */
export async function findSkillFolders(place: Place, dependOn: DependOn, start?: string): Promise<SkillFolder[]> {
  let visited = 0;
  const failed = (folder: string, error: string): SkillFolder[] => [{ folder, path: `${folder}/SKILL.md`, error }];

  async function visit(folder: string, depth: number): Promise<SkillFolder[]> {
    dependOn(join(place.workspace, folder));
    try {
      const entries = await listFolder(place, folder);
      const file = (depth > 0 || start) && spellingOf("SKILL.md", entries);
      if (file) return [{ folder, path: `${folder}/${file}` }];
      const found: SkillFolder[] = [];
      for (const entry of depth < MAX_DEPTH ? entries : []) {
        if (entry.isFile() || entry.name.startsWith(".") || entry.name === "node_modules") continue;
        if (++visited > MAX_FOLDERS) break;
        found.push(...(await visit(join(folder, entry.name), depth + 1)));
      }
      return found.length === 0 && depth === 1 ? failed(folder, `${folder} holds no SKILL.md`) : found;
    } catch (error) {
      return failed(folder, causeOf(error));
    }
  }

  try {
    // The workspace's own listing changes with each file that the agent makes, so it counts only where it must.
    const usual = start ?? (existsSync(join(place.workspace, "skills")) && "skills");
    if (!usual) dependOn(place.workspace);
    const root = usual || spellingOf("skills", await listFolder(place, "."));
    if (!root) return [];
    const found = await visit(root, 0);
    if (visited <= MAX_FOLDERS) return found;
    return [...found, ...failed(root, `${root} has over ${MAX_FOLDERS} folders; those past that limit were not read`)];
  } catch (error) {
    return failed("skills", causeOf(error));
  }
}
