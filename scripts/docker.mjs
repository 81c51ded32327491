import { spawnSync } from "node:child_process";
import { canInstall, findProgram, install } from "./debian.mjs";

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

export async function ensureDocker() {
  const host = process.env.DOCKER_HOST;
  const { busybox, dockerd } = findEngine(host);
  const packages = [...(host || dockerd ? [] : ["docker.io"]), ...(busybox ? [] : ["busybox-static"])];
  if (packages.length > 0 && canInstall()) await install(packages.join(" and "), packages);
}
