import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

/** Where `createFromConda` puts the programs of a package such as `nodejs=24`. */
export function toolchainBin(spec) {
  // Root's own cache is closed to the unprivileged user who runs Postgres.
  const cache = process.getuid?.() === 0 ? "/var/cache" : process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return join(cache, "muster", spec.replaceAll("=", "-").replaceAll("*", ""), "bin");
}

/** Installs a conda-forge package and returns the folder of its programs, or null if that cannot be done here. */
export function createFromConda(spec) {
  const conda = ["micromamba", "mamba", "conda"].find((name) => spawnSync(name, ["--version"]).status === 0);
  if (!conda) return null;
  const link = dirname(toolchainBin(spec));
  console.error(`Installing ${spec} from conda-forge into ${link} ...`);

  // An environment cannot be moved, so it is built in a folder of its own and linked once whole. An interrupted or
  // concurrent install is then never taken for a finished one.
  mkdirSync(dirname(link), { recursive: true });
  const folder = mkdtempSync(`${link}.`);
  chmodSync(folder, 0o755);
  const prefix = join(folder, "env");
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge", spec];
  if (spawnSync(conda, args, { stdio: ["ignore", 2, 2] }).status !== 0) {
    rmSync(folder, { recursive: true, force: true });
    return null;
  }
  symlinkSync(prefix, join(folder, "link"));
  renameSync(join(folder, "link"), link);
  return toolchainBin(spec);
}
