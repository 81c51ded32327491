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

const UNPACKED = join(root, "node_modules/.cache/muster/debian");

/** Takes a package's files without installing it. */
function unpack(name) {
  mkdirSync(UNPACKED, { recursive: true });
  const script = `apt-get -qq download "$0" && dpkg-deb -x "$0"_*.deb .; rm -f "$0"_*.deb`;
  spawnSync("sh", ["-c", script, name], { cwd: UNPACKED });
}

const APPARMOR_RULE = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/** Confines agents' commands. Without it they wait for approval, so a failure here stops nothing. */
export function ensureBubblewrap() {
  const isThere = () => !spawnSync("bwrap", ["--version"]).error;
  if (process.platform !== "linux" || isThere()) return;
  // It needs no privileges, so a user who cannot install it gets Debian's package unpacked here. AppArmor would refuse that copy.
  const mayUnpack =
    existsSync("/etc/debian_version") &&
    !(existsSync(APPARMOR_RULE) && readFileSync(APPARMOR_RULE, "utf8").trim() === "1");
  if (canInstall()) {
    console.error("==> Installing bubblewrap");
    const script =
      "apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends bubblewrap";
    spawnSync("sh", ["-c", script], { stdio: ["ignore", 2, 2] });
  } else if (mayUnpack) {
    process.env.PATH += delimiter + join(UNPACKED, "usr/bin");
    if (isThere()) return;
    console.error("==> Fetching bubblewrap");
    unpack("bubblewrap");
  }
  if (!isThere())
    console.error("bubblewrap is not installed, so agents' commands will wait for approval. See muster doctor.");
}

/** The programs that tests run, by their Debian packages. */
const TEST_PROGRAMS = {
  curl: "curl",
  git: "git",
  jq: "jq",
  script: "bsdutils",
  openssl: "openssl",
  certutil: "libnss3-tools",
  tinyproxy: "tinyproxy-bin",
  pgbouncer: "pgbouncer",
  plistutil: "libplist-utils",
  "systemd-analyze": "systemd",
};

/** The program's path, or an empty string. Debian keeps servers in a folder that a user's PATH may lack. */
export function findProgram(name) {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin", join(UNPACKED, "usr/bin")];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path)) ?? "";
}

export async function ensureTestPrograms() {
  const packages = Object.entries(TEST_PROGRAMS).flatMap(([program, name]) => (findProgram(program) ? [] : name));
  if (packages.length > 0 && canInstall()) await install(packages.join(", "), packages);
  if (findProgram("promtool") || !existsSync("/etc/debian_version")) return;
  // Installing its package would start a Prometheus server.
  console.error("==> Fetching promtool");
  if (canInstall()) await exec("apt-get", ["update", "-qq"]);
  unpack("prometheus");
}
