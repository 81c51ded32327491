// Stand-ins for the base images of the Dockerfile and Compose, made of this Debian machine's own files.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import type Docker from "dockerode";
import { postgresBinaries } from "../../apps/gateway/src/host/postgres-binaries.ts";
import { NOBODY } from "./start-process.ts";

const PATH = "/usr/local/bin:/usr/bin:/bin";

/** It installs only what it is asked for, from the archives beside it, and fails on any other name. */
const APT_GET = `#!/bin/sh -e
[ "$1" = update ] || for word; do case $word in install | -*) ;; *) tar -xf "/packages/$word.tar" -C / ;; esac; done
`;

/** What the official image's entry point does for the variables that Compose sets. */
const POSTGRES_ENTRY = `#!/bin/sh -e
chown postgres /var/lib/postgresql /run/postgresql
as="setpriv --reuid=postgres --regid=postgres --clear-groups"
if [ ! -d "$PGDATA" ]; then
  $as initdb --no-sync --encoding=UTF8 --username="$POSTGRES_USER" --auth="$POSTGRES_HOST_AUTH_METHOD"
  echo "CREATE DATABASE $POSTGRES_USER" | $as postgres --single postgres
fi
exec $as postgres -k /run/postgresql
`;

async function shell(script: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)("sh", ["-c", script, "sh", ...args], { maxBuffer: Infinity })).stdout;
}

const linesOf = (output: string): string[] => output.match(/^\/.+/gm) ?? [];
const filesOf = async (...packages: string[]): Promise<string[]> =>
  linesOf(await shell(`dpkg -L "$@" | grep -vE '^/usr/share/(doc|man|locale|info)'`, ...packages));
const filesIn = async (...folders: string[]): Promise<string[]> => linesOf(await shell('find "$@"', ...folders));

/** An archive of these files and of the libraries that they load. */
async function archive(file: string, paths: string[]): Promise<void> {
  const programs = paths.filter((path) => /\/(bin|sbin|git-core)\/|\.so$/.test(path));
  const libraries = (await shell('ldd "$@" 2>/dev/null || true', ...programs)).match(/\/\S+(?= \(0x)/g) ?? [];
  const all = [...paths, ...libraries].filter((path) => existsSync(path));
  // A link comes with what it leads to.
  const real = all.flatMap((path) => [join(realpathSync(dirname(path)), basename(path)), realpathSync(path)]);
  writeFileSync(`${file}.list`, [...new Set(real)].join("\n"));
  await shell('tar -cf "$1" --no-recursion -T "$1.list" && rm "$1.list"', file);
}

interface Image {
  paths: string[];
  /** Its own files, which are all executable. */
  written: Record<string, string>;
  /** Instructions of a Dockerfile. */
  changes: string[];
}

/** Debian's essential programs, then `paths`, then all that is in `root`. */
async function importImage(docker: Docker, name: string, root: string, { paths, written, changes }: Image) {
  const users = "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\npostgres:x:999:999::/:/bin/sh\n";
  const accounts = { "etc/passwd": users, "etc/group": "root:x:0:\nnode:x:1000:\npostgres:x:999:\n" };
  for (const [path, content] of Object.entries({ ...accounts, ...written })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content, { mode: 0o755 });
  }
  await shell(
    'cd "$1" && mkdir -p home/node var && ln -s ../run var/run && chown 1000:1000 home/node && mkdir -m 1777 tmp',
    root,
  );
  const essential = await filesOf("bash", "coreutils", "dash", "grep", "gzip", "sed", "tar", "util-linux");
  await archive(`${root}.tar`, ["/bin", "/sbin", "/lib", "/lib64", ...essential, ...paths]);
  await shell('tar -xf "$1.tar" -C "$1" --skip-old-files && tar -cf "$1.tar" -C "$1" .', root);
  const [repo, tag] = name.split(":");
  const options = { repo, tag, changes: changes.join("\n") };
  const answer = await text(await docker.importImage(`${root}.tar`, options));
  if (answer.includes('"error"')) throw new Error(answer);
}

/** `node:24-bookworm-slim`. It has no network, so its npm is given a cache with what `packed` depends on. */
export async function importNode(docker: Docker, folder: string, packed: string): Promise<void> {
  const root = join(folder, "node");
  mkdirSync(join(root, "packages"), { recursive: true });
  for (const name of ["bubblewrap", "ca-certificates", "git"])
    await archive(join(root, `packages/${name}.tar`), await filesOf(name));
  const install = 'npm install --global --ignore-scripts --no-audit --prefix "$1" --cache "$2" "$3"';
  await shell(install, join(folder, "primed"), join(root, "npm-cache"), packed);
  const registry = (await shell("npm config get registry")).trim();
  const npm = realpathSync(join(dirname(process.execPath), "npm"));
  await shell('mkdir -p "$1/usr/local/bin" && ln -s "$2" "$3" "$1/usr/local/bin"', root, process.execPath, npm);
  await shell('mv "$1/npm-cli.js" "$1/npm"', join(root, "usr/local/bin"));
  const npmrc = `prefix=/usr/local\ncache=/npm-cache\noffline=true\nregistry=${registry}\n`;
  await importImage(docker, "node:24-bookworm-slim", root, {
    paths: [process.execPath, ...(await filesIn(join(npm, "../..")))],
    written: { "usr/local/bin/apt-get": APT_GET, "root/.npmrc": npmrc },
    changes: [`ENV PATH=${PATH}`],
  });
}

/** `postgres:18`, with whichever Postgres the tests use. */
export async function importPostgres(docker: Docker, folder: string): Promise<void> {
  const bin = dirname(realpathSync(join(postgresBinaries(null, NOBODY), "postgres")));
  const [share = "", modules = ""] = linesOf(await shell('"$1/pg_config" --sharedir --pkglibdir', bin));
  const programs = ["postgres", "initdb", "pg_isready", "pg_dump", "pg_restore"].map((name) => join(bin, name));
  const loaded = ["plpgsql.so", "dict_snowball.so"].map((name) => join(modules, name));
  await importImage(docker, "postgres:18", join(folder, "postgres"), {
    paths: [...programs, ...loaded, ...(await filesIn(share, "/usr/share/zoneinfo"))],
    written: { "usr/local/bin/entry": POSTGRES_ENTRY },
    changes: [`ENV PATH=${bin}:${PATH} PGDATA=/var/lib/postgresql/data`, 'CMD ["entry"]'],
  });
}
