import { type ChatFile, MusterError, type Upload } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { recordAudit, writeAudit } from "../audit/record.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { anyOf, now, q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { fileTooLarge, IS_UNUSED, readChunks, storeFile } from "./store.ts";

/** `announced` is the size that the sender has named, if any. With it, a refusal need not wait for the bytes. */
export async function uploadFile(ctx: Ctx, body: AsyncIterable<Buffer>, announced = 0): Promise<Upload> {
  authorizeKey(ctx, "start");
  const { app } = ctx;
  const owner = ctx.actor.principal.id;
  const { fileBytes, unusedUploadBytes } = app.config.current.limits;
  if (announced > fileBytes) throw fileTooLarge(app);
  const [unused] = await app.db.query(
    q
      .selectFrom("files as f")
      .select(({ fn }) => fn.sum<string | null>("f.bytes").as("bytes"))
      .where("f.owner", "=", owner)
      .where("f.keepUntil", ">", now)
      .where("f.uploaded", "=", true)
      .where(IS_UNUSED),
  );
  if (Number(unused?.bytes ?? 0) + announced > unusedUploadBytes) {
    const message = `This key's uploads that no task uses would be over ${unusedUploadBytes} bytes (limits.unusedUploadBytes).`;
    throw new MusterError("too_large", message, { rule: "limits.unusedUploadBytes" });
  }
  return storeFile(app, { owner, uploaded: true, name: "upload" }, body, (tx, { fileId, bytes }) =>
    writeAudit(ctx, tx, { action: "file.upload", target: fileId, arguments: { bytes } }),
  );
}

/** A key sees its own uploads, and the files of the tasks that it sees. A hidden file answers as a missing one does. */
export async function requireFiles(ctx: Ctx<KeyActor>, reader: Reader, ids: string[]): Promise<ChatFile[]> {
  if (ids.length === 0) return [];
  const found = await reader.query(
    q
      .selectFrom("files as f")
      .select(({ ref }) => ["f.id as fileId", "f.name", ref("f.bytes").$notNull().as("bytes")])
      .where("f.id", "=", anyOf(ids))
      .where("f.bytes", "is not", null)
      .where((f) =>
        f.or([
          f.and({ "f.owner": ctx.actor.principal.id, "f.uploaded": true }),
          f.exists(
            f
              .selectFrom("fileUses as u")
              .innerJoin("tasks as t", "t.id", "u.taskId")
              .select("t.id")
              .whereRef("u.fileId", "=", "f.id")
              .where(taskVisibleTo(ctx, "start")),
          ),
        ]),
      )
      // So that it is not deleted as unused before the caller's transaction has used it.
      .forKeyShare("f"),
  );
  return ids.map((id) => found.find(({ fileId }) => fileId === id) ?? noSuchFile(id));
}

function noSuchFile(id: string): never {
  throw new MusterError("not_found", `There is no file "${id}".`);
}

/** A file has no redacted view, so it is not for viewers. */
export async function downloadFile(
  ctx: Ctx,
  { id }: { id: string },
): Promise<ChatFile & { body: AsyncIterable<Buffer> }> {
  authorizeKey(ctx, "start");
  const [file = noSuchFile(id)] = await requireFiles(ctx, ctx.app.db, [id]);
  await recordAudit(ctx, { action: "file.download", target: id, arguments: { name: file.name, bytes: file.bytes } });
  return { ...file, body: readChunks(ctx.app, file) };
}
