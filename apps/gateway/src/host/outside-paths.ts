// What a home needs that lies outside it. The gateway notes that in the home, since a backup is often run from a shell
// that lacks the variables without which the config cannot be read.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { type App, guestsRoot, logFailure } from "@muster/core";
import { HOME_FILES, writePrivate } from "./home.ts";
import type { Settings } from "./settings.ts";

export function isWithin(folder: string, path: string): boolean {
  return join(path, "/").startsWith(join(folder, "/"));
}

export function noteOutsidePaths(app: App): void {
  let noted = "";
  function note(): void {
    const workspaces = [...app.config.current.agents.values()].flatMap((agent) => [agent.workspace, guestsRoot(agent)]);
    const text = JSON.stringify([app.config.path ?? [], workspaces].flat());
    try {
      if (text !== noted) writePrivate(join(app.homePath, HOME_FILES.outsidePaths), text);
      noted = text;
    } catch (error) {
      logFailure(app, "Could not note the workspaces for backups", error);
    }
  }
  note();
  app.bus.on("changed", "config", note);
}

/** Those that exist, each once. They are not `complete` until a gateway has noted them. */
export function readOutsidePaths({ home, configPath }: Settings): { paths: string[]; complete: boolean } {
  const file = join(home, HOME_FILES.outsidePaths);
  const complete = existsSync(file);
  const noted = complete ? (JSON.parse(readFileSync(file, "utf8")) as string[]) : [];
  // A link in the home is saved as a link, so the folder that it leads to counts too.
  const named = [...noted, configPath ?? [], join(home, "workspaces")].flat().filter((path) => existsSync(path));
  const paths = [...new Set(named.map((path) => realpathSync(path)))].filter(
    (path) => !isWithin(realpathSync(home), path),
  );
  return { paths, complete };
}
