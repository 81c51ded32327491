// An MCP server names the addresses of its sign-in, so they are held to the rules for an address that a stranger chose.
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { MusterError } from "@muster/protocol";
import {
  allowsAddress,
  type CheckedTarget,
  formatTarget,
  isLoopbackHost,
  listsHost,
  resolveChecked,
  targetOf,
} from "../../kernel/network.ts";
import type { RemoteServer } from "./mcp-credentials.ts";

const MAX_REDIRECTS = 5;
const MAX_ANSWER_BYTES = 1024 * 1024;

/** The server's own host and port are an admin's choice. One on this machine may have its provider there too. */
export async function checkSignInAddress({ name, url, oauth }: RemoteServer, wanted: URL): Promise<CheckedTarget> {
  const [own, target] = [targetOf(new URL(url)), targetOf(wanted)];
  const listed = [formatTarget(own), ...(oauth.allowedHosts ?? [])];
  const isNamed = listsHost(listed, target, ["name", "below"]);
  return resolveChecked(
    target,
    (address) =>
      isNamed || (isLoopbackHost(own.host) && isLoopbackHost(address)) || allowsAddress(listed, target, address),
  ).catch((error: unknown) => {
    if (!(error instanceof MusterError)) throw error;
    const rule = `mcp.servers.${name}.oauth.allowedHosts`;
    throw new MusterError(
      "forbidden",
      `${error.message} If it is your provider, add "${formatTarget(target)}" to ${rule}.`,
      { rule },
    );
  });
}

async function send(server: RemoteServer, request: Request, signal: AbortSignal): Promise<Response> {
  const url = new URL(request.url);
  const { lookup } = await checkSignInAddress(server, url);
  const headers = { "user-agent": "Muster", ...Object.fromEntries(request.headers) };
  const body = Buffer.from(await request.arrayBuffer());
  const sent = (url.protocol === "https:" ? https : http).request(url, {
    method: request.method,
    headers,
    lookup,
    signal,
  });
  const [answer] = (await once(sent.on("error", () => {}).end(body), "response")) as [IncomingMessage];
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of answer as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_ANSWER_BYTES)
      throw new Error(`${url.host} answered with over ${MAX_ANSWER_BYTES} bytes.`);
    chunks.push(chunk);
  }
  const given = Object.entries(answer.headers).map(([key, value]): [string, string] => [key, String(value)]);
  return new Response(bytes > 0 ? Buffer.concat(chunks) : null, { status: answer.statusCode ?? 502, headers: given });
}

/** Only a GET follows a redirect, since any other request carries a credential. */
export function signInFetch(
  server: RemoteServer,
  signal: AbortSignal,
): (url: string | URL, init?: RequestInit) => Promise<Response> {
  return async (first, init = {}) => {
    for (let [url, hops] = [new URL(first), 0]; ; hops++) {
      const request = new Request(url, init);
      const response = await send(server, request, signal);
      const next = response.status >= 300 && response.status < 400 && response.headers.get("location");
      if (!next || request.method !== "GET" || hops === MAX_REDIRECTS) return response;
      url = new URL(next, url);
    }
  };
}
