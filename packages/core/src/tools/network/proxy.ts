// The HTTP proxy that is a sandbox's only way out. There is one for a gateway, and a ticket says which command is calling.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmod, lstat, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import { type AddressInfo, createServer as createTcpServer, type Socket } from "node:net";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { TLSSocket } from "node:tls";
import { extraAuthorities, trustEnv } from "@muster/network";
import type { Egress } from "@muster/sandbox";
import { type App, perApp } from "../../kernel/context.ts";
import { sha256 } from "../../kernel/digest.ts";
import { canonicalHost, connectChecked, formatTarget, type Target, targetOf } from "../../kernel/network.ts";
import { withRetryRule } from "../../kernel/retry.ts";
import type { Authority } from "./certificates.ts";
import { NotConnected, type Pass } from "./pass.ts";

export interface Proxy extends Egress {
  /** The pass serves whoever shows the ticket, until it ends. */
  issueTicket(pass: Pass): string;
  /** The variables that name the authorities to trust. The proxy's own is needed only to send secrets. */
  trust(withOwn: boolean): Promise<Record<string, string>>;
  /** The same proxy on this machine's loopback, for commands that have no sandbox. */
  hostPort(): Promise<number>;
}

const TLS_HANDSHAKE = 0x16;
const ESTABLISHED = "HTTP/1.1 200 Connection established\r\n\r\n";
const CHALLENGE = { "proxy-authenticate": 'Basic realm="Muster"' };

/** Makes it on first use, and again if that failed. */
function lazily<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => (made ??= make().catch((error: unknown) => ((made = undefined), Promise.reject(error))));
}

function refusalOf(error: unknown): { status: number; headers: Record<string, string>; body: string } {
  const { status, message } = error instanceof NotConnected ? error : new NotConnected(502, "The proxy failed.");
  const body = `${message}\n`;
  const about = { "content-type": "text/plain; charset=utf-8", "content-length": String(Buffer.byteLength(body)) };
  return { status, headers: { ...about, ...(status === 407 && CHALLENGE), connection: "close" }, body };
}

function tunnelTarget(authority = ""): Target {
  const [, written = "", port] = /^(.+):(\d{1,5})$/.exec(authority) ?? [];
  const host = canonicalHost(written);
  if (host && Number(port) > 0 && Number(port) < 65_536) return { host, port: Number(port) };
  throw new NotConnected(400, "CONNECT takes a host and a port.");
}

/** Not in the home, whose path may be too long for a socket's. A home has one gateway, so any other is a dead one's. */
async function replaceFolder({ homePath }: App): Promise<string> {
  const prefix = `muster-net-${sha256(`${hostname()} ${homePath}`).slice(0, 8)}-`;
  for (const name of await readdir(tmpdir()).catch(() => [])) {
    const stats = name.startsWith(prefix) && (await lstat(join(tmpdir(), name)).catch(() => null));
    if (stats && stats.uid === process.getuid?.()) await rm(join(tmpdir(), name), { recursive: true, force: true });
  }
  return mkdtemp(join(tmpdir(), prefix));
}

async function startProxy(app: App): Promise<Proxy> {
  const folder = await replaceFolder(app);
  const socket = join(folder, "proxy.sock");
  const passes = new Map<string, Pass>();
  /** The tunnels that the proxy reads, by the socket that their requests come from. */
  const opened = new WeakMap<Socket, { pass: Pass; origin: URL }>();
  const authority = lazily<Authority>(async () =>
    (await import("./certificates.ts")).createAuthority(`Muster ${app.gatewayId}`),
  );

  function passOf(request: IncomingMessage): Pass {
    const [, encoded = ""] = /^Basic +(\S+)$/i.exec(request.headers["proxy-authorization"] ?? "") ?? [];
    const pass = passes.get(Buffer.from(encoded, "base64").toString());
    if (!pass) throw new NotConnected(407, "Use the user and password in this command's HTTPS_PROXY.");
    pass.hold(request.socket);
    return pass;
  }

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { forward } = await import("./forward.ts");
    const { url = "" } = request;
    const tunnel = opened.get(request.socket);
    if (tunnel) {
      if (!url.startsWith("/")) throw new NotConnected(400, "A request in a tunnel names only a path.");
      return forward(tunnel.pass, tunnel.origin, url, request, response);
    }
    // The relay in a sandbox routes a connection by its first request.
    response.shouldKeepAlive = false;
    const pass = passOf(request);
    const [, start = "", rest = ""] = /^(https?:\/\/[^/?#]+)(.*)$/i.exec(url) ?? [];
    const origin = URL.parse(URL.parse(start)?.origin ?? "");
    if (!origin || !canonicalHost(targetOf(origin).host))
      throw new NotConnected(400, "A request to a proxy names a whole http or https URL.");
    return forward(pass, origin, rest.startsWith("/") ? rest : `/${rest}`, request, response);
  }

  async function tunnel(request: IncomingMessage, client: Socket): Promise<void> {
    const pass = passOf(request);
    const target = await pass.admit(tunnelTarget(request.url));
    if (client.destroyed) return;
    if (pass.hasSecretsFor(target)) return open(pass, target, client);
    const closed = new AbortController();
    client.once("close", () => closed.abort());
    pass.hold(client, target);
    const upstream = await connectChecked(target, closed.signal).catch((error: unknown) => {
      throw client.destroyed ? error : pass.failed(target, error);
    });
    pass.connected(target);
    upstream.on("error", () => client.destroy());
    client.write(ESTABLISHED);
    client.pipe(upstream).pipe(client);
  }

  /** Answers for the host itself. Some clients tunnel plain HTTP too, so the first byte tells which it is. */
  async function open(pass: Pass, target: Target, client: Socket): Promise<void> {
    const secureContext = await (await authority()).contextFor(target.host);
    client.write(ESTABLISHED);
    client.once("data", (first: Buffer) => {
      client.pause().unshift(first);
      const secure = first[0] === TLS_HANDSHAKE;
      const inner = secure
        ? new TLSSocket(client, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] })
        : client;
      opened.set(inner, { pass, origin: new URL(`${secure ? "https" : "http"}://${formatTarget(target)}`) });
      server.emit("connection", inner);
      inner.resume();
    });
  }

  // An upload may take any time, and a client must not have a kept connection closed as it sends the next request.
  const server = createServer(
    { requestTimeout: 0, headersTimeout: 60_000, keepAliveTimeout: 0 },
    (request, response) => {
      answer(request, response).catch((error: unknown) => {
        if (response.headersSent) return void response.destroy();
        const { status, headers, body } = refusalOf(error);
        response.writeHead(status, headers).end(body);
      });
    },
  );
  server.on("connect", (request, client: Socket, head) => {
    client.on("error", () => client.destroy()).unshift(head);
    tunnel(request, client).catch((error: unknown) => {
      const { status, headers, body } = refusalOf(error);
      const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
      client.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join("")}\r\n${body}`, () => client.destroy());
    });
  });
  const onHost = createTcpServer({ allowHalfOpen: true, noDelay: true }, (client) => server.emit("connection", client));
  app.onStop(async () => {
    onHost.close();
    server.close().closeAllConnections();
    await rm(folder, { recursive: true, force: true });
  });
  // A sandbox may run as another user. Without a ticket, the socket gives nothing.
  await chmod(folder, 0o755);
  await once(server.listen({ path: socket, readableAll: true, writableAll: true }), "listening");

  // A review that fails is made again by the resync that follows the outage.
  const review = (): void => passes.forEach((pass) => void pass.review().catch(() => {}));
  app.bus.on("changed", "config", review);
  app.bus.on("changed", "approvals", review);
  app.bus.on("resync", null, review);

  async function writeTrust(name: string, own: string[]): Promise<Record<string, string>> {
    const extra = [...own, ...extraAuthorities()];
    if (extra.length === 0) return {};
    const [allFile, extraFile] = [join(folder, `${name}-all.pem`), join(folder, `${name}-extra.pem`)];
    const variables = trustEnv(allFile, own);
    await writeFile(extraFile, extra.join("\n"));
    await Promise.all([allFile, extraFile].map((file) => chmod(file, 0o644)));
    return { ...variables, NODE_EXTRA_CA_CERTS: extraFile };
  }
  const givenTrust = lazily(() => writeTrust("given", []));
  const ownTrust = lazily(async () => writeTrust("own", [(await authority()).certificate]));

  return {
    socket,
    issueTicket(pass) {
      const ticket = `muster:${randomBytes(16).toString("hex")}`;
      passes.set(ticket, pass);
      pass.signal.addEventListener("abort", () => passes.delete(ticket));
      return ticket;
    },
    trust: (withOwn) => (withOwn ? ownTrust() : givenTrust()),
    hostPort: lazily(async () => {
      await once(onHost.listen(0, "127.0.0.1"), "listening");
      return (onHost.address() as AddressInfo).port;
    }),
  };
}

/** It outlives the run that first needs it, so its queries must not wait for the database under that run's rule. */
const starterOf = perApp((app) => lazily(() => withRetryRule(undefined, () => startProxy(app))));

export function egressOf(app: App): Promise<Proxy> {
  return starterOf(app)();
}
