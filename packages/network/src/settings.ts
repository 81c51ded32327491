// Which connections go through a proxy, by the variables that curl and most other programs read.
import { BlockList, isIP } from "node:net";

export type Env = Record<string, string | undefined>;

export interface Destination {
  /** A name, or an address without brackets. */
  host: string;
  port: number;
  /** Whether it will carry TLS. */
  secure: boolean;
}

export interface ProxySettings {
  http: URL | null;
  https: URL | null;
  /** The entries of NO_PROXY. */
  direct: string[];
  /** The proxy is trusted to look names up, and to keep them from private addresses. */
  resolves: boolean;
}

/** As in Chromium, this entry takes loopback out of what is reached directly. */
const NOT_LOOPBACK = "<-loopback>";
const LOOPBACK = ["localhost", "127.0.0.0/8", "::1"];

let current: ProxySettings | null = null;

function readProxy(env: Env, name: string): URL | null {
  const text = env[name.toLowerCase()]?.trim() || env[name]?.trim();
  if (!text) return null;
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (url && /^https?:$/.test(url.protocol)) return url;
  // The value is not echoed: it may hold a password.
  throw new Error(`${name} must look like http://proxy.example.com:3128. SOCKS is not supported.`);
}

/** Null where no proxy is set. */
export function readProxySettings(env: Env): ProxySettings | null {
  const [http, https] = [readProxy(env, "HTTP_PROXY"), readProxy(env, "HTTPS_PROXY")];
  if (!http && !https) return null;
  const listed: string[] = (env.no_proxy || env.NO_PROXY || "").toLowerCase().match(/[^\s,]+/g) ?? [];
  const direct = listed.includes(NOT_LOOPBACK) ? listed : [...listed, ...LOOPBACK];
  return { http, https, direct, resolves: env.MUSTER_PROXY_RESOLVES?.trim() === "1" };
}

export function proxySettings(): ProxySettings | null {
  return current;
}

export function useProxySettings(settings: ProxySettings | null): void {
  current = settings;
}

export function addressOf(url: Pick<URL, "protocol" | "hostname" | "port">): Destination {
  const secure = url.protocol === "https:";
  return { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || (secure ? 443 : 80)), secure };
}

function inRange(range: string, address: string): boolean {
  const [start = "", bits] = range.split("/");
  const familyOf = (text: string): "ipv4" | "ipv6" => (isIP(text) === 6 ? "ipv6" : "ipv4");
  const most = isIP(start) === 6 ? 128 : 32;
  if (!isIP(start) || !isIP(address) || !/^\d*$/.test(bits ?? "") || Number(bits) > most) return false;
  const list = new BlockList();
  list.addSubnet(start, bits ? Number(bits) : most, familyOf(start));
  return list.check(address, familyOf(address));
}

/** An entry is `*`, a domain with all below it, an address or a range, each with or without a port. */
function fits(entry: string, { host, port }: Destination): boolean {
  const [, written = entry, digits] = (isIP(entry) ? null : /^(.+):(\d+)$/.exec(entry)) ?? [];
  if (digits && Number(digits) !== port) return false;
  if (written === "*") return true;
  const pattern = written.replace(/^\*?\.|^\[|\]$|\.$/g, "");
  if (isIP(host)) return inRange(pattern, host);
  return `.${host.toLowerCase().replace(/\.$/, "")}`.endsWith(`.${pattern}`);
}

/** Null for a destination that is reached directly. */
export function proxyFor(to: Destination, settings = current): URL | null {
  const proxy = settings?.[to.secure ? "https" : "http"];
  if (!proxy || settings.direct.some((entry) => fits(entry, to))) return null;
  const own = addressOf(proxy);
  return own.host === to.host && own.port === to.port ? null : proxy;
}
