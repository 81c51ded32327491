// Follows a page of the manual as its reader would: one shell, block after block.
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { marked, type Tokens } from "marked";
import { MUSTER, startProgram } from "../support/cli-process.ts";

export const ROOT = join(import.meta.dirname, "../..");

export interface Reader {
  /** The reader's working folder, which is also their `~`. */
  folder: string;
  env: NodeJS.ProcessEnv;
  /** What to type in place of a text on the page. A function is called just before each block that has the text. */
  typed?: Record<string, string | (() => Promise<string>)>;
}

export async function codeBlocksOf(page: string): Promise<Tokens.Code[]> {
  const tokens = marked.lexer(await readFile(join(ROOT, "docs", page), "utf8"));
  return tokens.filter((token): token is Tokens.Code => token.type === "code");
}

/** It has the checkout's `bin` and packages. */
export async function makeFolder(): Promise<{ path: string } & AsyncDisposable> {
  const path = await mkdtemp(join(tmpdir(), "muster-manual-"));
  for (const name of ["bin", "node_modules"]) await symlink(join(ROOT, name), join(path, name));
  await mkdir(join(path, "path"));
  await symlink(MUSTER, join(path, "path/muster"));
  return { path, [Symbol.asyncDispose]: () => rm(path, { recursive: true, force: true }) };
}

/**
 * Saves each block that is marked `title=<file>`, runs each `sh` block, and returns what they printed. A failed command throws.
 * A block marked `sh setup` installs or starts a gateway, which `e2e/install` and `e2e/operations` test.
 */
export async function follow(page: string, { folder, env, typed = {} }: Reader): Promise<string> {
  const shell = { ...env, HOME: folder, PATH: `${folder}/path:${process.env.PATH}` };
  await writeFile(join(folder, ".shell"), "");
  let printed = "";
  for (const { lang = "", text } of await codeBlocksOf(page)) {
    const title = /title=(\S+)/.exec(lang)?.[1];
    if (title) await writeFile(join(folder, title), text);
    if (lang !== "sh") continue;
    let commands = text;
    for (const [shown, value] of Object.entries(typed))
      if (text.includes(shown))
        commands = commands.replaceAll(shown, typeof value === "string" ? value : await value());
    const script = `cd ~; set -ae; shopt -s expand_aliases; . ./.shell\n${commands}\n{ export -p; alias; } >.shell`;
    using bash = startProgram("bash", ["-c", script], shell, env.PASTED);
    const { code, stdout, stderr } = await bash.ended;
    if (code !== 0) throw new Error(`This exited with ${code}:\n${commands}\n${stdout}${stderr}`);
    printed += stdout;
  }
  return printed;
}
