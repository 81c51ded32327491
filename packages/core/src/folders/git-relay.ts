// Given a proxy, git would hand it the repository's name, to be looked up again. So git gets this relay instead.
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { type CheckedTarget, connectChecked } from "../kernel/network.ts";

/** SOCKS4 has one request and one answer. */
const GRANTED = Buffer.from([0, 0x5a, 0, 0, 0, 0, 0, 0]);

/** A proxy on loopback that leads to `target`, whatever it is asked for. */
export async function startGitRelay(target: CheckedTarget, secure: boolean): Promise<{ url: string } & Disposable> {
  async function relay(client: Socket): Promise<void> {
    const closed = new AbortController();
    client.on("error", () => {}).once("close", () => closed.abort());
    await once(client, "data");
    const upstream = await connectChecked(target, closed.signal, secure);
    upstream.on("error", () => client.destroy());
    client.write(GRANTED);
    client.pipe(upstream).pipe(client);
  }
  const server = createServer((client) => void relay(client).catch(() => client.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `socks4a://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, [Symbol.dispose]: () => void server.close() };
}
