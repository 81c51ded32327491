import { stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { MusterError } from "@muster/protocol";
import type { GrepRequest, LineMatch, SearchRequest } from "../sandbox.ts";
import { explainPath, MissingPath, nearPaths } from "./near-path.ts";
import { requireRegular } from "./read-write.ts";
import { ripgrep } from "./ripgrep.ts";
import { unlessMissing } from "../system-error.ts";
import { confine, isProtected, type OpenWorkspace, shownPath, type Workspace } from "./workspace.ts";

const GREP_FLAGS = [
  "--line-number",
  "--with-filename",
  "--crlf",
  "--max-columns=2000",
  "--max-columns-preview",
  "--no-context-separator",
];

/** Splits off a pattern's leading plain folders, so that they are confined as any path is. */
function splitPattern(pattern: string): { base: string; flags: string[] } {
  const base = /^[^*?[{\\]*\//.exec(pattern)?.[0] ?? "";
  const rest = pattern.slice(base.length);
  if (rest.split("/").includes("..")) {
    throw new MusterError("forbidden", "A pattern cannot have .. after a wildcard", { rule: "workspace" });
  }
  // A glob overrides ignore files, so one that matches everything would bring back all that they leave out.
  if (["", "**", "**/*"].includes(rest) || pattern === "*") return { base, flags: [] };
  // The prefix also keeps a leading `!` or `#` from having a meaning.
  return { base, flags: [`--glob=${pattern.includes("/") ? "/" : "**/"}${rest}`] };
}

/** Where ripgrep runs for a glob, and with which flags. Null if its leading folders are not there. */
async function scopeOf(
  workspace: Workspace,
  start: string,
  pattern: string,
): Promise<{ cwd: string; flags: string[] } | null> {
  const { base, flags } = splitPattern(pattern);
  if (!base) return { cwd: start, flags };
  const cwd = await confine(workspace, base, start);
  const stats = await stat(workspace.onHost(cwd)).catch(unlessMissing);
  const near = stats ? [] : await nearPaths(workspace, cwd);
  if (near.length > 0) throw new MissingPath(base, near);
  return stats?.isDirectory() ? { cwd, flags } : null;
}

export async function* glob(enter: OpenWorkspace, { pattern, path, signal }: SearchRequest): AsyncGenerator<string> {
  try {
    using workspace = await enter(signal);
    const start = await confine(workspace, path);
    if (!(await stat(workspace.onHost(start))).isDirectory())
      throw new MusterError("tool_error", `${path} is not a folder`);
    const scope = await scopeOf(workspace, start, pattern);
    if (!scope) return;
    const { cwd, flags } = scope;
    const names = ripgrep({ workspace, cwd, target: "", flags: ["--files", ...flags], separator: "\0", signal });
    for await (const name of names) {
      const file = join(cwd, name);
      if (!isProtected(workspace, file)) yield shownPath(workspace, file);
    }
  } catch (error) {
    throw await explainPath(enter, error, path);
  }
}

export async function* grep(enter: OpenWorkspace, request: GrepRequest): AsyncGenerator<LineMatch> {
  const { pattern, path, signal, context = 0 } = request;
  try {
    using workspace = await enter(signal);
    const start = await confine(workspace, path);
    const stats = await stat(workspace.onHost(start));
    if (!stats.isDirectory()) requireRegular(stats, path);
    const scope = stats.isFile()
      ? { cwd: dirname(start), flags: ["--text"] }
      : await scopeOf(workspace, start, request.glob ?? "");
    if (!scope) return;
    const [cwd, target] = [scope.cwd, stats.isFile() ? basename(start) : ""];
    const flags = [...GREP_FLAGS, ...scope.flags, `--context=${context}`, `--regexp=${pattern}`];
    let pending = "";
    for await (const record of ripgrep({ workspace, cwd, target, flags, separator: "\n", signal })) {
      const [, name, line, mark, text = ""] = /^(.*?)\0(\d+)([:-])(.*?)\r?$/s.exec(pending + record) ?? [];
      // Any other record is ripgrep's note on a binary file, or the start of a name that has a line break in it.
      pending = name !== undefined || /byte around offset \d+\)\r?$/.test(record) ? "" : `${pending}${record}\n`;
      if (name === undefined) continue;
      const file = join(cwd, name);
      if (isProtected(workspace, file)) continue;
      yield { path: shownPath(workspace, file), line: Number(line), text, ...(mark === "-" && { context: true }) };
    }
  } catch (error) {
    throw await explainPath(enter, error, path);
  }
}
