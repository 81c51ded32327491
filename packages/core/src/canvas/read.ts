import type { Canvas, CanvasChange, SessionInput } from "@muster/protocol";
import { authorize, seesRaw, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { readCanvas, type StoredCanvas } from "./store.ts";

export async function getCanvas(ctx: Ctx, { sessionKey }: SessionInput): Promise<Canvas> {
  authorize(ctx, "read");
  const canvas = await readCanvas(ctx, sessionKey);
  return { ...(await viewFor(ctx, canvas)), ...toChange(canvas), redacted: !seesRaw(ctx.actor) };
}

/** The present state, and then each new one. A slow subscriber skips to the latest. */
export async function* subscribeToCanvas(
  ctx: Ctx,
  { sessionKey }: SessionInput,
  signal: AbortSignal,
): AsyncGenerator<CanvasChange> {
  authorize(ctx, "read");
  const { bus } = ctx.app;
  using wakeup = new Wakeup(signal);
  using _writes = bus.on("canvas", sessionKey, wakeup.notify);
  using _resyncs = bus.on("resync", null, wakeup.notify);
  using _resets = bus.on("session", sessionKey, ({ event }) => {
    if (event.type === "reset") wakeup.notify();
  });
  let sent: number | undefined;
  while (!signal.aborted) {
    const change = toChange(await readCanvas(ctx, sessionKey));
    if (change.revision !== sent) yield change;
    sent = change.revision;
    await wakeup.next();
  }
}

function toChange({ revision, html, scripts }: StoredCanvas): CanvasChange {
  return { revision, empty: html === "" && scripts.length === 0 };
}
