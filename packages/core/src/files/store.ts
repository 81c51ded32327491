// Files live in Postgres, so that every gateway of a fleet has them, and in chunks, so that none holds one whole.
import { createHash } from "node:crypto";
import { MusterError, type Upload } from "@muster/protocol";
import type { RawBuilder } from "kysely";
import { v7 as uuid } from "uuid";
import { type App, SYSTEM } from "../kernel/context.ts";
import { advisoryLock, aliased, anyOf, now, q, secondsFromNow, sql, storable } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";

const CHUNK_BYTES = 512 * 1024;
/** Bytes come from Postgres as hex text. Pieces this small are short-lived garbage, which a whole chunk is not. */
const SLICE_BYTES = 32 * 1024;
const DELETED_AT_ONCE = 100;

export interface NewFile {
  owner: string | null;
  uploaded: boolean;
  name: string;
}

const f = aliased<"files", "f">();
export const IS_UNUSED = f.not(f.exists(f.selectFrom("fileUses").select("fileId").whereRef("fileId", "=", "f.id")));

export function fileTooLarge(app: App): MusterError {
  const limit = app.config.current.limits.fileBytes;
  return new MusterError("too_large", `The file is over ${limit} bytes (limits.fileBytes).`, {
    rule: "limits.fileBytes",
  });
}

function keepUntil(app: App): RawBuilder<string> {
  return secondsFromNow(app.config.current.limits.retainUploadHours * 3600);
}

function insertFile(app: App, tx: Tx, id: string, file: NewFile): void {
  tx.write(q.insertInto("files").values({ id, ...file, keepUntil: keepUntil(app) }));
}

/** The same bytes from the same owner keep their first id, so that a repeated request is the same request. */
async function mergeUpload(app: App, tx: Tx, id: string, owner: string | null, digest: string): Promise<string> {
  tx.write(advisoryLock(`upload ${owner} ${digest}`));
  const same = q.updateTable("files").where("owner", "=", owner).where("digest", "=", digest);
  const [first] = await tx.query(same.set({ keepUntil: keepUntil(app) }).returning("id"));
  tx.write(
    first ? q.deleteFrom("files").where("id", "=", id) : q.updateTable("files").set({ digest }).where("id", "=", id),
  );
  return first?.id ?? id;
}

function insertChunk(tx: Tx, fileId: string, number: number, data: Buffer): void {
  tx.write(q.insertInto("fileChunks").values({ fileId, number, data }));
}

function markWhole(tx: Tx, id: string, bytes: number): void {
  tx.write(q.updateTable("files").set({ bytes }).where("id", "=", id));
}

/** For what came inside a request, and so is small. However many there are, they take two statements. */
export function insertSmallFiles(
  app: App,
  tx: Tx,
  owner: string,
  files: { fileId: string; name: string; data: Buffer }[],
): void {
  if (files.length === 0) return;
  if (files.some(({ data }) => data.length > app.config.current.limits.fileBytes)) throw fileTooLarge(app);
  const ids = sql`unnest(${files.map(({ fileId }) => fileId)}::text[])`;
  const names = sql`unnest(${files.map(({ name }) => storable(name))}::text[])`;
  const sizes = sql`unnest(${files.map(({ data }) => data.length)}::bigint[])`;
  const contents = sql`unnest(${files.map(({ data }) => data)}::bytea[])`;
  tx.write(
    q
      .insertInto("files")
      .columns(["id", "name", "bytes", "owner", "uploaded", "keepUntil"])
      .expression(sql`SELECT ${ids}, ${names}, ${sizes}, ${owner}, false, ${keepUntil(app)}`),
  );
  tx.write(
    q
      .insertInto("fileChunks")
      .columns(["fileId", "number", "data"])
      .expression(sql`SELECT ${ids}, 0, ${contents}`),
  );
}

/** Commits a chunk at a time, so that a slow source holds no connection. `alsoWrite` joins the last commit. */
export async function storeFile(
  app: App,
  file: NewFile,
  source: AsyncIterable<Buffer>,
  alsoWrite?: (tx: Tx, stored: Upload) => void,
): Promise<Upload> {
  const fileId = uuid();
  let [pieces, bytes, flushed, chunks] = [[] as Buffer[], 0, 0, 0];
  const hash = file.uploaded ? createHash("sha256") : null;
  function writePieces(tx: Tx): void {
    if (chunks === 0) insertFile(app, tx, fileId, file);
    insertChunk(tx, fileId, chunks, Buffer.concat(pieces));
  }
  try {
    for await (const piece of source) {
      bytes += piece.length;
      if (bytes > app.config.current.limits.fileBytes) throw fileTooLarge(app);
      pieces.push(piece);
      hash?.update(piece);
      if (bytes - flushed < CHUNK_BYTES) continue;
      await app.db.transaction(SYSTEM, async (tx) => writePieces(tx));
      [pieces, flushed, chunks] = [[], bytes, chunks + 1];
    }
    const digest = hash?.digest("hex");
    return await app.db.transaction(SYSTEM, async (tx) => {
      writePieces(tx);
      markWhole(tx, fileId, bytes);
      const stored = { fileId: digest ? await mergeUpload(app, tx, fileId, file.owner, digest) : fileId, bytes };
      alsoWrite?.(tx, stored);
      return stored;
    });
  } catch (error) {
    // If this fails too, the part goes with the unused files.
    const discard = q.deleteFrom("files").where("id", "=", fileId).where("bytes", "is", null);
    if (chunks > 0) await app.db.transaction(SYSTEM, async (tx) => tx.write(discard)).catch(() => {});
    throw error;
  }
}

/** For a caller that has been found to see the file. It throws rather than end early. */
export async function* readChunks(app: App, { fileId, bytes }: Upload): AsyncGenerator<Buffer> {
  const c = aliased<"fileChunks", "c">();
  const starts = sql<{
    start: number;
  }>`(SELECT generate_series(1, length(${c.ref("c.data")}), ${sql.lit(SLICE_BYTES)}) AS start)`;
  const slices = q
    .selectFrom("fileChunks as c")
    .crossJoinLateral(starts.as("slice"))
    .select(({ ref }) =>
      sql<Buffer>`substr(${ref("c.data")}, ${ref("slice.start")}, ${sql.lit(SLICE_BYTES)})`.as("bytes"),
    )
    .where("c.fileId", "=", fileId)
    .orderBy("slice.start");
  for (let number = 0, read = 0; read < bytes; number++) {
    const rows = await app.db.query(slices.where("c.number", "=", number));
    if (rows.length === 0) throw new MusterError("not_found", `The file "${fileId}" has been deleted.`);
    for (const { bytes: slice } of rows) {
      read += slice.length;
      yield slice;
    }
  }
}

/** Only for a file that is known to be small enough to hold. */
export async function readWhole(app: App, file: Upload): Promise<Buffer> {
  return Buffer.concat(await Array.fromAsync(readChunks(app, file)));
}

/** From now on the files last as long as the task does, and are seen by those who see it. */
export function useFiles(tx: Tx, taskId: string, fileIds: string[], isOutput: boolean): void {
  if (fileIds.length === 0) return;
  tx.write(
    q
      .insertInto("fileUses")
      .columns(["taskId", "fileId", "isOutput"])
      .expression(sql`SELECT ${taskId}, unnest(${fileIds}::text[]), ${isOutput}`)
      .onConflict((conflict) => conflict.doNothing()),
  );
  tx.write(
    q.updateTable("files").set({ keepUntil: now }).where("id", "=", anyOf(fileIds)).where("uploaded", "=", false),
  );
}

/** Returns whether there may be more. */
export async function deleteUnusedFiles(app: App): Promise<boolean> {
  const due = q
    .selectFrom("files as f")
    .select("f.id")
    .where("f.keepUntil", "<", now)
    .where(IS_UNUSED)
    .limit(DELETED_AT_ONCE)
    .forUpdate()
    .skipLocked();
  const deleted = await app.db.transaction(SYSTEM, (tx) =>
    tx.query(q.deleteFrom("files").where("id", "in", due).returning("id")),
  );
  return deleted.length === DELETED_AT_ONCE;
}
