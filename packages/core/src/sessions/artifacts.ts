import { type Artifact, MusterError } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorize } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import { visibleTo } from "./visibility.ts";

/** None of these can carry script, so all are safe to serve from the dashboard's origin. */
const MEDIA_TYPE = /^(?:image\/(?:png|jpeg|gif|webp)|(?:video|audio)\/(?:webm|mp4|ogg))$/;

export async function storeArtifact(
  { app, actor }: Ctx,
  sessionKey: string,
  mimeType: string,
  data: Buffer,
): Promise<Artifact> {
  const limit = app.config.current.limits.artifactBytes;
  if (!MEDIA_TYPE.test(mimeType)) throw new MusterError("tool_error", "Only images, audio and video are stored.");
  if (data.length > limit) {
    throw new MusterError("too_large", `The result is over ${limit} bytes (limits.artifactBytes).`, {
      rule: "limits.artifactBytes",
    });
  }
  const id = uuid();
  const afterSeq = q.selectFrom("sessions").select("lastSeq").where("key", "=", sessionKey);
  await app.db.transaction(actor, async (tx) => {
    tx.write(q.insertInto("artifacts").values({ id, sessionKey, afterSeq, mimeType, data }));
  });
  return { id, mimeType, bytes: data.length };
}

/** For the roles that can make one, so an invoker can fetch what its own call made. Media has no redacted view. */
export async function getArtifact(ctx: Ctx, { id }: { id: string }): Promise<{ mimeType: string; data: Buffer }> {
  const [artifact] = await ctx.app.db.query(
    q
      .selectFrom("artifacts as a")
      .innerJoin("sessions as s", "s.key", "a.sessionKey")
      .select(["a.mimeType", "a.data"])
      .where("a.id", "=", id)
      .whereRef("a.afterSeq", ">=", "s.resetSeq")
      .where(visibleTo(ctx, "content")),
  );
  if (!artifact) throw new MusterError("not_found", `There is no artifact "${id}".`);
  // A session shows its own model what a tool has just made.
  if (ctx.actor.kind !== "session") authorize(ctx, "invoke");
  return artifact;
}
