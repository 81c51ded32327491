// Servers on loopback for an agent's commands to reach: a git host, package registries and any HTTPS service.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";

const run = promisify(execFile);

export interface Identity {
  key: string;
  cert: string;
  /** The certificate's file, for NODE_EXTRA_CA_CERTS. */
  file: string;
}

/** A self-signed certificate for 127.0.0.1 and localhost. */
export async function makeIdentity(folder: string, name: string): Promise<Identity> {
  const [keyFile, file] = [join(folder, `${name}.key`), join(folder, `${name}.pem`)];
  const options = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(" ");
  const names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  await run("openssl", [...options, ...names, "-keyout", keyFile, "-out", file]);
  return { key: await readFile(keyFile, "utf8"), cert: await readFile(file, "utf8"), file };
}

export interface StandIn extends Disposable {
  /** `127.0.0.1:<port>`. */
  host: string;
  port: number;
  url: string;
  requests: IncomingMessage[];
}

export async function startStandIn(listener: RequestListener, identity?: Identity): Promise<StandIn> {
  const server = identity ? createTlsServer(identity, listener) : createServer(listener);
  const requests: IncomingMessage[] = [];
  server.on("request", (request) => requests.push(request));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const host = `127.0.0.1:${port}`;
  const url = `${identity ? "https" : "http"}://${host}`;
  return { host, port, url, requests, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

/** Git's own smart HTTP server for the repositories in `root`, behind a password. */
export function gitHost(root: string, password: string): RequestListener {
  return (request, response) => {
    const given = Buffer.from(request.headers.authorization?.slice("Basic ".length) ?? "", "base64").toString();
    if (!given.endsWith(`:${password}`))
      return void response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
    const { pathname, search } = new URL(request.url ?? "", "http://git");
    const backend = spawn("git", ["http-backend"], {
      env: {
        PATH: process.env.PATH,
        GIT_PROJECT_ROOT: root,
        GIT_HTTP_EXPORT_ALL: "1",
        REMOTE_USER: "agent",
        PATH_INFO: pathname,
        QUERY_STRING: search.slice(1),
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers["content-type"],
        HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
        GIT_PROTOCOL: request.headers["git-protocol"] as string,
      },
    });
    request.pipe(backend.stdin.on("error", () => {}));
    void buffer(backend.stdout).then((output) => {
      const end = output.indexOf("\r\n\r\n");
      const lines = output.toString("latin1", 0, end).split("\r\n");
      const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
      response.writeHead(Number.parseInt(Status), headers).end(output.subarray(end + 4));
    });
  };
}
