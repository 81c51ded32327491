import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

export interface StatusPage extends AsyncDisposable {
  host: string;
  token: string;
}

/** A service on loopback that wants a token, for an agent to reach with a stored secret. */
export async function startStatusPage(): Promise<StatusPage> {
  const token = randomBytes(16).toString("hex");
  const server = createServer(({ headers }, response) => {
    if (headers.authorization === `Bearer ${token}`) response.end("The token is right, and all systems are up.\n");
    else response.writeHead(401).end("The token is wrong.\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    token,
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
    },
  };
}
