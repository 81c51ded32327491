// By default llama.cpp serves four requests at once from one window, and fails them all when they fill it together.
// Tried again together, they would fail again.
import { addAbortListener } from "node:events";
import { LRUCache } from "lru-cache";
import type { ResolvedModel } from "./models.ts";

/** How long a server that has said so gets one request at a time. */
const CROWDED_MS = 600_000;

export interface Turn extends Disposable {
  /** The server has said that its shared window is full. */
  noteCrowded(): void;
}

const servers = new LRUCache<string, { open: Set<Promise<void>>; crowdedUntil: number }>({ max: 1000 });

/** Resolves when the model may be sent a request, or the signal aborts. Null for a server that shares no window. */
export async function takeTurn({ model, info }: ResolvedModel, signal: AbortSignal): Promise<Turn | null> {
  if (info.server !== "llama.cpp") return null;
  const server = servers.get(model.baseUrl) ?? { open: new Set(), crowdedUntil: 0 };
  servers.set(model.baseUrl, server);
  const aborted = Promise.withResolvers<void>();
  using _listening = addAbortListener(signal, () => aborted.resolve());
  while (server.open.size > 0 && performance.now() < server.crowdedUntil && !signal.aborted)
    await Promise.race([...server.open, aborted.promise]);

  const done = Promise.withResolvers<void>();
  server.open.add(done.promise);
  return {
    noteCrowded: () => void (server.crowdedUntil = performance.now() + CROWDED_MS),
    [Symbol.dispose](): void {
      server.open.delete(done.promise);
      done.resolve();
    },
  };
}
