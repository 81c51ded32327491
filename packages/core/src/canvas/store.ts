import { type CanvasContent, MusterError } from "@muster/protocol";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import { json, sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { noSuchSession } from "../sessions/find.ts";
import { lockSession } from "../sessions/journal.ts";
import { visibleTo } from "../sessions/visibility.ts";

export interface StoredCanvas extends CanvasContent {
  revision: number;
}

/** Unredacted. A session that has no canvas, or only one from before its reset, has a blank one. */
export async function readCanvas(ctx: Ctx, sessionKey: string, reader: Reader = ctx.app.db): Promise<StoredCanvas> {
  const [canvas] = await reader.query<StoredCanvas>(sql`
    SELECT coalesce(c.revision, 0) AS revision, coalesce(c.html, '') AS html, coalesce(c.scripts, '[]') AS scripts
    FROM sessions s LEFT JOIN canvases c ON c.session_key = s.key AND c.after_seq >= s.reset_seq
    WHERE s.key = ${sessionKey} AND ${visibleTo(ctx, "content")}`);
  return canvas ?? noSuchSession(ctx, sessionKey);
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
    const [written] = await tx.query<{ revision: number }>(sql`
      INSERT INTO canvases AS c VALUES (${sessionKey}, ${lastSeq}, 1, ${html}, ${json(scripts)})
      ON CONFLICT (session_key) DO UPDATE
      SET after_seq = excluded.after_seq, revision = c.revision + 1, html = excluded.html, scripts = excluded.scripts
      RETURNING revision`);
    tx.publish({ topic: "canvas", key: sessionKey });
    return (written as { revision: number }).revision;
  });
}
