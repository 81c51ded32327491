// The one place where a process is put behind a proxy. Several libraries make their own agents and take none, so this
// changes how every agent connects. Node's own switch would miss those, and would not keep to a checked address.
import http, { type ClientRequestArgs } from "node:http";
import https from "node:https";
import { syncBuiltinESMExports } from "node:module";
import type { Duplex } from "node:stream";
import { keepAuthoritiesIn } from "./programs.ts";
import { addressOf, type Env, proxyFor, readProxySettings, useProxySettings } from "./settings.ts";
import { tunnelTo } from "./tunnel.ts";

type Connected = (error: Error | null, socket?: Duplex) => void;
type Connect = (this: http.Agent, options: ClientRequestArgs, done?: Connected) => Duplex | undefined;

function routeRequests(module: typeof http | typeof https, secure: boolean): void {
  const agent = module.Agent.prototype as { createConnection: Connect };
  const direct = agent.createConnection;
  agent.createConnection = function (options, done) {
    const to = { host: options.host ?? "localhost", port: Number(options.port), secure };
    if (!done || options.socketPath || !proxyFor(to)) return direct.call(this, options, done);
    tunnelTo(to, options.lookup)
      .then((socket) => (socket && !secure ? socket : direct.call(this, { ...options, ...(socket && { socket }) })))
      .then((socket) => done(null, socket), done);
    return undefined;
  };
  // Under NODE_USE_ENV_PROXY, the one that Node made would ask the proxy a second time.
  module.globalAgent = new module.Agent({ keepAlive: true, scheduling: "lifo", timeout: 5000 });

  // `ws` connects by a function of its own, unless the request has an agent.
  const request = module.request as (...args: unknown[]) => http.ClientRequest;
  module.request = (first: unknown, ...rest: unknown[]) => {
    const options = first as ClientRequestArgs;
    const isSocket = options.createConnection && !options.agent && "Upgrade" in (options.headers ?? {});
    return request(isSocket ? { ...options, agent: false, createConnection: undefined } : first, ...rest);
  };
}

/**
 * Sends this process's HTTP and WebSocket connections through the proxy that `env` names, if any. Call it once, before
 * the first. `authoritiesFile` is where to write the certificates for programs that the process starts.
 */
export async function setUpNetwork(env: Env, authoritiesFile?: string): Promise<void> {
  const settings = readProxySettings(env);
  useProxySettings(settings);
  keepAuthoritiesIn(authoritiesFile);
  if (!settings) return;
  routeRequests(http, false);
  routeRequests(https, true);
  syncBuiltinESMExports();
  (await import("./dispatcher.ts")).routeFetch();
}

/** A library that read these itself, as OpenTelemetry's does, would ask the proxy a second time, and by other rules. */
export function hideProxyVariables(): void {
  for (const name of Object.keys(process.env)) if (/^https?_proxy$/i.test(name)) delete process.env[name];
}

/** gRPC has its own client and its own variables. This sets those for the collector of traces. */
export function routeGrpc(env: Env): void {
  const endpoint = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT || "http://localhost:4317";
  const url = URL.parse(endpoint.includes("://") ? endpoint : `https://${endpoint}`);
  const proxy = url && proxyFor(addressOf(url));
  if (proxy) process.env.grpc_proxy ??= proxy.href;
}
