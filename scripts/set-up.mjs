import { createHash } from "node:crypto";
import {
  closeSync,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { lockPath } from "../apps/gateway/src/host/file-lock.ts";
import { exec, root } from "./exec.mjs";
import { pruneChunks } from "./prune-chunks.mjs";

const STAMPS = join(root, "node_modules/.cache/muster");
const NOT_SOURCE = ["**/node_modules", "apps/dashboard/out", "apps/dashboard/next-env.d.ts", "**/*.tsbuildinfo"];
/** npm hands its flags on to scripts. These are meant for the command that the user typed, such as `npm pack`. */
const OUTER_FLAGS = ["global", "location", "dry_run", "allow_scripts", "install_links", "json"];

/** A step reruns when the content of its `files` or `outputs` differs from its last run's. */
const STEPS = {
  database: {
    title: "Generating the database client",
    files: ["prisma/*.prisma"],
    outputs: ["packages/core/src/kernel/generated/**"],
    script: "scripts/generate.mjs",
  },
  server: {
    title: "Building the server",
    files: ["apps/{cli,gateway}/src/**", "packages/*/src/**", "bin/*"],
    outputs: ["dist/main.js", "dist/.npmignore"],
    script: "scripts/build-server.mjs",
  },
  dashboard: {
    title: "Building the dashboard",
    files: ["apps/dashboard/**", "packages/{client,protocol}/src/**"],
    outputs: ["apps/dashboard/out/index.html"],
    script: "scripts/build-dashboard.mjs",
  },
};

/** Installs dependencies, then brings the named steps up to date. Prints nothing if nothing changed. */
export async function setUp(names = Object.keys(STEPS)) {
  const lock = await takeTurn();
  if (!installedAsLocked()) {
    // No dependency needs its script, and this package's own would wait for the lock held here.
    const args = [
      "install",
      "--ignore-scripts",
      "--no-save",
      "--include=dev",
      "--no-audit",
      "--no-fund",
      "--loglevel=error",
    ];
    const env = Object.fromEntries(OUTER_FLAGS.map((flag) => [`npm_config_${flag}`, undefined]));
    await runStep("Installing dependencies", ["npm", ...args], lock, env);
  }
  if (names.includes("server")) await pruneChunks(join(root, "dist"));
  mkdirSync(STAMPS, { recursive: true });
  for (const name of names) {
    const { title, files, outputs, script } = STEPS[name];
    const stamp = join(STAMPS, name);
    const inputs = digest(["package.json", "package-lock.json", script, ...files], NOT_SOURCE);
    if (existsSync(stamp) && readFileSync(stamp, "utf8") === inputs + digest(outputs)) continue;
    await runStep(title, ["node", script], lock);
    writeFileSync(stamp, inputs + digest(outputs));
  }
  closeSync(lock);
}

async function takeTurn() {
  const lock = await lockPath(import.meta.dirname, 0);
  if (lock !== null) return lock;
  console.error("Waiting for another set-up of this folder to finish ...");
  return lockPath(import.meta.dirname, Infinity);
}

/** npm writes its own record of node_modules last, so an interrupted install does not match. */
function installedAsLocked() {
  const record = join(root, "node_modules/.package-lock.json");
  if (!existsSync(record)) return false;
  const installed = JSON.parse(readFileSync(record, "utf8")).packages;
  const locked = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8")).packages;
  return Object.entries(locked).every(([path, { version, optional }]) => {
    if (!path.includes("node_modules/") || (optional && !installed[path])) return true;
    return installed[path]?.version === version && existsSync(join(root, path));
  });
}

function digest(patterns, exclude) {
  const hash = createHash("sha256");
  for (const path of globSync(patterns, { cwd: root, exclude }).toSorted()) {
    const file = join(root, path);
    if (statSync(file).isFile()) hash.update(`${path}\0`).update(readFileSync(file));
  }
  return hash.digest("hex");
}

/** Prints one line, and the step's log only if it fails. */
export async function runStep(title, [command, ...args], lock, env) {
  const started = performance.now();
  // A file and not a pipe, and the lock too, since a tool carries on if this process is killed.
  const folder = mkdtempSync(join(tmpdir(), "muster-step-"));
  const [log, reader] = [openSync(join(folder, "log"), "w"), openSync(join(folder, "log"), "r")];
  rmSync(folder, { recursive: true });
  process.stderr.write(`==> ${title} ...`);
  const ticker = setInterval(() => process.stderr.write("."), 5000);
  const onFailure = () => console.error(` failed\n${readFileSync(reader, "utf8")}`);
  await exec(command, args, { stdio: ["ignore", log, log, lock], env, onFailure }).finally(() => clearInterval(ticker));
  console.error(` done in ${((performance.now() - started) / 1000).toFixed(1)} s`);
  for (const each of [log, reader]) closeSync(each);
}
