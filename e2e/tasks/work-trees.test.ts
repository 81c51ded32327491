// What operators, schedules and chats do to a whole tree of work.
import { afterAll, expect, test } from "vitest";
import { Fleet, spawn } from "../support/session-fleet.ts";
import { startTelegram, TELEGRAM_TOKEN } from "../support/chat/telegram.ts";
import { finished, gate, turn, until } from "../support/index.ts";

const telegram = await startTelegram();
const fleet = new Fleet({
  channels: { telegram: { apiRoot: telegram.url, botToken: TELEGRAM_TOKEN, allowFrom: [1] } },
});
afterAll(() => telegram.close());

const HANG = { text: "working", hang: true } as const;
const automation = { name: "job", agentId: "main", schedule: { kind: "interval", everySeconds: 86_400 } } as const;

test("a redelivered result starts a run within the redelivering key's limits", async () => {
  const held = gate();
  const child = fleet.part(async () => (await held.wait(), "the answer"));
  const cue = fleet.steps(spawn(child));
  const root = await turn(fleet.client, fleet.newKey(), cue);
  const [{ id }] = await fleet.childrenOf(root.id);
  await fleet.api.tasks.dismiss.mutate({ id });
  held.open();
  await finished(fleet.client, id);

  await (await fleet.clientWith({ role: "operator", tools: ["read"] })).api.tasks.redeliver.mutate({ id });
  const woken = await until(() => fleet.requestsFor(cue).find(({ lastUser }) => lastUser.includes("the answer")));
  expect(woken.tools).toEqual(["read"]);
});

test("/stop reaches the work beneath a child that has ended its turn", async () => {
  const key = fleet.newKey();
  const root = await turn(fleet.client, key, fleet.steps(spawn(fleet.steps(spawn(fleet.steps(HANG))))));
  const [child] = await fleet.childrenOf(root.id);
  const [grandchild] = await fleet.childrenOf(child.id);
  await fleet.taskWhen(child.id, (task) => task.deliveryStatus === "delivered");
  await until(async () => (await fleet.api.sessions.get.query({ sessionKey: key })).state === "idle");

  expect((await turn(fleet.client, key, "/stop")).result).toBe("Stopped 1 task.");
  expect(await fleet.task(grandchild.id)).toMatchObject({ status: "cancelled", deliveryStatus: "dismissed" });
});

test("a reply that was dismissed halfway is redelivered to its end", async () => {
  const held = gate();
  const start = { text: "A sentence. ".repeat(500), calls: [{ name: "session_status" }] };
  telegram.say(
    1,
    fleet.steps(start, async () => (await held.wait(), "The end.")),
  );
  await held.reached;
  await telegram.texts(1, 2);
  const [{ id }] = (await fleet.api.tasks.list.query({ sessionKey: "agent:main:telegram:default:1" })).items;
  await fleet.api.tasks.dismiss.mutate({ id });
  held.open();
  expect((await finished(fleet.client, id)).deliveryStatus).toBe("dismissed");
  expect(await telegram.texts(1, 2)).toHaveLength(2);

  await fleet.api.tasks.redeliver.mutate({ id });
  await fleet.taskWhen(id, (task) => task.deliveryStatus === "delivered");
  expect((await telegram.texts(1, 3)).at(-1)).toBe("The end.");
});

test("a retry of a firing holds up the next one", async () => {
  let tries = 0;
  const message = fleet.part(() => (++tries === 1 ? { status: 400 } : HANG));
  const { id } = await fleet.api.automations.create.mutate({ ...automation, message });
  const failed = await finished(fleet.client, (await fleet.api.automations.run.mutate({ id })).taskId);
  const retry = await fleet.api.tasks.retry.mutate({ id: failed.id });

  await expect(fleet.api.automations.run.mutate({ id })).rejects.toMatchObject({ data: { type: "conflict" } });
  await fleet.api.tasks.cancel.mutate({ id: retry.id });
});

test("a firing's time limit stops a child that it left running", async () => {
  const message = fleet.steps(spawn(fleet.steps(HANG)));
  const { id } = await fleet.api.automations.create.mutate({ ...automation, message, timeoutSeconds: 600 });
  const { taskId } = await fleet.api.automations.run.mutate({ id });
  const [child] = await fleet.childrenOf(taskId);

  await fleet.taskWhen(child.id, (task) => task.status === "running");
  await finished(fleet.client, taskId);
  await fleet.passTime(600);
  expect((await finished(fleet.client, child.id)).status).toBe("cancelled");
  expect((await fleet.task(taskId)).status).toBe("succeeded");
});
