// Each command gets its own mounts and its own PID namespace, which ends with it. Only the network is the session's.
import { existsSync, lchownSync, mkdirSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { contains, WORKSPACE_MOUNT } from "../files/workspace.ts";
import { findProgram } from "../host/exec.ts";
import type { PassedFile } from "../host/launcher/messages.ts";
import type { Jail, ProxySocket, View } from "./jail.ts";
import { isPrivileged, isRoot, makeNamespaces } from "./namespaces.ts";
import { isSystem, look, privateIn, realPathOf } from "./programs.ts";
import { systemCallFilter } from "./system-calls.ts";

const SCRIPT = "/.muster-command";
const FIRST_PASSED_FD = 3;

interface Mount {
  target: string;
  source: string;
  access: "read" | "write" | "none";
}

/** The private home takes the real one's place, so that `~` means to a command what it means to the file tools. */
function homeInside(): string {
  const home = realPathOf(homedir()) ?? homedir();
  return contains(home, "/tmp") || isSystem(home) ? "/home/muster" : home;
}

const at = (paths: string[], access: Mount["access"]): Mount[] =>
  paths.map((path) => ({ target: path, source: path, access }));

const outerFirst = (mounts: Mount[]): Mount[] => mounts.toSorted((a, b) => a.target.length - b.target.length);

const around = (mounts: Mount[], path: string): Mount | undefined =>
  mounts.findLast(({ target }) => target !== path && contains(target, path));

/**
 * Mounts for the folders between a mount and the writable one around it. A mount cannot be renamed, so no command can
 * move something from under its mask, or put a link where bubblewrap will make a mount point.
 */
function pinsFor({ target }: Mount, mounts: Mount[], { home, tmp, user }: View): Mount[] {
  const outer = around(mounts, target);
  if (outer?.access !== "write") return [];
  const pins: Mount[] = [];
  for (let folder = dirname(target); folder !== outer.target; folder = dirname(folder))
    pins.unshift({ target: folder, source: join(outer.source, relative(outer.target, folder)), access: "write" });
  for (const { source } of outer.source === home || outer.source === tmp ? pins : []) {
    const stats = look(source);
    if (stats?.isDirectory()) continue;
    if (stats) throw new Error(`something that is no folder is in the way of ${target}`);
    mkdirSync(source);
    if (user) lchownSync(source, user.uid, user.gid);
  }
  return pins;
}

function mountsOf(view: View): Mount[] {
  const given = [...at([...view.programs.shown, ...view.readable], "read"), ...at(view.writable, "write")];
  const home: Mount = { target: homeInside(), source: view.home, access: "write" };
  const mounts = outerFirst([
    { target: "/tmp", source: view.tmp, access: "write" },
    ...(contains(view.workspace, home.target) ? [] : [home]),
    ...given,
  ]);
  // Only what a mount of the host's own files would show needs a mask.
  const masks: Mount[] = [];
  for (const mask of outerFirst(at(view.hidden, "none"))) {
    const outer = around(outerFirst([...mounts, ...masks]), mask.target);
    const shows = outer && outer.access !== "none" && outer.source === outer.target;
    if (shows && look(mask.source)?.isSymbolicLink() === false) masks.push(mask);
  }
  const placed = outerFirst([...mounts, ...masks]);
  const covers = [...at(view.fixed, "write"), ...at(view.covered, "read")];
  // Of two at one path, the later holds.
  const byTarget = new Map(
    [...placed.flatMap((mount) => pinsFor(mount, placed, view)), ...mounts, ...covers, ...masks].map((mount) => [
      mount.target,
      mount,
    ]),
  );
  // A pin or a fixed folder must not open what a cover around it has closed.
  const closed = [...view.covered, ...masks.map(({ target }) => target)];
  const isOpened = (mount: Mount): boolean =>
    mount.access !== "none" &&
    !given.includes(mount) &&
    closed.some((path) => path !== mount.target && contains(path, mount.target) && contains(view.workspace, path));
  return outerFirst([...byTarget.values()].filter((mount) => !isOpened(mount)));
}

const maskFor = (path: string): string[] =>
  look(path)?.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];

/** A mask falls off a file that is replaced. */
function stampOf(path: string): string {
  const stats = look(path);
  return `${path} ${stats?.ino} ${stats?.ctimeMs}`;
}

let rootsOwn: string[] | undefined;

/** What /proc tells root alone, and lets it change, with no capability. */
function sealProc(): string[] {
  rootsOwn ??= privateIn(
    readdirSync("/proc").flatMap((name) => (/^\d/.test(name) ? [] : `/proc/${name}`)),
    0,
  );
  return [...rootsOwn.flatMap((path) => ["--ro-bind", "/dev/null", path]), "--remount-ro", "/proc"];
}

export async function bubblewrapJail(proxySocket: ProxySocket): Promise<Jail> {
  const [bwrap, bash] = [findProgram("bwrap"), findProgram("bash")];
  const filter = systemCallFilter(isRoot());
  // Root has many to mask, and a mount is slow to make. Those that are made once come along with /etc.
  const early = isRoot() ? privateIn(["/etc"], Infinity) : [];
  const masked = new Set(early.map(stampOf));
  const namespaces = await makeNamespaces(proxySocket, early.flatMap(maskFor));
  return {
    [Symbol.dispose]: () => namespaces[Symbol.dispose](),
    env: (_, env) => ({ HOME: homeInside(), ...env }),
    program(view, script) {
      const files: PassedFile[] = [];
      const pass = (file: PassedFile): string => String(FIRST_PASSED_FD + files.push(file) - 1);
      const mounts = mountsOf({ ...view, hidden: view.hidden.filter((path) => !masked.has(stampOf(path))) });
      const mount = ({ source, target, access }: Mount): string[] => {
        if (access === "none") return maskFor(target);
        // By descriptor, since a command that is running could swap a name for a link to any folder of the host.
        return [access === "write" ? "--bind-fd" : "--ro-bind-fd", pass({ path: source }), target];
      };
      const alias: View["programs"]["links"] = existsSync(WORKSPACE_MOUNT) ? [] : [[WORKSPACE_MOUNT, view.workspace]];
      const { user } = view;
      const args = [
        ["--die-with-parent", "--new-session", "--unshare-pid", "--unshare-ipc", "--unshare-uts"],
        ["--unshare-cgroup-try", ...(isPrivileged() ? [] : ["--unshare-user"]), "--cap-drop", "ALL"],
        ...(isPrivileged() ? ["CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP"].flatMap((name) => ["--cap-add", name]) : []),
        ["--seccomp", pass({ data: filter }), "--info-fd", pass("stderr")],
        ["--proc", "/proc", ...(isRoot() ? sealProc() : [])],
        ["--dev", "/dev", "--bind", view.tmp, "/dev/shm", "--remount-ro", "/dev"],
        ...mounts.flatMap(mount),
        ...[...view.programs.links, ...alias].flatMap(([name, real]) =>
          around(mounts, name) ? [] : ["--symlink", real, name],
        ),
        ["--perms", "0444", "--file", pass({ data: Buffer.from(script) }), SCRIPT],
        // These are in memory, which no limit would count.
        ...mounts.flatMap(({ access, target }) =>
          access === "none" && look(target)?.isDirectory() ? ["--remount-ro", target] : [],
        ),
        ["--remount-ro", "/", "--chdir", "/"],
      ].flat();
      const become = user ? [`--reuid=${user.uid}`, `--regid=${user.gid}`] : [];
      const drop = ["--clear-groups", "--inh-caps=-all", "--bounding-set=-all"];
      // With no user namespace, bubblewrap neither changes the user nor empties the bounding set.
      const setpriv = isPrivileged() ? [findProgram("setpriv"), ...become, ...drop] : [];
      return { argv: [...namespaces.enter, bwrap, ...args, ...setpriv, bash, "--noprofile", "--norc", SCRIPT], files };
    },
  };
}
