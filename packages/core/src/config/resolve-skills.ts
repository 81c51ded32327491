import { join } from "node:path";
import type { SkillEntry } from "../kernel/config.ts";
import type { Warn } from "./config-error.ts";
import type { ConfigFile } from "./config-schema.ts";
import { readText } from "./lenient-text.ts";
import { type ParseOptions, resolvePath, type Shared } from "./resolve-agent.ts";

export function resolveSkills({ skills }: ConfigFile, options: ParseOptions, warn: Warn): Shared["skills"] {
  const sources = { env: options.env, warn };
  const entries = Object.entries(skills?.entries ?? {}).map(([name, { enabled, apiKey, env = {} }]) => {
    const path = ["skills", "entries", name];
    const entry: SkillEntry = { enabled, env: {} };
    if (enabled === false) return [name.toLowerCase(), entry];
    if (apiKey !== undefined) entry.apiKey = readText({ path: [...path, "apiKey"], value: apiKey }, sources);
    for (const [key, value] of Object.entries(env)) {
      const text = readText({ path: [...path, "env", key], value }, sources);
      if (!/^[A-Za-z_]\w*$/.test(key)) warn([...path, "env", key], "left out; not a name that a variable can have");
      else if (text !== undefined) entry.env[key] = text;
    }
    return [name.toLowerCase(), entry];
  });

  const foldersAt = (key: "extraDirs" | "allowSymlinkTargets"): string[] =>
    (skills?.load?.[key] ?? []).flatMap((written, at) => {
      const path = ["skills", "load", key, at];
      const value = readText({ path, value: written }, sources);
      const folder = value && resolvePath({ path, value }, options);
      if (!folder || !join(options.home, "/").startsWith(join(folder, "/"))) return folder || [];
      warn(path, "left out; agents can read all of such a folder, and this one holds Muster's home");
      return [];
    });
  const shared = [...new Set([join(options.home, "skills"), ...foldersAt("extraDirs")])];
  return {
    skillEntries: Object.fromEntries(entries),
    skillFolders: { shared, linked: foldersAt("allowSymlinkTargets") },
  };
}
