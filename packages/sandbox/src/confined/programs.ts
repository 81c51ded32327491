// What of the machine a confined command is shown: its programs, and nothing that lies beside them.
import { accessSync, constants, existsSync, lstatSync, readdirSync, realpathSync, type Stats } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { contains } from "../files/workspace.ts";

const SYSTEM = (
  process.platform === "darwin"
    ? "/usr /bin /sbin /System/Library /System/Cryptexes /Library/Developer /Library/Frameworks /Library/Java /Applications/Xcode.app /private/etc /private/var/select /private/var/db/timezone"
    : "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /nix/store /var/cache/fontconfig"
).split(" ");
/** A folder that holds one of these is an installation: conda, a venv, Node, a JDK, Go, pyenv and its kin, Homebrew, Volta. */
const INSTALLED = "conda-meta pyvenv.cfg include/node lib/node_modules lib/modules pkg/tool shims Cellar tools/image";
/** What the programs of a folder need from elsewhere in the home. */
const NEEDS: Record<string, string[]> = {
  ".cargo/bin": [".rustup"],
  ".local/bin": [".local/lib", ".local/share/uv/python"],
};
/** Where an installation keeps the tokens for its registry. */
const CREDENTIALS = ["etc/npmrc", ".condarc", "pip.conf"];
const FRESH_MS = 30_000;

export interface Programs {
  /** Real paths, none inside another. */
  shown: string[];
  /** Other names for them, each with where it leads. */
  links: [name: string, real: string][];
  /** What lies inside them and is not for everyone. */
  secret: string[];
}

export function look(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

function entriesOf(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

export function isSystem(path: string): boolean {
  return SYSTEM.some((folder) => contains(folder, path));
}

function mayUse(path: string): boolean {
  return [constants.R_OK, constants.W_OK, constants.X_OK].some((mode) => {
    try {
      accessSync(path, mode);
      return true;
    } catch {
      return false;
    }
  });
}

/** What not everyone may read. A command has the gateway's user, who may be root, so permissions would not keep it out. */
export function privateIn(paths: string[], depth: number): string[] {
  return paths.flatMap((path) => {
    const stats = look(path);
    if (!stats || stats.isSymbolicLink()) return [];
    if (stats.isSocket() || !(stats.mode & 0o004)) return mayUse(path) ? [path] : [];
    return stats.isDirectory() && depth > 0 ? privateIn(entriesOf(path), depth - 1) : [];
  });
}

/** The whole installation that a folder of programs belongs to, or else just `otherwise`. */
function installationOf(folder: string, home: string, otherwise: string): string {
  const prefix = dirname(folder);
  const general = contains(prefix, home) || prefix === join(home, ".local");
  return !general && INSTALLED.split(" ").some((mark) => existsSync(join(prefix, mark))) ? prefix : otherwise;
}

function find(searchPath: string, untrusted: string[]): Programs {
  const home = realPathOf(homedir()) ?? homedir();
  const shown = new Set(SYSTEM.flatMap((path) => realPathOf(path) ?? []));
  const names = new Set(SYSTEM);
  for (const name of searchPath.split(delimiter)) {
    const folder = isAbsolute(name) && realPathOf(name);
    // npm puts these on the PATH of whatever it starts.
    if (!folder || contains(folder, home) || name.endsWith("node_modules/.bin")) continue;
    // A link that a command made must not choose what the next one is shown.
    if (untrusted.some((each) => contains(each, name) || contains(each, folder))) continue;
    names.add(name);
    if (isSystem(folder) && !folder.startsWith("/usr/local/")) continue;
    shown.add(installationOf(folder, home, folder));
    for (const need of NEEDS[join(basename(dirname(folder)), basename(folder))] ?? []) {
      const real = realPathOf(join(folder, "../..", need));
      if (real) shown.add(real);
    }
    for (const link of entriesOf(folder).filter((path) => look(path)?.isSymbolicLink())) {
      const program = realPathOf(link);
      const stats = program && look(program);
      if (!stats || !stats.isFile() || !(stats.mode & 0o111)) continue;
      if (!untrusted.some((each) => contains(each, program)))
        shown.add(installationOf(dirname(program), home, program));
    }
  }
  const outermost = [...shown].filter((path) => ![...shown].some((other) => other !== path && contains(other, path)));
  const installations = outermost.filter((path) => !isSystem(path));
  return {
    shown: outermost,
    links: [...names].flatMap((name): Programs["links"] => {
      const real = realPathOf(name);
      const isNeeded = real && real !== name && !outermost.some((folder) => contains(folder, name));
      return isNeeded ? [[name, real]] : [];
    }),
    secret: [
      ...privateIn([realPathOf("/etc") ?? "/etc", "/usr/local/etc"], Infinity),
      ...privateIn(["/usr/local"], 2).filter((path) => !contains("/usr/local/etc", path)),
      ...["/usr/local", ...installations].flatMap((path) => CREDENTIALS.map((name) => join(path, name))),
    ],
  };
}

const found = new Map<string, { programs: Programs; stamp: number | undefined }>();

/** `searchPath` is the operator's. `untrusted` are the folders that commands can write. */
export function programsOn(searchPath: string, untrusted: string[]): Programs {
  const onPath = untrusted.filter((folder) => searchPath.includes(folder));
  const key = JSON.stringify([searchPath, onPath]);
  const stamp = look("/etc")?.mtimeMs;
  let known = found.get(key);
  if (!known) setTimeout(() => found.delete(key), FRESH_MS).unref();
  if (!known || known.stamp !== stamp) found.set(key, (known = { programs: find(searchPath, onPath), stamp }));
  return known.programs;
}
