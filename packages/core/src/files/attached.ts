// A file that came with a message stays in the store. The model is given a path, at which its session's tools find it.
import { type ChatFile, type ContentBlock, type Message, MusterError, type TextBlock } from "@muster/protocol";
import type { App, Ctx, KeyActor } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { useFiles } from "./store.ts";
import { requireFiles } from "./transfer.ts";

const NAME_CHARS = 60;

/** Gives the file's id and, if the path goes that far, its name. */
export const ATTACHED_PATHS = /media\/inbound\/([\da-f-]{36})(?:\/([\p{L}\p{M}\p{N}._-]+))?/gu;

export function attachedPath({ fileId, name }: Pick<ChatFile, "fileId" | "name">): string {
  return `media/inbound/${fileId}/${name}`;
}

/** A sender chooses the name, so it is made one that is harmless in a path, a command and a prompt. */
export function plainName(name: string): string {
  const plain = name.replaceAll(/[^\p{L}\p{M}\p{N}._-]+/gu, "_");
  return (
    Array.from(plain)
      .slice(-NAME_CHARS)
      .join("")
      .replace(/^[.-]+/, "") || "file"
  );
}

export function attachedBlock(file: ChatFile): TextBlock {
  return { type: "text", text: `[Attached file, ${file.bytes} bytes: ${attachedPath(file)}]`, file };
}

export function attachedIds(content: Message["content"]): string[] {
  return content.flatMap((block) => (block.type === "text" && block.file ? [block.file.fileId] : []));
}

/** The blocks for files that a key has uploaded, or otherwise sees. */
export async function attachUploads(ctx: Ctx<KeyActor>, named: Omit<ChatFile, "bytes">[]): Promise<ContentBlock[]> {
  const limit = ctx.app.config.current.limits.chatFileBytes;
  const ids = named.map(({ fileId }) => fileId);
  return (await requireFiles(ctx, ctx.app.db, ids)).map(({ fileId, bytes }, at) => {
    const name = plainName(named[at]?.name ?? "");
    if (bytes <= limit) return attachedBlock({ fileId, name, bytes });
    const rule = "limits.chatFileBytes";
    throw new MusterError("too_large", `${name} is over ${limit} bytes (${rule}).`, { rule });
  });
}

/** Makes the files of a key's messages its task's. An upload has no name until then. */
export async function keepAttached(ctx: Ctx<KeyActor>, tx: Tx, taskId: string, messages: Message[]): Promise<void> {
  const blocks = messages.flatMap((message) => (message.role === "user" ? message.content : []));
  const ids = attachedIds(blocks);
  await requireFiles(ctx, tx, ids);
  useFiles(tx, taskId, ids, false);
  const own = q.updateTable("files").where("owner", "=", ctx.actor.principal.id).where("uploaded", "=", true);
  for (const block of blocks)
    if (block.type === "text" && block.file)
      tx.write(own.set({ name: block.file.name }).where("id", "=", block.file.fileId));
}

/** A session finds the files of its own tasks, and those of the sessions that delegated to it. */
export async function findAttached(app: App, sessionKey: string, fileId: string): Promise<ChatFile | undefined> {
  const [file] = await app.db.query(
    q
      .selectFrom("files as f")
      .innerJoin("fileUses as u", "u.fileId", "f.id")
      .innerJoin("tasks as t", "t.id", "u.taskId")
      .innerJoin("sessions as s", (join) => join.on("s.key", "=", sessionKey))
      .select(({ ref }) => ["f.id as fileId", "f.name", ref("f.bytes").$notNull().as("bytes")])
      .where("f.id", "=", fileId)
      .where("f.bytes", "<=", app.config.current.limits.chatFileBytes)
      .where((eb) => eb.or([eb("t.sessionKey", "=", sessionKey), eb("t.sessionKey", "=", eb.fn.any("s.ancestors"))]))
      .limit(1),
  );
  return file;
}
