import type { Server, Socket } from "node:net";

/** Where commands find their proxy, on the sandbox's own loopback. */
export const PROXY_PORT = 3128;

/** A sandbox's only way out. */
export interface Egress {
  /** A unix socket that speaks as an HTTP proxy. Its folder is mounted read-only, at the path that it has on the host. */
  socket: string;
}

/**
 * The server that listens at `PROXY_PORT` inside a sandbox, and passes each connection to the proxy. A loopback address
 * has two meanings there, so a server that a command started comes first, and the host's is left to the proxy.
 *
 * Its source is also run as a script, so it uses nothing outside itself.
 */
export function relay(proxySocket: string): Server {
  const net = process.getBuiltinModule("node:net");
  const LOOPBACK = /^(\w+) (?:http:\/\/)?(localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])(?::(\d{1,5}))?(\/\S*)? /i;

  function join(client: Socket, server: Socket, first: string): void {
    server.on("error", () => client.destroy());
    client.on("close", () => server.destroy());
    server.write(first, "latin1");
    client.pipe(server).pipe(client);
  }

  function route(client: Socket, first: string): void {
    const toProxy = (): void => join(client, net.connect({ path: proxySocket, allowHalfOpen: true }), first);
    const [start = "", method, host, port = "80", path = "/"] = LOOPBACK.exec(first) ?? [];
    if (!host || Number(port) > 65_535) return toProxy();
    const own = net.connect({ host: host.replace(/[[\]]/g, ""), port: Number(port), allowHalfOpen: true });
    own.once("error", toProxy).once("connect", () => {
      own.off("error", toProxy).setNoDelay();
      const end = first.indexOf("\r\n\r\n");
      const body = first.slice(end + 4);
      if (method === "CONNECT") {
        client.write("HTTP/1.1 200 OK\r\n\r\n");
        return join(client, own, body);
      }
      // The client's next request may be for another host, so it must come on a new connection.
      const head = first.slice(start.length, end).replace(/\r\n(?:proxy-[\w-]+|connection):.*/gi, "");
      const connection = /\r\nupgrade:/i.test(head) ? "upgrade, close" : "close";
      join(client, own, `${method} ${path} ${head}\r\nConnection: ${connection}\r\n\r\n${body}`);
    });
  }

  return net.createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    let first = "";
    const giveUp = (): void => void client.destroy();
    const read = (chunk: Buffer): void => {
      first += chunk.toString("latin1");
      if (first.includes("\r\n\r\n")) route(client.off("data", read).off("end", giveUp).pause(), first);
      else if (first.length > 65_536) giveUp();
    };
    client.on("error", giveUp).on("end", giveUp).on("data", read);
  });
}
