// What a program that the gateway starts needs in order to reach the network as the gateway does.
import { writeFileSync } from "node:fs";
import tls from "node:tls";
import { proxySettings } from "./settings.ts";

/** Each of these replaces a program's own list of authorities. */
const TRUST_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "CARGO_HTTP_CAINFO",
  "AWS_CA_BUNDLE",
];

let file: string | undefined;
let trust: Record<string, string> | undefined;

export function keepAuthoritiesIn(path: string | undefined): void {
  [file, trust] = [path, undefined];
}

/** Those of NODE_EXTRA_CA_CERTS. Node itself trusts them in every connection that it makes. */
export function extraAuthorities(): string[] {
  return tls.getCACertificates("extra");
}

/** Writes the usual authorities and the extra ones, with `own`, to a file. Returns the variables that name it. */
export function trustEnv(path: string, own: string[] = []): Record<string, string> {
  const all = new Set([...own, ...tls.getCACertificates("default"), ...tls.getCACertificates("system")]);
  writeFileSync(path, Array.from(all, (each) => `${each.trim()}\n`).join(""));
  return Object.fromEntries(TRUST_VARIABLES.map((name) => [name, path]));
}

function proxyEnv(): Record<string, string> {
  const { http, https, direct } = proxySettings() ?? {};
  if (!direct) return {};
  const values = { HTTP_PROXY: http?.href, HTTPS_PROXY: https?.href, NO_PROXY: direct.join(",") };
  const both = Object.entries(values).flatMap(([name, value]) =>
    value ? [name, name.toLowerCase()].map((spelling) => [spelling, value]) : [],
  );
  return { ...Object.fromEntries(both), NODE_USE_ENV_PROXY: "1" };
}

/** For a program on the host. Empty where there is neither a proxy nor an extra authority. */
export function programEnv({ proxy = true } = {}): Record<string, string> {
  const { NODE_EXTRA_CA_CERTS = "" } = process.env;
  trust ??= file && extraAuthorities().length > 0 ? { ...trustEnv(file), NODE_EXTRA_CA_CERTS } : {};
  return { ...(proxy && proxyEnv()), ...trust };
}
