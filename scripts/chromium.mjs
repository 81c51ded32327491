import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { canInstall, install } from "./debian.mjs";
import { exec } from "./exec.mjs";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
const SHELL = "chromium-headless-shell";

function onPath(names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).find((path) => existsSync(path));
}

/** Undefined leaves Playwright to use its own download. */
export function findChromium() {
  return process.env.MUSTER_CHROMIUM || onPath(NAMES) || [MAC_CHROME].find((path) => existsSync(path));
}

/** The same engine without the browser's own interface, which makes each new page much cheaper. */
export function findHeadlessShell() {
  return process.env.MUSTER_CHROMIUM || onPath([SHELL]) || findChromium();
}

export async function ensureChromium() {
  if (process.env.MUSTER_CHROMIUM || (findChromium() && (onPath([SHELL]) || !canInstall()))) return;
  if (canInstall()) return install("Chromium", ["chromium", SHELL, "fonts-liberation"]);
  console.error("==> No Chromium on PATH or in MUSTER_CHROMIUM; using Playwright's own");
  await exec("playwright", ["install", "--only-shell", "chromium"]);
}
