import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { cancelTask, createSession, startTask, uploadFile } from "../../src/index.ts";
import { guestFolderOf } from "../../src/tools/guest-folder.ts";
import { startEraser } from "../../src/worker/eraser.ts";
import { startRetention } from "../../src/worker/retention.ts";
import { startCore } from "./harness.ts";

const { app, admin, newKey } = await startCore({ config: { limits: { retainSessionDays: 1, unusedUploadBytes: 10 } } });
const upload = (text: string, ctx = admin) => uploadFile(ctx, Readable.from([Buffer.from(text)]), text.length);

test("a key's unused uploads are bounded, and one that a task takes no longer counts", async () => {
  const runner = await newKey({ role: "runner" });
  const { fileId } = await upload("12345678", runner);
  await expect(upload("abc", runner)).rejects.toMatchObject({ extras: { rule: "limits.unusedUploadBytes" } });
  await startTask(runner, { message: "stays", files: [{ path: "kept", fileId }] });
  await expect(upload("abc", runner)).resolves.toMatchObject({ bytes: 3 });
});

test("a deleted session takes with it its files, its guest's folder, and nothing that other work uses", async () => {
  const { fileId } = await upload("shared");
  const files = [{ path: "shared", fileId }];
  const old = await startTask(admin, { message: "goes", files: [...files, { path: "own", text: "own" }] });
  await cancelTask(admin, { id: old.taskId });
  await startTask(admin, { message: "stays", files });
  const { sessionKey } = await createSession(admin, { incognito: false });
  const agent = app.config.current.agents.get("main")!;
  const [gone, kept] = [guestFolderOf(agent, sessionKey), guestFolderOf(agent, "agent:main:main")];
  for (const folder of [gone, kept]) await mkdir(folder, { recursive: true });
  await app.db.pool.query(`
    UPDATE sessions SET last_active_at = now() - interval '2 days';
    UPDATE tasks SET finished_at = finished_at - interval '2 days';
    UPDATE files SET keep_until = now() - interval '1 hour'`);
  startRetention(app);
  startEraser(app, "home");
  const ids = async () =>
    (await app.db.pool.query("SELECT id FROM files WHERE owner = $1", [admin.actor.principal.id])).rows;
  await expect.poll(ids, { timeout: 15_000 }).toEqual([{ id: fileId }]);
  await expect.poll(() => [existsSync(gone), existsSync(kept)]).toEqual([false, true]);
});
