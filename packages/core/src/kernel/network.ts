// The rules for every connection whose address a model or a caller chose: which hosts a list names, which addresses are
// private, and how to connect to no other address than the one that was checked.
import { lookup } from "node:dns/promises";
import { addAbortListener, once } from "node:events";
import { connect, isIP, isIPv6, type LookupFunction, type Socket } from "node:net";
import { proxyFor, proxySettings, tunnelTo } from "@muster/network";
import { MusterError } from "@muster/protocol";
import ipaddr from "ipaddr.js";

export interface Target {
  /** A name, or an address without brackets. */
  host: string;
  port: number;
}

/** A target with the addresses that it resolved to, all of which were allowed. With none, it is left to a trusted proxy. */
export interface CheckedTarget extends Target {
  addresses: string[];
  /** For `net.connect`, `http.request` or undici's `connect`. It answers with `addresses` and asks nobody. */
  lookup: LookupFunction;
}

/** The `rule` of the error for a host that resolves to an address which is not allowed. */
export const PRIVATE_ADDRESS_RULE = "network.private";

const GLOBAL_UNICAST = ipaddr.parseCIDR("2000::/3");
/** In a public range, but on Azure it is the machine's own host. */
const AZURE_HOST = "168.63.129.16";

/** An IPv6 address that wraps an IPv4 one is never public, whatever it wraps. */
export function isPublicAddress(address: string): boolean {
  const parsed = ipaddr.parse(address);
  if (parsed.range() !== "unicast") return false;
  return parsed.kind() === "ipv4" ? parsed.toString() !== AZURE_HOST : parsed.match(GLOBAL_UNICAST);
}

/** `localhost` or a loopback address. It takes no other name's word for it. */
export function isLoopbackHost(host: string): boolean {
  return host === "localhost" || (isIP(host) !== 0 && ipaddr.parse(host).range() === "loopback");
}

/** One spelling of a host: lower case, punycode, no last dot, and an address in its usual form. Null if it is none. */
export function canonicalHost(host: string): string | null {
  if (/[\s/\\?#@%]/.test(host) || (host.includes(":") && !isIPv6(host.replace(/^\[(.*)\]$/, "$1")))) return null;
  const name = URL.parse(`http://${isIPv6(host) ? `[${host}]` : host}`)?.hostname.replace(/^\[|\]$|\.$/g, "");
  return name && name.length <= 253 && (isIPv6(name) || /^[\w-]+(?:\.[\w-]+)*$/.test(name)) ? name : null;
}

export function targetOf(url: URL): Target {
  const port = Number(url.port || (/^(?:https|wss):$/.test(url.protocol) ? 443 : 80));
  return { host: canonicalHost(url.hostname) ?? url.hostname, port };
}

/** `host:port`, which is also the pattern for this target alone. */
export function formatTarget({ host, port }: Target): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** `name` is one host, `below` is all under a domain, `any` is every host, and `range` is a block of addresses. */
export interface HostPattern {
  kind: "name" | "below" | "any" | "range";
  host: string;
  /** Null for every port. */
  port: number | null;
}

/** Reads `example.com`, `*.example.com`, `*`, an address or a range such as `10.0.0.0/8`, each with or without `:port`. */
export function parseHostPattern(pattern: string): HostPattern | null {
  const [, written = pattern, digits] = (isIPv6(pattern) ? null : /^(.+):(\d+)$/.exec(pattern)) ?? [];
  const port = digits === undefined ? null : Number(digits);
  if (port !== null && (port < 1 || port > 65_535)) return null;
  if (written === "*") return { kind: "any", host: "", port };
  if (written.includes("/")) {
    const isRange = isIP(written.split("/")[0] ?? "") !== 0 && ipaddr.isValidCIDR(written);
    return isRange ? { kind: "range", host: written, port } : null;
  }
  const below = written.startsWith("*.");
  const host = canonicalHost(below ? written.slice(2) : written);
  return host === null || (below && isIP(host)) ? null : { kind: below ? "below" : "name", host, port };
}

function fits({ kind, host, port }: HostPattern, target: Target): boolean {
  if (port !== null && port !== target.port) return false;
  if (kind === "any") return true;
  if (kind === "below") return target.host.endsWith(`.${host}`);
  if (kind === "name") return target.host === host;
  const [range, bits] = ipaddr.parseCIDR(host);
  const address = isIP(target.host) ? ipaddr.parse(target.host) : null;
  return address?.kind() === range.kind() && address.match(range, bits);
}

/** Whether one of the patterns names the target. `kinds` leaves the other kinds of pattern out. */
export function listsHost(patterns: readonly string[], target: Target, kinds?: HostPattern["kind"][]): boolean {
  const host = canonicalHost(target.host);
  if (host === null) return false;
  return patterns.some((text) => {
    const pattern = parseHostPattern(text);
    return pattern !== null && (kinds?.includes(pattern.kind) ?? true) && fits(pattern, { host, port: target.port });
  });
}

/** A private address must itself be listed, alone or in a range. `localhost` stands for the loopback addresses. */
export function allowsAddress(patterns: readonly string[], target: Target, address: string): boolean {
  if (isPublicAddress(address) || listsHost(patterns, { host: address, port: target.port }, ["name", "range"]))
    return true;
  return canonicalHost(target.host) === "localhost" && isLoopbackHost(address) && listsHost(patterns, target, ["name"]);
}

/**
 * Resolves a name once, and throws `forbidden` unless every address is allowed. A name that does not resolve throws the
 * system's error. Connect through the result, so that the name cannot change its answer in between.
 */
export async function resolveChecked(
  target: Target,
  allows: (address: string) => boolean = isPublicAddress,
): Promise<CheckedTarget> {
  let unknown: Error | undefined;
  const found = await lookup(target.host, { all: true }).catch((error: Error) => {
    // Inside some networks, only the proxy can look an outside name up.
    if (!proxySettings()?.resolves || ![true, false].some((secure) => proxyFor({ ...target, secure }))) throw error;
    unknown = error;
    return [];
  });
  const addresses = found.map(({ address }) => address);
  const refused = addresses.find((address) => !allows(address));
  if (refused !== undefined) {
    const what = refused === target.host ? "is a private address" : `resolves to the private address ${refused}`;
    throw new MusterError("forbidden", `${target.host} ${what}.`, { rule: PRIVATE_ADDRESS_RULE });
  }
  return {
    ...target,
    addresses,
    lookup(_host, { all }, done) {
      if (unknown) process.nextTick(done, unknown);
      else if (all) process.nextTick(done, null, found);
      else process.nextTick(done, null, found[0]?.address, found[0]?.family);
    },
  };
}

/** Resolves once connected. An abort closes the socket, then or later. The caller must listen for its errors. */
export async function connectChecked(
  { host, port, lookup }: CheckedTarget,
  signal: AbortSignal,
  secure = port !== 80,
): Promise<Socket> {
  const tunnel = await tunnelTo({ host, port, secure }, lookup, signal);
  if (tunnel) {
    addAbortListener(signal, () => tunnel.destroy());
    return tunnel;
  }
  const socket = connect({ host, port, lookup, signal, noDelay: true, autoSelectFamily: true, allowHalfOpen: true });
  await once(socket, "connect");
  return socket;
}
