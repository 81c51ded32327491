// A session's network namespace. The gateway holds it by descriptors, so an idle session costs no process.
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import type { Server, Socket } from "node:net";
import { text } from "node:stream/consumers";
import { findProgram } from "../host/exec.ts";
import { PROXY_PORT, relay } from "../relay.ts";
import type { ProxySocket } from "./jail.ts";

const CAP_SYS_ADMIN = 1n << 21n;
const START_MS = 30_000;
const RELAY_IDLE_MS = 30_000;
const NODE_ENVIRONMENT = { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH };

/** A socket stays in the namespace where it was made, whoever then holds it. */
const HAND_OVER = `process.on("disconnect", process.exit);
const server = require("net").createServer().listen(${PROXY_PORT}, "127.0.0.1", () => process.send(process.pid, server));`;

const RELAY = `const server = (${relay.toString()})(process.argv[1]);
process.on("message", (_, client) => client && server.emit("connection", Object.assign(client, { allowHalfOpen: true })));`;

export const isRoot = (): boolean => process.getuid?.() === 0;

let privileged: boolean | undefined;

/** Whether the gateway can make namespaces without a user namespace. Root in a container cannot. */
export function isPrivileged(): boolean {
  if (process.platform !== "linux" || !isRoot()) return false;
  privileged ??= Boolean(
    BigInt(`0x${/CapEff:\s*(\w+)/.exec(readFileSync("/proc/self/status", "utf8"))?.[1]}`) & CAP_SYS_ADMIN,
  );
  return privileged;
}

export interface Namespaces extends Disposable {
  /** Runs the program that follows it in them. */
  enter: string[];
}

/** The relay has to run in the namespace. It starts with the first connection, and ends some time after the last. */
function relayOnDemand(server: Server, enter: string[], proxySocket: ProxySocket): Disposable {
  const [nsenter = "", ...args] = enter;
  let child: ChildProcess | undefined;
  const dismiss = (): void => (child?.connected ? child.disconnect() : undefined);
  const idle = setTimeout(dismiss, RELAY_IDLE_MS).unref();
  Object.assign(server, { pauseOnConnect: true }).on("connection", (client: Socket) => {
    const path = proxySocket();
    if (!path) return void client.destroy();
    if (!child?.connected) {
      child = spawn(nsenter, [...args, process.execPath, "-e", RELAY, path], {
        cwd: "/",
        env: NODE_ENVIRONMENT,
        stdio: ["ignore", "ignore", "inherit", "ipc"],
      }).on("error", () => {});
    }
    idle.refresh();
    if (child.connected) child.send("", client.setNoDelay(), (error) => error && client.destroy());
    else client.destroy();
  });
  return { [Symbol.dispose]: () => (clearTimeout(idle), dismiss()) };
}

/** For root they include a mount namespace, made with bubblewrap's arguments in `mounts`. */
export async function makeNamespaces(proxySocket: ProxySocket, mounts: string[]): Promise<Namespaces> {
  const nsenter = findProgram("nsenter");
  const kinds = { net: true, user: !isPrivileged(), mnt: isRoot() };
  // Root owns the host's /dev/null, and could change its mode with no capability.
  const sealDevices = ["--cap-add", "ALL", "/bin/sh", "-c", '"$0" -n -o remount,bind,ro /dev && exec "$@"'];
  const args = [
    ["--dev-bind", "/", "/", "--unshare-net", ...(kinds.user ? ["--unshare-user"] : [])],
    ...(isRoot() ? [...mounts, ...sealDevices, findProgram("mount")] : []),
    [process.execPath, "-e", HAND_OVER],
  ].flat();
  const maker = spawn(findProgram("bwrap"), args, {
    cwd: "/",
    env: NODE_ENVIRONMENT,
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    timeout: START_MS,
  });
  using stack = new DisposableStack();
  try {
    const [pid, server] = await new Promise<[unknown, Server]>((resolve, reject) => {
      maker.once("message", (message, handle) => resolve([message, handle as Server])).on("error", reject);
      if (maker.stderr) text(maker.stderr).then((said) => reject(new Error(said.trim() || "bwrap ended")), reject);
    });
    stack.defer(() => void server.close());
    server.on("error", () => {}).unref();
    const enter = [nsenter, "--preserve-credentials"];
    for (const [kind, wanted] of Object.entries(kinds)) {
      if (!wanted) continue;
      const fd = stack.adopt(openSync(`/proc/${Number(pid)}/ns/${kind}`, "r"), closeSync);
      enter.push(`--${kind === "mnt" ? "mount" : kind}=/proc/${process.pid}/fd/${fd}`);
    }
    stack.use(relayOnDemand(server, enter, proxySocket));
    const held = stack.move();
    return { enter, [Symbol.dispose]: () => held.dispose() };
  } finally {
    if (maker.connected) maker.disconnect();
  }
}
