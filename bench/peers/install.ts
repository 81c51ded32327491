import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { refuse } from "../options.ts";

export const PACKAGES = {
  mastra: [
    "@mastra/core@1.85.0",
    "@mastra/hono@1.7.9",
    "@mastra/memory@1.41.2",
    "@mastra/pg@1.27.1",
    "@hono/node-server@2.2.0",
    "hono@4.13.28",
    "zod@4.6.7",
  ],
  openclaw: ["openclaw@2026.9.6"],
};
export type Peer = keyof typeof PACKAGES;
export const PEERS = Object.keys(PACKAGES) as Peer[];

export function folderOf(peer: Peer): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "muster-bench", peer);
}

/** None of a peer's code runs here, where there is a network. */
export function download(peer: Peer): void {
  if (isDone(peer, "install")) return;
  console.log(`Installing ${PACKAGES[peer][0]} into ${folderOf(peer)}`);
  rmSync(folderOf(peer), { recursive: true, force: true });
  mkdirSync(folderOf(peer), { recursive: true });
  writeFileSync(join(folderOf(peer), "package.json"), JSON.stringify({ private: true }));
  npm(peer, "install", ["--ignore-scripts", "--save-exact", "--no-audit", "--no-fund", ...PACKAGES[peer]]);
}

export function runInstallScripts(peer: Peer): void {
  if (!isDone(peer, "rebuild")) npm(peer, "rebuild", ["--offline"]);
}

function isDone(peer: Peer, command: string): boolean {
  const mark = join(folderOf(peer), `${command}.done`);
  return existsSync(mark) && readFileSync(mark, "utf8") === PACKAGES[peer].join(" ");
}

function npm(peer: Peer, command: string, args: string[]): void {
  const cwd = folderOf(peer);
  const { status } = spawnSync("npm", [command, "--prefix", cwd, "--loglevel=error", ...args], {
    cwd,
    stdio: "inherit",
  });
  if (status !== 0) refuse(`npm ${command} failed in ${cwd}.`);
  writeFileSync(join(cwd, `${command}.done`), PACKAGES[peer].join(" "));
}
