import { statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { DependOn } from "../agents/workspace-cache.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { CommandEnvironment } from "./command-environment.ts";
import type { Needs } from "./needs.ts";

const OS_NAMES = new Map([
  ["macos", "darwin"],
  ["mac", "darwin"],
  ["osx", "darwin"],
  ["windows", "win32"],
]);
/** OpenClaw settings that are on by default there, and whose feature Muster always has. */
const SETTINGS_MET = new Set(["browser.enabled"]);

function hasProgram(program: string, { variables, cwd }: CommandEnvironment, dependOn: DependOn): boolean {
  return (variables.PATH ?? "").split(delimiter).some((entry) => {
    const folder = resolve(cwd, entry);
    dependOn(folder);
    const path = resolve(folder, program);
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      if (stats) dependOn(path);
      return stats?.isFile() && (stats.mode & 0o111) !== 0;
    } catch {
      return false;
    }
  });
}

/** One sentence for each requirement that is not met. `always` waives all but the operating system. */
export function unmetRequirements(
  gates: Needs,
  commands: CommandEnvironment,
  entries: AgentConfig["skillEntries"],
  dependOn: DependOn,
): string[] {
  const systems = gates.os.map((os) => OS_NAMES.get(os.toLowerCase()) ?? os.toLowerCase());
  const unmet =
    systems.length > 0 && !systems.includes(commands.os)
      ? [`Needs ${gates.os.join(" or ")}, and commands run on ${commands.os}`]
      : [];
  if (gates.always) return unmet;

  const { bins, anyBins, env, config } = gates;
  const isSet = (path: string): boolean =>
    SETTINGS_MET.has(path) ||
    entries[/^skills\.entries\.(.+)\.enabled$/.exec(path)?.[1]?.toLowerCase() ?? ""]?.enabled === true;
  // A path would let a skill ask which files the host has.
  const lacks = (bin: string): boolean =>
    commands.onHost && (bin.includes("/") || !hasProgram(bin, commands, dependOn));
  return [
    ...unmet,
    ...bins.filter(lacks).map((bin) => `Needs the program ${bin} on PATH`),
    ...(anyBins.length > 0 && anyBins.every(lacks) ? [`Needs one of the programs ${anyBins.join(", ")} on PATH`] : []),
    ...env
      .filter((key) => !commands.variables[key])
      .map((key) => `Needs the variable ${key}; set it in tools.exec.env, or give the agent a secret of that name`),
    ...config.filter((path) => !isSet(path)).map((path) => `Needs the OpenClaw setting ${path}`),
  ];
}
