import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readlinkSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { refuse, requireKnown } from "../options.ts";
import { download, type Peer, PEERS } from "./install.ts";

const OUTER_VARIABLE = "MUSTER_BENCH_OUTER_NETWORK";
/** Anyone but root needs a user namespace to own the network one, and keeps their own id, since Postgres refuses root. */
const UNSHARE = [
  ...(process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"]),
  "--net",
  "sh",
  "-c",
  'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"',
  "sh",
];

const ownNetwork = (): string => readlinkSync("/proc/self/ns/net");

export function choosePeers(names: string[] = []): Peer[] {
  requireKnown("peer", names, PEERS);
  return PEERS.filter((peer) => names.length === 0 || names.includes(peer));
}

/** Downloads the peers, and then runs the whole comparison in a network namespace that has only loopback. */
export async function launchComparison(names: string[]): Promise<void> {
  const peers = choosePeers(names);
  const trial = spawnSync("unshare", [...UNSHARE, "true"], { encoding: "utf8" });
  if (trial.status !== 0) {
    refuse(
      "The peers run only in a network namespace, and none could be made " +
        `(${trial.error?.message ?? trial.stderr.trim()}). It takes Linux, unshare and ip, and root or user namespaces.`,
    );
  }
  peers.forEach(download);
  const program = [process.execPath, join(import.meta.dirname, "compare.ts"), ...process.argv.slice(2)];
  const child = spawn("unshare", [...UNSHARE, ...program], {
    stdio: "inherit",
    env: { ...process.env, [OUTER_VARIABLE]: ownNetwork() },
  });
  const [code] = (await once(child, "exit")) as [number | null];
  if (code !== 0) process.exit(code ?? 1);
}

export function requireIsolation(): void {
  const outer = process.env[OUTER_VARIABLE];
  if (!outer || outer === ownNetwork() || Object.keys(networkInterfaces()).join() !== "lo") {
    refuse("The peers run only in a network namespace with loopback alone. Use: npm run bench -- --peers");
  }
}
