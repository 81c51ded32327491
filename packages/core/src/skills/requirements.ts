import { statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { describeIssues } from "@muster/protocol";
import JSON5 from "json5";
import { z } from "zod";
import type { DependOn } from "../agents/workspace-cache.ts";
import type { CommandEnvironment } from "./command-environment.ts";

const NAMESPACES = ["openclaw", "clawdbot", "moltbot", "clawdis"];
const OS_NAMES = new Map([
  ["macos", "darwin"],
  ["mac", "darwin"],
  ["osx", "darwin"],
  ["windows", "win32"],
]);
/** OpenClaw settings that are on by default there, and whose feature Muster always has. */
const SETTINGS_MET = new Set(["browser.enabled"]);

/** An empty YAML value is an empty string. */
function block<S extends z.ZodRawShape>(shape: S): z.ZodType<z.output<z.ZodObject<S>>> {
  return z.preprocess((value) => (!value || (Array.isArray(value) && !value.length) ? {} : value), z.object(shape));
}

const name = z.union([z.string(), z.object({ name: z.string() }).transform((entry) => entry.name)]);
const names = z.preprocess(
  (value) => (typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : (value ?? [])),
  z.array(name).max(64),
);
const gatesSchema = block({
  skillKey: z.string().optional().catch(undefined),
  always: z.unknown().optional(),
  os: names,
  requires: block({ bins: names, anyBins: names, env: names, config: names }),
});

/** The metadata, or one namespace of it, may be JSON inside a string. */
function unwrap(value: unknown): unknown {
  return typeof value === "string" && value.trimStart().startsWith("{") ? JSON5.parse(value) : value;
}

function gatesOf(metadata: unknown): z.output<typeof gatesSchema> {
  if (metadata instanceof Error) throw metadata;
  const entries = Object.entries(unwrap(metadata) ?? {});
  const [own] = NAMESPACES.flatMap((space) => entries.filter(([key]) => key.toLowerCase() === space));
  const parsed = gatesSchema.safeParse(unwrap(own?.[1]));
  if (!parsed.success) throw new Error(describeIssues(parsed.error));
  return parsed.data;
}

/** The name by which the skill asks to be known in `skills.entries`. */
export function skillKeyOf(metadata: unknown): string | undefined {
  try {
    return gatesOf(metadata).skillKey;
  } catch {
    return undefined;
  }
}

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
export function unmetRequirements(metadata: unknown, commands: CommandEnvironment, dependOn: DependOn): string[] {
  let gates;
  try {
    gates = gatesOf(metadata);
  } catch (error) {
    return [`Its requirements in metadata cannot be read: ${(error as Error).message}`];
  }
  const systems = gates.os.map((os) => OS_NAMES.get(os.toLowerCase()) ?? os.toLowerCase());
  const unmet =
    systems.length > 0 && !systems.includes(commands.os)
      ? [`Needs ${gates.os.join(" or ")}, and commands run on ${commands.os}`]
      : [];
  if (/^true$/i.test(String(gates.always))) return unmet;

  const { bins, anyBins, env, config } = gates.requires;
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
    ...config.filter((path) => !SETTINGS_MET.has(path)).map((path) => `Needs the OpenClaw setting ${path}`),
  ];
}
