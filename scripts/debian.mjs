import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { exec, root } from "./exec.mjs";

export function canInstall() {
  return process.getuid() === 0 && existsSync("/etc/debian_version");
}

export async function install(title, packages) {
  console.error(`==> Installing ${title}`);
  const env = { DEBIAN_FRONTEND: "noninteractive" };
  await exec("apt-get", ["update", "-qq"], { env });
  await exec("apt-get", ["install", "-y", "-qq", "--no-install-recommends", ...packages], { env });
}

const APPARMOR_RULE = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/** Confines agents' commands. Without it they wait for approval, so a failure here stops nothing. */
export function ensureBubblewrap() {
  const isThere = () => !spawnSync("bwrap", ["--version"]).error;
  if (process.platform !== "linux" || isThere()) return;
  // It needs no privileges, so a user who cannot install it gets Debian's package unpacked here. AppArmor would refuse that copy.
  const folder = join(root, "node_modules/.cache/muster/bubblewrap");
  const mayUnpack =
    existsSync("/etc/debian_version") &&
    !(existsSync(APPARMOR_RULE) && readFileSync(APPARMOR_RULE, "utf8").trim() === "1");
  if (canInstall()) {
    console.error("==> Installing bubblewrap");
    const script =
      "apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends bubblewrap";
    spawnSync("sh", ["-c", script], { stdio: ["ignore", 2, 2] });
  } else if (mayUnpack) {
    process.env.PATH += delimiter + join(folder, "usr/bin");
    if (isThere()) return;
    console.error("==> Fetching bubblewrap");
    mkdirSync(folder, { recursive: true });
    spawnSync("sh", ["-c", "apt-get -qq download bubblewrap && dpkg-deb -x bubblewrap_*.deb ."], { cwd: folder });
  }
  if (!isThere())
    console.error("bubblewrap is not installed, so agents' commands will wait for approval. See muster doctor.");
}

/** The programs that tests run, by their Debian packages. */
const TEST_PROGRAMS = { curl: "curl", git: "git", jq: "jq", script: "bsdutils" };

export async function ensureTestPrograms() {
  const missing = Object.entries(TEST_PROGRAMS).filter(([program]) => spawnSync(program, ["--version"]).error);
  const packages = missing.map(([, name]) => name);
  if (missing.length > 0 && canInstall()) await install(packages.join(", "), packages);
}
