import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import * as core from "../../src/index.ts";
import { SYSTEM } from "../../src/kernel/context.ts";
import { finishTask } from "../../src/runs/finish.ts";
import { lockSession } from "../../src/sessions/journal.ts";
import { lockTask } from "../../src/tasks/records.ts";
import { sendWebhook } from "../../src/webhooks/send.ts";
import { startCore } from "./harness.ts";

const posts: unknown[] = [];
const receiver = createServer(
  (request, response) => void json(request).then((body) => (posts.push(body), response.end())),
);
await once(receiver.listen(0, "127.0.0.1"), "listening");
afterAll(() => void receiver.close());
const host = `localhost:${(receiver.address() as AddressInfo).port}`;
const { app, admin } = await startCore({ config: { callbacks: { allowedHosts: [host] } } });

async function lostTask(): Promise<{ id: string }> {
  const { taskId, sessionKey } = await core.startTask(admin, { message: "hi", callbackUrl: `http://${host}/` });
  await app.db.transaction(SYSTEM, async (tx) => {
    await lockSession(tx, sessionKey);
    await finishTask(app, tx, await lockTask(tx, taskId), { status: "lost", error: "It kept killing gateways." });
  });
  return { id: taskId };
}

test("a lost task is called back once, however often its job runs", async () => {
  const task = await lostTask();
  await sendWebhook(app, task);
  await sendWebhook(app, task);
  expect(posts.splice(0)).toMatchObject([{ type: "task.lost", data: { ...task, status: "lost" } }]);
});

test("a callback that was dismissed is sent only if it is redelivered", async () => {
  const task = await lostTask();
  await core.dismissDelivery(admin, task);
  await sendWebhook(app, task);
  expect(posts).toEqual([]);
  await core.redeliverTask(admin, task);
  await sendWebhook(app, task);
  expect(posts.splice(0)).toHaveLength(1);
});

test("the address is checked again for each try", async () => {
  const task = await lostTask();
  app.config.current.callbacks.allowedHosts.pop();
  await sendWebhook(app, task);
  expect(await core.getTask(admin, task)).toMatchObject({
    deliveryStatus: "failed",
    deliveryError: expect.stringContaining("callbacks.allowedHosts"),
  });
  expect(posts).toEqual([]);
});
