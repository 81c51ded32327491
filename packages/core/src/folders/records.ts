import { type GitSource, type InputFile, MusterError } from "@muster/protocol";
import type { Expression } from "kysely";
import { v7 as uuid } from "uuid";
import { insertSmallFiles, useFiles } from "../files/store.ts";
import { requireFiles } from "../files/transfer.ts";
import type { App, Ctx, KeyActor } from "../kernel/context.ts";
import { aliased, type Condition, json, q, type RowOf } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { setCheckout } from "../tasks/ledger.ts";
import type { FolderSource, Remote } from "../tasks/records.ts";
import type { SecretUser } from "../secrets/store.ts";
import { canonicalUrl, checkRemote } from "./remote.ts";

export type Folder = RowOf<"taskFolders"> & { agentId: string; commit: string | null };

/** Looks a name up, so call it outside a transaction. */
export async function admitRemote({ app, actor }: Ctx<KeyActor>, source: GitSource, user: SecretUser): Promise<Remote> {
  const remote = { ...source, byAdmin: actor.grant.role === "admin" };
  await checkRemote(app, remote, user);
  return { ...remote, url: canonicalUrl(remote) };
}

function tooLarge(message: string, rule: string): never {
  throw new MusterError("too_large", `files: ${message} (${rule}).`, { rule });
}

/** Compared as the most lenient file system would, so that a task is the same on every gateway. */
function checkPaths(files: InputFile[]): void {
  const paths = files.map(({ path }) => path.normalize().toLowerCase());
  const last = new Map(paths.map((path, at) => [path, at]));
  for (const [at, path] of paths.entries()) {
    const folders = Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
    const clash = last.get(path) === at ? folders.find((folder) => last.has(folder)) : path;
    if (clash === undefined) continue;
    const other = files[last.get(clash) ?? at]?.path;
    throw new MusterError("invalid_request", `files: "${files[at]?.path}" and "${other}" cannot both be there.`);
  }
}

/** Stores the texts among them, so that all are files of the store. */
export async function admitFiles(ctx: Ctx<KeyActor>, tx: Tx, files: InputFile[]): Promise<FolderSource["files"]> {
  const { app, actor } = ctx;
  const { taskFiles, taskFilesBytes } = app.config.current.limits;
  if (files.length > taskFiles) tooLarge(`a task takes at most ${taskFiles}`, "limits.taskFiles");
  checkPaths(files);
  const ids = files.flatMap(({ fileId }) => fileId ?? []);
  const sizes = new Map((await requireFiles(ctx, tx, ids)).map(({ fileId, bytes }) => [fileId, bytes]));
  const inline: { fileId: string; name: string; data: Buffer }[] = [];
  const admitted = files.map(({ path, text = "", fileId }) => {
    if (fileId) return { path, fileId, bytes: sizes.get(fileId) as number };
    const file = { fileId: uuid(), name: path, data: Buffer.from(text) };
    inline.push(file);
    return { path, fileId: file.fileId, bytes: file.data.length };
  });
  insertSmallFiles(app, tx, actor.principal.id, inline);
  if (admitted.reduce((sum, { bytes }) => sum + bytes, 0) > taskFilesBytes)
    tooLarge(`together they are over ${taskFilesBytes} bytes`, "limits.taskFilesBytes");
  return admitted;
}

/** Nothing is made on disk until a gateway takes the task. */
export function insertFolder(tx: Tx, id: string, source: FolderSource): void {
  const { files, remote } = source;
  tx.write(q.insertInto("taskFolders").values({ id, source: json(source) }));
  const fileIds = files.map(({ fileId }) => fileId);
  useFiles(tx, id, fileIds, false);
  if (remote) setCheckout(tx, id, { url: remote.url, ref: remote.ref, commit: null });
}

export async function readFolder(reader: Reader, id: string): Promise<Folder> {
  const [row] = await reader.query(
    q
      .selectFrom("taskFolders as d")
      .innerJoin("tasks as t", "t.id", "d.id")
      .selectAll("d")
      .select(["t.git", "t.agentId"])
      .where("d.id", "=", id),
  );
  if (!row) throw new Error(`The folder of task ${id} is gone`);
  return { ...row, commit: row.git?.commit ?? null };
}

const d = aliased<"taskFolders", "d">();

function homeOf(app: App): Expression<string | null> {
  return q.selectFrom("gateways").select("homeId").where("id", "=", app.gatewayId).$asScalar();
}

function isElsewhere(app: App): Condition {
  const holders = d.selectFrom("gateways as g").select("g.id").whereRef("g.homeId", "=", "d.homeId");
  return d.exists(holders.where("g.homeId", "is distinct from", homeOf(app)));
}

/** Whether the session's folder is with another gateway of the fleet, which alone may run its work. */
export function folderIsElsewhere(app: App, sessionKey: Expression<string>): Condition {
  return d.exists(
    q
      .selectFrom("sessions as s")
      .innerJoin("taskFolders as d", "d.id", "s.folderId")
      .select("d.id")
      .where("s.key", "=", sessionKey)
      .where(isElsewhere(app)),
  );
}

/** The gateway in whose home the folder is, if that is another one of the fleet. */
export async function holderOfFolder(app: App, id: string): Promise<string | undefined> {
  const holders = q.selectFrom("taskFolders as d").innerJoin("gateways as g", "g.homeId", "d.homeId").select("g.id");
  const rows = await app.db.query(holders.where("d.id", "=", id).where(isElsewhere(app)));
  return rows[0]?.id;
}

/** Makes the folder this gateway's, unless it is another's. */
export async function takeFolder(app: App, tx: Tx, id: string): Promise<boolean> {
  const taken = await tx.query(
    q
      .updateTable("taskFolders as d")
      .set({ homeId: homeOf(app) })
      .where("d.id", "=", id)
      .where(d.not(isElsewhere(app)))
      .returning("d.id"),
  );
  return taken.length > 0;
}
