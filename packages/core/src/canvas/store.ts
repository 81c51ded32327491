import { type Canvas, type CanvasChange, type CanvasContent, MusterError, type SessionInput } from "@muster/protocol";
import { authorize, seesRaw, viewFor } from "../access/authorize.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import { json, q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { noSuchSession } from "../sessions/find.ts";
import { lockSession } from "../sessions/journal.ts";
import { visibleTo } from "../sessions/visibility.ts";

export interface StoredCanvas extends CanvasContent {
  revision: number;
}

/** Unredacted. A session that has no canvas, or only one from before its reset, has a blank one. */
export async function readCanvas(ctx: Ctx, sessionKey: string, reader: Reader = ctx.app.db): Promise<StoredCanvas> {
  const [canvas] = await reader.query(
    q
      .selectFrom("sessions as s")
      .leftJoin("canvases as c", (on) => on.onRef("c.sessionKey", "=", "s.key").onRef("c.afterSeq", ">=", "s.resetSeq"))
      .select(["c.revision", "c.html", "c.scripts"])
      .where("s.key", "=", sessionKey)
      .where(visibleTo(ctx, "content")),
  );
  if (!canvas) return noSuchSession(ctx, sessionKey);
  return { revision: canvas.revision ?? 0, html: canvas.html ?? "", scripts: canvas.scripts ?? [] };
}

/** Replaces the acting session's canvas and returns its revision. With `basedOn`, only if that is still the latest. */
export async function writeCanvas(
  ctx: Ctx<SessionActor>,
  { html, scripts }: CanvasContent,
  basedOn?: number,
): Promise<number> {
  const { sessionKey } = ctx.actor;
  const limit = ctx.app.config.current.limits.canvasBytes;
  if ([html, ...scripts].reduce((sum, text) => sum + Buffer.byteLength(text), 0) > limit) {
    const message = `The canvas, with the evals since its last push, would be over ${limit} bytes (limits.canvasBytes).`;
    throw new MusterError("too_large", message, { rule: "limits.canvasBytes" });
  }
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const { lastSeq } = await lockSession(tx, sessionKey);
    if (basedOn !== undefined && (await readCanvas(ctx, sessionKey, tx)).revision !== basedOn)
      throw new MusterError("conflict", "The canvas changed while the script ran, so it had no effect. Run it again.");
    const content = { afterSeq: lastSeq, html, scripts: json(scripts) };
    const [written] = await tx.query(
      q
        .insertInto("canvases")
        .values({ sessionKey, revision: 1, ...content })
        .onConflict((conflict) =>
          conflict
            .column("sessionKey")
            .doUpdateSet((eb) => ({ ...content, revision: eb("canvases.revision", "+", 1) })),
        )
        .returning("revision"),
    );
    if (!written) throw new Error("The canvas was not written");
    tx.publish({ topic: "canvas", key: sessionKey });
    return written.revision;
  });
}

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
  using _missed = bus.on("missed", sessionKey, wakeup.notify);
  using _rights = bus.on("credentials", null, wakeup.notify);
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
