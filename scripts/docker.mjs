import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createFromConda, toolchainBin } from "../bin/toolchain.mjs";
import { canInstall, findProgram, install } from "./debian.mjs";

/** Debian's is version 1, which does not read today's files. */
const COMPOSE = "docker-compose=5";

/** The test image holds nothing else, so a BusyBox that needs libraries will not do. */
function findBusybox() {
  const path = findProgram("busybox");
  return path && spawnSync("ldd", [path]).status !== 0 ? path : "";
}

/** What the sandbox's tests need, with `host` as DOCKER_HOST. `missing` says why they cannot run. */
export function findEngine(host) {
  const [busybox, dockerd] = [findBusybox(), findProgram("dockerd")];
  let missing = "";
  if (!host && (!dockerd || process.getuid() !== 0))
    missing = "set DOCKER_HOST, or run as root with dockerd installed.";
  else if (!busybox) missing = "their image is made from a static BusyBox; install busybox-static.";
  return { busybox, dockerd, missing };
}

/** The program's path, or null if `ensureDocker` has not installed it. */
export function findCompose() {
  const path = join(toolchainBin(COMPOSE), "docker-compose");
  return existsSync(path) ? path : null;
}

export async function ensureDocker() {
  const host = process.env.DOCKER_HOST;
  const { busybox, dockerd } = findEngine(host);
  const found = {
    "docker.io": host || dockerd,
    "busybox-static": busybox,
    rootlesskit: findProgram("rootlesskit"),
    uidmap: findProgram("newuidmap"),
  };
  const packages = Object.keys(found).filter((name) => !found[name]);
  if (packages.length > 0 && canInstall()) await install(packages.join(", "), packages);
  if (!findEngine().missing && !findCompose()) createFromConda(COMPOSE);
}
