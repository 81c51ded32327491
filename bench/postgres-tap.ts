import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export interface Traffic {
  /** In the order that they were sent. */
  statements: string[];
  roundTrips: number;
  /** Those that only read included. */
  transactions: number;
}

export interface Tap extends Disposable {
  url: string;
  /** All since the last call. */
  take(): Traffic;
}

/** Answers are held this long, so that statements which a client sends without waiting are seen as one round trip. */
const HOLD_MS = 3;

/** Calls back for each message of Postgres's protocol. A client's first message has no type. */
function readMessages(socket: Socket, typed: boolean, onMessage: (type: string, body: Buffer) => void): void {
  let bytes = Buffer.alloc(0);
  socket.on("data", (chunk: Buffer) => {
    bytes = Buffer.concat([bytes, chunk]);
    for (let at = Number(typed); bytes.length >= at + 4; at = 1) {
      const end = at + bytes.readInt32BE(at);
      if (bytes.length < end) return;
      onMessage(bytes.toString("latin1", 0, at), bytes.subarray(at + 4, end));
      bytes = bytes.subarray(end);
      typed = true;
    }
  });
}

/** A proxy on loopback, in front of a cluster's socket, that counts what passes. */
export async function startTap(socketPath: string): Promise<Tap> {
  const empty = (): Traffic => ({ statements: [], roundTrips: 0, transactions: 0 });
  let traffic = empty();
  const server = createServer({ noDelay: true }, (client) => {
    const postgres = connect(socketPath);
    const prepared = new Map<string, string>();
    let answered = true;
    readMessages(client, false, (type, body) => {
      const [first = "", second = ""] = body.toString().split("\0", 2);
      if (type === "P") prepared.set(first, second);
      if (type !== "B" && type !== "Q") return;
      traffic.statements.push(type === "Q" ? first : prepared.get(second)!);
      if (answered) traffic.roundTrips++;
      answered = false;
    });
    readMessages(postgres, true, (type, body) => {
      if (type === "Z" && body.toString() === "I") traffic.transactions++;
    });
    postgres.on("data", (chunk: Buffer) =>
      setTimeout(() => {
        answered = true;
        client.write(chunk);
      }, HOLD_MS),
    );
    client.on("error", () => {}).on("close", () => postgres.destroy());
    postgres.on("error", () => {}).on("close", () => client.destroy());
    client.pipe(postgres);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `postgres://muster@127.0.0.1:${(server.address() as AddressInfo).port}/postgres?sslmode=disable`,
    take(): Traffic {
      const taken = traffic;
      traffic = empty();
      return taken;
    },
    [Symbol.dispose]: () => void server.close(),
  };
}
