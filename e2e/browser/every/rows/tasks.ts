import { expect } from "@playwright/test";
import { channelIn } from "../../../support/chat/index.ts";
import { startTelegram } from "../../../support/chat/telegram.ts";
import { finished, turn, until } from "../../../support/index.ts";
import { has, ONE_WAY, sender } from "../row-helpers.ts";
import type { Given, Row, Rows } from "../world.ts";

async function failure({ api, gateway, id }: Given) {
  const task = await turn(gateway.client, `agent:main:${id}`, `${id} fail`);
  return { at: `/tasks?id=${task.id}`, id: task.id, read: () => api.tasks.get.query({ id: task.id }) };
}

async function undelivered(given: Given) {
  const { api, gateway, receiver, id } = given;
  const { write } = await sender(given, true);
  await receiver.texts(id);
  receiver.answers.set(id, [{ status: 403 }]);
  const { taskId } = await write();
  await finished(gateway.client, taskId);
  const status = async () => (await api.tasks.get.query({ id: taskId })).deliveryStatus;
  await until(async () => (await status()) === "failed");
  return { task: `/tasks?id=${taskId}`, outbox: "/conversations?view=outbox&status=failed", status };
}

/** A row for an action on a task whose result could not be delivered. */
function delivery(page: "task" | "outbox", becomes: string): Row {
  return async (given) => {
    const made = await undelivered(given);
    return { at: made[page], done: has(made.status, becomes) };
  };
}

export const rows: Rows = {
  async "sender.makeGuest"(given) {
    const { at, read } = await sender(given, false);
    return { at, done: has(read, [{ owner: false, approvedBy: expect.any(String) }]) };
  },
  async "sender.deny"(given) {
    const { at, read } = await sender(given, false);
    return { at, done: has(read, []) };
  },
  async "sender.makeOwner"(given) {
    const { at, read } = await sender(given, true);
    return { at, via: ["Make owner"], theirs: ONE_WAY, done: has(read, [{ owner: true }]) };
  },
  async "sender.revoke"(given) {
    const { at, read } = await sender(given, true);
    return { at, via: ["Revoke"], theirs: ONE_WAY, done: has(read, []) };
  },
  async "channel.reconnect"({ api, gateway, id }) {
    const telegram = await startTelegram();
    const setAccount = async (account: object | undefined) => {
      const { document, revision } = await api.config.get.query();
      const channels = { ...(document.channels as object), telegram: account };
      await api.config.set.mutate({ document: { ...document, channels }, baseRevision: revision });
    };
    await setAccount({ apiRoot: telegram.url, botToken: `701:revoked-${id}` });
    await channelIn(gateway, "failed");
    return {
      at: "/conversations?view=channels",
      async done() {
        expect((await api.audit.list.query({ action: "channel.reconnect" })).items).toHaveLength(1);
        await setAccount(undefined);
        telegram.close();
      },
    };
  },
  "outbox.redeliver": delivery("outbox", "delivered"),
  "outbox.dismiss": delivery("outbox", "dismissed"),
  "task.redeliver": delivery("task", "delivered"),
  "task.dismiss": delivery("task", "dismissed"),

  async "task.cancel"({ api, id }) {
    const { taskId } = await api.sessions.send.mutate({ sessionKey: `agent:main:${id}`, message: "hang" });
    return { at: `/tasks?id=${taskId}`, done: has(() => api.tasks.get.query({ id: taskId }), { status: "cancelled" }) };
  },
  async "task.retry"(given) {
    const { at, read } = await failure(given);
    return { at, done: has(read, { retriedAs: expect.any(String) }) };
  },
  async "task.dismissFailure"(given) {
    const { at, read } = await failure(given);
    return { at, done: has(read, { failureDismissedBy: expect.any(String) }) };
  },
  async "task.restoreFailure"(given) {
    const { at, id, read } = await failure(given);
    await given.api.ledger.dismissFailure.mutate({ id });
    return { at, done: has(async () => (await read()).failureDismissedBy, undefined) };
  },
  async "tasks.bulk"(given) {
    const { read } = await failure(given);
    return {
      at: `/tasks?sessionKey=agent:main:${given.id}`,
      via: ["Retry matching"],
      theirs: "It acts on the tasks that it counted.",
      async done() {
        await has(read, { retriedAs: expect.any(String) })();
        await expect(given.page.getByText("Retried 1 task.")).toBeVisible();
      },
    };
  },
};
