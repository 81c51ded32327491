import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { MusterError } from "@muster/protocol";
import type { BrowserConfig } from "../../kernel/config.ts";
import { connectChecked, isPublicAddress, listsHost, resolveChecked, type Target } from "../../kernel/network.ts";

export interface Failure {
  /** `host:port`. */
  target: string;
  /** The system's error code, or null if the guard refused. */
  code: string | null;
}

export interface GuardProxy extends Disposable {
  url: string;
  /** The latest connections that were not made, since the last call. */
  takeFailures(): Failure[];
}

const NO_AUTHENTICATION = Buffer.from([5, 0]);
/** SOCKS5, connect, by name: Chromium sends even an address as text. */
const CONNECT_BY_NAME = Buffer.from([5, 1, 0, 3]);
const CONNECTED = Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
const FAILURES_KEPT = 20;

/** Whether a page may connect to `target`, whose host resolved to `addresses`. */
export function mayConnect(config: BrowserConfig, target: Target, addresses: string[]): boolean {
  return (
    config.allowPrivateNetwork || listsHost(config.allowedHosts, target, ["name"]) || addresses.every(isPublicAddress)
  );
}

/**
 * A SOCKS5 proxy on loopback that carries every connection of a browser context. It resolves a name once and connects
 * to the very addresses that it checked, so a name cannot change its answer in between.
 */
export async function startGuardProxy(config: () => BrowserConfig): Promise<GuardProxy> {
  const clients = new Set<Socket>();
  let failures: Failure[] = [];

  function fail(client: Socket, { host, port }: Target, code: string | null): void {
    failures = [...failures.slice(1 - FAILURES_KEPT), { target: `${host}:${port}`, code }];
    client.destroy();
  }

  async function relay(client: Socket, target: Target): Promise<void> {
    let checked = config();
    const resolved = await resolveChecked(target, (address) => mayConnect(checked, target, [address]));
    const { addresses } = resolved;
    if (client.destroyed) return;
    const closed = new AbortController();
    client.once("close", () => closed.abort());
    const upstream = await connectChecked(resolved, closed.signal);
    upstream.on("error", () => client.destroy());
    client.write(CONNECTED);
    // A connection that is kept alive must not outlast the setting that allowed it.
    client.on("data", () => {
      if (checked === config() || mayConnect((checked = config()), target, addresses)) return;
      upstream.destroy();
      fail(client, target, null);
    });
    client.pipe(upstream).pipe(client);
  }

  const server = createServer({ noDelay: true }, (client) => {
    clients.add(client);
    client.on("error", () => {}).once("close", () => clients.delete(client));
    readTarget(client).then(
      (target) =>
        relay(client, target).catch((error: NodeJS.ErrnoException) => {
          if (client.destroyed) return;
          fail(client, target, error instanceof MusterError ? null : (error.code ?? "failed"));
        }),
      () => client.destroy(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `socks5://127.0.0.1:${(server.address() as AddressInfo).port}`,
    takeFailures: () => failures.splice(0),
    [Symbol.dispose](): void {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}

/** Chromium writes each of its two messages whole, and waits for the answer. */
async function readTarget(client: Socket): Promise<Target> {
  await once(client, "data");
  client.write(NO_AUTHENTICATION);
  const [request] = (await once(client, "data")) as [Buffer];
  if (!request.subarray(0, 4).equals(CONNECT_BY_NAME)) throw new Error("Not a request to connect");
  const end = 5 + request.readUInt8(4);
  return { host: request.toString("latin1", 5, end), port: request.readUInt16BE(end) };
}
