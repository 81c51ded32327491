// Postgres holds the installed skills. Each gateway keeps a copy in its home, for agents to read and to run.
import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type App, perApp } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { inRounds } from "../kernel/rounds.ts";
import { q } from "../kernel/sql.ts";
import type { SkillFile } from "./source.ts";

export interface Copy {
  name: string;
  agents: string[];
  /** Its name changes with its content. */
  folder: string;
}

export const copiesRoot = (app: App): string => join(app.homePath, "installed-skills");

/** A skill's files are read by its digest, so that they are never those of a version that came in between. */
export function storedFiles(app: App, { name, digest }: { name: string; digest: string }): Promise<SkillFile[]> {
  return app.db.query(
    q
      .selectFrom("skillFiles as f")
      .innerJoin("installedSkills as s", "s.name", "f.skill")
      .select(["f.path", "f.executable", "f.data"])
      .where("s.name", "=", name)
      .where("s.digest", "=", digest),
  );
}

async function writeCopy(folder: string, files: SkillFile[]): Promise<void> {
  const draft = join(dirname(folder), ".draft");
  await rm(draft, { recursive: true, force: true });
  for (const { path, data, executable } of files) {
    await mkdir(dirname(join(draft, path)), { recursive: true });
    await writeFile(join(draft, path), data, { mode: executable ? 0o555 : 0o444 });
  }
  if (files.length > 0) await rename(draft, folder);
}

const stateOf = perApp((app) => {
  const state = {
    copies: [] as Copy[],
    reload: inRounds(async () => {
      const root = copiesRoot(app);
      const rows = await app.db.query(
        q.selectFrom("installedSkills").select(["name", "digest", "agents"]).orderBy("name"),
      );
      const copies: Copy[] = [];
      for (const { name, digest, agents } of rows) {
        const folder = join(root, `${name}-${digest.slice(0, 12)}`);
        if (!existsSync(folder)) {
          await writeCopy(folder, await storedFiles(app, { name, digest })).catch((error: unknown) =>
            logFailure(app, `Could not copy the skill ${name} to this gateway`, error),
          );
        }
        copies.push({ name, agents, folder });
      }
      state.copies = copies;
      for (const name of await readdir(root).catch(() => [])) {
        const path = join(root, name);
        if (!copies.some(({ folder }) => folder === path)) await rm(path, { recursive: true, force: true });
      }
    }),
  };
  return state;
});

/** Resolves once this gateway has the skills as they are stored now. */
export function reloadSkills(app: App): Promise<void> {
  return stateOf(app).reload("", null);
}

export function followSkills(app: App): Promise<void> {
  // A read that fails here is made again by the resync that follows the outage.
  const follow = (): void => void reloadSkills(app).catch(() => {});
  app.bus.on("changed", "skills", follow);
  app.bus.on("resync", null, follow);
  return reloadSkills(app);
}

export function installedCopies(app: App): readonly Copy[] {
  return stateOf(app).copies;
}
