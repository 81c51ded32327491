import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, copyFile, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import Docker from "dockerode";
import { findEngine } from "../../scripts/docker.mjs";

/** Where the global set-up keeps the developer's DOCKER_HOST, which no gateway under test gets unasked. */
export const GIVEN_HOST_VARIABLE = "MUSTER_E2E_DOCKER_HOST";
export const TEST_IMAGE = "muster-test-busybox";

const START_MS = 60_000;
const run = promisify(execFile);

/** It ends with its input, so that a test run that is killed leaves no engine behind. */
const DAEMON = `"$0" $2 -H "unix://$1/docker.sock" --data-root "$1/data" --exec-root "$1/run" --pidfile "$1/pid" --config-file "$1/daemon.json" \
  --iptables=false --ip-forward=false --bridge=none >"$1/log" 2>&1 &
read -r _; kill $!; wait`;

/** Runs the rest as `nobody`, with ids to hand out that only this mount namespace knows of. */
const AS_NOBODY = `echo nobody:200000:65536 >"$0/ids"; chown -R 65534:65534 "$0"
mount --bind "$0/ids" /etc/subuid; mount --bind "$0/ids" /etc/subgid
export HOME="$0" XDG_RUNTIME_DIR="$0" PATH="$PATH:/usr/sbin"
exec setpriv --reuid=65534 --regid=65534 --clear-groups rootlesskit --copy-up=/run --propagation=rslave \\
  sh -c 'rm -f /run/docker /run/containerd; exec "$@"' - "$@"`;

export interface Engine extends AsyncDisposable {
  /** For DOCKER_HOST. */
  host: string;
  docker: Docker;
  /** A private engine's process, in whose network its published ports are. */
  pid: number | undefined;
  stop(): Promise<void>;
}

/** dockerode reads the variable when a client is made. */
function clientOf(host: string): Docker {
  const before = process.env.DOCKER_HOST;
  process.env.DOCKER_HOST = host;
  const docker = new Docker();
  if (before === undefined) delete process.env.DOCKER_HOST;
  else process.env.DOCKER_HOST = before;
  return docker;
}

async function importImage(docker: Docker, busybox: string, root: string): Promise<void> {
  await mkdir(join(root, "bin"), { recursive: true });
  await copyFile(busybox, join(root, "bin/busybox"));
  const applets = (await run(busybox, ["--list"])).stdout.split("\n").filter((name) => name && name !== "busybox");
  await Promise.all(applets.map((name) => symlink("busybox", join(root, "bin", name))));
  await run("tar", ["-C", root, "-cf", `${root}.tar`, "."]);
  await text(await docker.importImage(`${root}.tar`, { repo: TEST_IMAGE }));
}

/**
 * A real engine that has `TEST_IMAGE`: the developer's if DOCKER_HOST names one, else a private one with no network.
 * Null, with a warning, where neither can be had. With a `kind` it is never the developer's.
 */
export async function startEngine(kind?: "private" | "rootless"): Promise<Engine | null> {
  const given = kind ? undefined : (process.env[GIVEN_HOST_VARIABLE] ?? process.env.DOCKER_HOST);
  const { busybox, dockerd, missing } = findEngine(given);
  if (missing) {
    process.stderr.write(`\nSKIPPING THE SANDBOX'S TESTS: ${missing}\n\n`);
    return null;
  }
  const folder = await mkdtemp(join(tmpdir(), "muster-engine-"));
  const host = given || `unix://${folder}/docker.sock`;
  const docker = clientOf(host);
  await writeFile(join(folder, "daemon.json"), "{}");
  const command = ["sh", "-c", DAEMON, dockerd, folder];
  const asUser = kind === "rootless" ? ["sh", "-c", AS_NOBODY, folder, ...command, "--rootless"] : command;
  // Its mounts go with its namespace, so its folder can always be removed.
  const daemon = given
    ? null
    : spawn("unshare", ["--net", "--mount", "--propagation=slave", ...asUser], {
        detached: true,
        stdio: ["pipe", "ignore", "inherit"],
      });
  const exited = daemon && once(daemon, "exit");
  async function stop(): Promise<void> {
    daemon?.stdin.end();
    await exited;
    await rm(folder, { recursive: true, force: true });
  }
  try {
    const deadline = performance.now() + START_MS;
    while (!(await docker.ping().catch(() => false))) {
      if (daemon?.exitCode !== null || performance.now() > deadline) {
        throw new Error(
          `Docker does not answer at ${host}\n${await readFile(join(folder, "log"), "utf8").catch(() => "")}`,
        );
      }
      await sleep(100);
    }
    await importImage(docker, busybox, join(folder, "image"));
    // A test that drops root reaches the socket through its group.
    await chmod(folder, 0o711);
  } catch (error) {
    await stop();
    throw error;
  }
  return { host, docker, pid: daemon?.pid, stop, [Symbol.asyncDispose]: stop };
}
