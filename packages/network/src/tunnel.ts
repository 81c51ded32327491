// A connection through the proxy. One that was checked goes to the checked address, and not to its name, since the
// proxy would look the name up again and could get a private address.
import type { LookupAddress } from "node:dns";
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { isIP, isIPv6, type LookupFunction, type Socket } from "node:net";
import { unescape } from "node:querystring";
import { addressOf, type Destination, proxyFor, proxySettings } from "./settings.ts";

const ANSWER_MS = 10_000;

/** To a caller this is a connection that failed, and so worth another try. */
function failure(proxy: URL, what: string, code = "ECONNREFUSED"): NodeJS.ErrnoException {
  return Object.assign(new Error(`The proxy at ${proxy.host} ${what}`), { code });
}

async function open(proxy: URL, host: string, port: number, signal?: AbortSignal): Promise<Socket> {
  const authority = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const login = proxy.username && Buffer.from(unescape(`${proxy.username}:${proxy.password}`)).toString("base64");
  const { secure, ...address } = addressOf(proxy);
  const request = (secure ? https : http).request({
    ...address,
    method: "CONNECT",
    path: authority,
    headers: { host: authority, ...(login && { "proxy-authorization": `Basic ${login}` }) },
    // Node would otherwise check the proxy's certificate against the Host header.
    servername: isIP(address.host) ? "" : address.host,
    agent: false,
  });
  const late = AbortSignal.timeout(ANSWER_MS);
  const answered = once(request.on("error", () => {}).end(), "connect", {
    signal: signal ? AbortSignal.any([signal, late]) : late,
  }).catch((error: NodeJS.ErrnoException) => {
    request.destroy();
    signal?.throwIfAborted();
    if (late.aborted) throw failure(proxy, `did not connect to ${authority} in ${ANSWER_MS / 1000} s`, "ETIMEDOUT");
    throw failure(proxy, `cannot be reached (${error.message || error.code})`, error.code);
  });
  const [{ statusCode = 0 }, socket, early] = (await answered) as [IncomingMessage, Socket, Buffer];
  if (statusCode < 200 || statusCode > 299) {
    socket.destroy();
    throw failure(proxy, `answered ${statusCode} when asked for ${authority}`);
  }
  if (early.length > 0) socket.unshift(early);
  return socket.setNoDelay(true);
}

function addressesOf(host: string, lookup: LookupFunction): Promise<string[]> {
  return new Promise((resolve, reject) =>
    lookup(host, { all: true }, (error, found) => {
      if (error) return reject(error);
      // Many proxies have no route for IPv6.
      resolve((found as LookupAddress[]).toSorted((a, b) => a.family - b.family).map(({ address }) => address));
    }),
  );
}

/**
 * The tunnel, or null if the caller is to connect directly. With a `lookup`, it leads only to an address that this
 * gives, unless the proxy is trusted with names.
 */
export async function tunnelTo(to: Destination, lookup?: LookupFunction, signal?: AbortSignal): Promise<Socket | null> {
  const proxy = proxyFor(to);
  if (!proxy) return null;
  if (!lookup) return open(proxy, to.host, to.port, signal);
  const byName = proxySettings()?.resolves;
  const addresses = await addressesOf(to.host, lookup).catch((error: unknown) => {
    if (byName) return [];
    throw error;
  });
  if (addresses.some((host) => !proxyFor({ ...to, host }))) return null;
  let last: unknown = failure(proxy, `was given no address for ${to.host}`, "ENOTFOUND");
  for (const host of byName ? [to.host] : addresses) {
    try {
      return await open(proxy, host, to.port, signal);
    } catch (error) {
      signal?.throwIfAborted();
      last = error;
    }
  }
  throw last;
}
