import { existsSync, readFileSync } from "node:fs";

const APPARMOR_PROFILE = "abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }";

function setting(name: string): string | null {
  const path = `/proc/sys/${name.replace(".", "/")}`;
  return existsSync(path) ? readFileSync(path, "utf8").trim() : null;
}

function allowBy(assignment: string): string {
  return `Allow user namespaces: echo ${assignment} | sudo tee /etc/sysctl.d/60-muster.conf && sudo sysctl --system`;
}

/** What to do about an answer of `whyNotConfined`. */
export function confinementRemedy(why: string): string {
  if (process.platform !== "linux") return 'Set sandbox.mode to "all" to run commands in Docker.';
  if (/is not installed|Unknown option/.test(why))
    return "Install or update bubblewrap and util-linux. On Debian or Ubuntu: sudo apt-get install bubblewrap util-linux";
  if (existsSync("/.dockerenv") || existsSync("/run/.containerenv")) {
    return "Let the container make namespaces: run it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined, as docker-compose.confined.yml does. On an Ubuntu host, also set the sysctl kernel.apparmor_restrict_unprivileged_userns=0 there.";
  }
  if (setting("kernel.apparmor_restrict_unprivileged_userns") === "1")
    return `Let bubblewrap make namespaces: echo '${APPARMOR_PROFILE}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`;
  if (setting("kernel.unprivileged_userns_clone") === "0") return allowBy("kernel.unprivileged_userns_clone=1");
  if (setting("user.max_user_namespaces") === "0") return allowBy("user.max_user_namespaces=15000");
  return "Let the gateway's user make user namespaces. Under systemd, leave RestrictNamespaces, RestrictAddressFamilies and the Protect settings that cover parts of /proc out of its unit.";
}
