import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { type Client, errorOf } from "@muster/client";
import type {
  AuditEntry,
  AuditFilter,
  CreateKeyInput,
  ErrorBody,
  InvokeOutput,
  IssuedKey,
  Page,
} from "@muster/protocol";
import { type ClientOptions, WebSocket } from "ws";
import type { FetchOptions, Gateway } from "./gateway.ts";
import type { Script } from "./model.ts";
import { until } from "./waiting.ts";

/** A message that makes `obedient` call this tool. */
export function order(name: string, args: object): string {
  return `\nCALL ${JSON.stringify({ name, args })}`;
}

/** Makes the calls that the last message orders, and then replies with the last one's result. */
export const obedient: Script = ({ lastUser, lastToolResult }) => {
  if (lastToolResult !== undefined) return lastToolResult || "no output";
  const calls = Array.from(lastUser.matchAll(/^CALL (.*)$/gm), ([, call = ""]) => JSON.parse(call));
  return calls.length > 0 ? { calls } : "ok";
};

/** An operator's key, unless `limits` names another role. */
export async function issue(
  gateway: Gateway,
  limits: Partial<CreateKeyInput> = {},
): Promise<IssuedKey & { client: Client }> {
  const issued = await gateway.client.api.keys.create.mutate({ name: "test", role: "operator", ...limits });
  return { ...issued, client: gateway.clientFor(issued.key) };
}

export async function refusalOf(call: Promise<unknown>): Promise<ErrorBody> {
  return call.then((value) => Promise.reject(new Error(`Not refused: ${JSON.stringify(value)}`)), errorOf);
}

export type Answer = Partial<InvokeOutput> & { status: number; error?: ErrorBody };

export async function invoke(gateway: Gateway, body: unknown, options: FetchOptions = {}): Promise<Answer> {
  const response = await gateway.fetch("/v1/tools/invoke", { body, ...options });
  return { status: response.status, ...((await response.json()) as object) };
}

/** Oldest first. */
export async function trail(gateway: Gateway, filter: AuditFilter): Promise<AuditEntry[]> {
  const entries: AuditEntry[] = [];
  let cursor: string | null = null;
  do {
    const page: Page<AuditEntry> = await gateway.client.api.audit.list.query({ ...filter, limit: 200, cursor });
    entries.push(...page.items);
    cursor = page.nextCursor;
  } while (cursor);
  return entries.toReversed();
}

/** Signs in, and returns the `Cookie` header that a browser would then send. */
export async function signIn(gateway: Gateway, key: string): Promise<string> {
  const response = await gateway.fetch("/auth/sign-in", { key: null, body: { key } });
  const cookie = response.headers.getSetCookie()[0]?.split(";")[0];
  if (!cookie) throw new Error(`Not signed in: ${await response.text()}`);
  return cookie;
}

/** Sends just these headers, including those that `fetch` keeps to itself. With a body, it is a POST. */
export async function rawRequest(
  gateway: Gateway,
  path: string,
  headers: Record<string, string>,
  body?: object,
): Promise<{ status: number; headers: IncomingHttpHeaders; body: string }> {
  const outgoing = request(gateway.url, {
    path,
    method: body ? "POST" : "GET",
    headers: { ...(body && { "content-type": "application/json" }), ...headers },
    agent: false,
  });
  const [response] = (await once(outgoing.end(JSON.stringify(body)), "response")) as [IncomingMessage];
  return { status: response.statusCode ?? 0, headers: response.headers, body: await text(response) };
}

export interface Frame {
  id: number | null;
  result?: { type: string; data?: unknown };
  error?: { data: ErrorBody };
}

export interface Socket extends Disposable {
  ws: WebSocket;
  /** All that has arrived. */
  frames: Frame[];
  /** Resolves with the close code. */
  closed: Promise<number>;
  /** Resolves with the first frame that holds data or an error. */
  call(method: string, path: string, input?: unknown): Promise<Frame>;
}

/** A tRPC WebSocket that never reconnects. Rejects if the handshake is refused. */
export async function openSocket(gateway: Gateway, key: string | null, options: ClientOptions = {}): Promise<Socket> {
  const ws = new WebSocket(`${gateway.url.replace("http", "ws")}/trpc${key ? "?connectionParams=1" : ""}`, options);
  const frames: Frame[] = [];
  const closed = new Promise<number>((resolve) => ws.on("close", resolve));
  ws.on("error", () => {}).on("message", (data: Buffer) => {
    if (data.toString() !== "PING") frames.push(JSON.parse(data.toString()));
  });
  await once(ws, "open");
  if (key) ws.send(JSON.stringify({ method: "connectionParams", data: { key } }));
  let calls = 0;
  function call(method: string, path: string, input?: unknown): Promise<Frame> {
    const id = ++calls;
    ws.send(JSON.stringify({ id, method, params: { path, input } }));
    return until(() => frames.find((frame) => frame.id === id && frame.result?.type !== "started"));
  }
  return { ws, frames, closed, call, [Symbol.dispose]: () => ws.terminate() };
}

/** Waits for a tool of an MCP server. A gateway waits only briefly for a server to start, and then goes on without it. */
export async function toolListed({ client }: Gateway, tool: string): Promise<void> {
  await until(async () => (await client.api.tools.list.query({})).tools.some(({ name }) => name === tool));
}
