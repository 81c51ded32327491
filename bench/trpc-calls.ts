// tRPC at the wire, so that a comparison of faces is not one of client libraries.
import assert from "node:assert/strict";
import { once } from "node:events";
import type { SessionEvent, Task } from "@muster/protocol";
import { WebSocket } from "ws";
import type { Frame } from "../e2e/support/access.ts";
import { type Chat, get, post, type Server } from "./calls.ts";

export type Trpc = <T>(method: "query" | "mutation", path: string, input: object) => Promise<T>;

export interface Socket extends Disposable {
  ws: WebSocket;
  call: Trpc;
  /** Resolves once the subscription has caught up. */
  follow(sessionKey: string, onEvent: (event: SessionEvent) => void): Promise<void>;
}

export function overHttp(server: Server): Trpc {
  return async <T>(method: string, path: string, input: object) => {
    const { result } = await (method === "query"
      ? get<Frame>(server, `/trpc/${path}?input=${encodeURIComponent(JSON.stringify(input))}`)
      : post<Frame>(server, `/trpc/${path}`, input));
    return result?.data as T;
  };
}

export async function openSocket({ url, adminKey: key }: Server): Promise<Socket> {
  const ws = new WebSocket(`${url.replace("http", "ws")}/trpc?connectionParams=1`);
  const readers = new Map<number | null, (data: unknown) => void>();
  let calls = 0;
  ws.on("message", (bytes: Buffer) => {
    const text = bytes.toString();
    if (text === "PING") return ws.send("PONG");
    const { id, result, error } = JSON.parse(text) as Frame;
    assert.equal(error, undefined);
    if (result?.type === "data") readers.get(id)?.(result.data);
  });
  await once(ws, "open");
  ws.send(JSON.stringify({ method: "connectionParams", data: { key } }));

  function send<T>(method: string, path: string, input: object, read: (data: T) => void): void {
    readers.set(++calls, read as (data: unknown) => void);
    ws.send(JSON.stringify({ id: calls, method, params: { path, input } }));
  }
  return {
    ws,
    call: (method, path, input) => new Promise((resolve) => send(method, path, input, resolve)),
    follow: (sessionKey, onEvent) =>
      new Promise((resolve) =>
        send<{ data: SessionEvent }>("subscription", "sessions.events", { sessionKey }, ({ data }) =>
          data.type === "live" && !data.live ? resolve() : onEvent(data),
        ),
      ),
    [Symbol.dispose]: () => ws.terminate(),
  };
}

export function sendAndWait(trpc: Trpc, sessionKey: string): Chat {
  return async (message) => {
    const { taskId } = await trpc<{ taskId: string }>("mutation", "sessions.send", { sessionKey, message });
    const task = await trpc<Task>("query", "tasks.wait", { id: taskId, timeoutSeconds: 60 });
    assert.equal(task.status, "succeeded", task.error ?? undefined);
    return task.result ?? "";
  };
}
