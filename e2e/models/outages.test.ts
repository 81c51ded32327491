import { afterAll, expect, test } from "vitest";
import { cliFor } from "../support/cli-process.ts";
import { issue } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, type Script, startGateway, startModel, turn, until } from "../support/index.ts";

/** By model. Each has an agent and a provider of the same name, so that one test's outage is not another's. */
const scripts: Record<string, Script> = {};
const NAMES = ["lone", "named", "poison", "chat", "mend", "first", "second", "private", "summary", "cancel"];
const asked: { model: string; at: number }[] = [];
const model = await startModel((request) => {
  asked.push({ model: request.model, at: Date.now() });
  return scripts[request.model]?.(request) ?? "answered";
});
const receiver = await startReceiver();
const config = configFor(model, {
  models: {
    providers: Object.fromEntries(
      NAMES.map((id) => [
        id,
        { baseUrl: model.url, models: [{ id, contextWindow: id === "summary" ? 20_000 : 128_000 }] },
      ]),
    ),
  },
  agents: {
    list: [
      { id: "main" },
      ...NAMES.map((id) => ({
        id,
        model: { primary: `${id}/${id}`, fallbacks: id === "first" ? ["second/second"] : [] },
      })),
    ],
  },
  channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url } } } },
  bindings: [{ agentId: "chat", match: { channel: "webhook" } }],
  limits: { modelCallsPerRun: 3 },
});
const gateway = await startGateway({ config });
const { client } = gateway;
const { api } = client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
});

const DOWN = { status: 503, text: "upstream is restarting" };
const timesOf = (name: string) => asked.filter((each) => each.model === name).map(({ at }) => at);
const send = async (agent: string, message = "hi", session = "main") =>
  (await api.sessions.send.mutate({ sessionKey: `agent:${agent}:${session}`, message })).taskId;
const parked = (id: string, reader = api) =>
  until(async () => {
    const task = await reader.tasks.get.query({ id });
    return task.waitingOn === "model" && task;
  });

test.concurrent("a run waits out an outage, says why, and uses no attempt and none of its model calls", async () => {
  scripts.lone = () => DOWN;
  const cli = cliFor(gateway).start(["agent", "--agent", "lone", "-m", "hi"]);
  const { id } = await until(async () => (await api.tasks.list.query({ agentId: "lone" })).items[0]);
  const reason = expect.stringMatching(/^lone\/lone at .* answered 503: upstream is restarting$/);
  expect(await parked(id)).toMatchObject({ status: "running", waitReason: reason });
  expect((await api.ledger.counts.query()).outages).toContainEqual({
    model: "lone/lone",
    tasks: 1,
    reason,
    since: expect.any(String),
  });
  const stranger = await issue(gateway, { role: "viewer", agents: ["main"] });
  expect((await stranger.client.api.ledger.counts.query()).outages).toEqual([]);
  const behind = await send("lone", "next");

  await until(() => timesOf("lone").length >= 5, 30_000);
  delete scripts.lone;
  const { code, stdout, stderr } = await cli.ended;
  expect([code, stdout]).toEqual([0, "answered\n"]);
  expect(stderr.match(/Waiting for the model: lone\/lone .* 503: upstream is restarting/g)).toHaveLength(1);
  expect(await finished(client, id)).toMatchObject({ status: "succeeded", attempts: 1, waitingOn: null, cost: 0 });
  expect((await finished(client, behind)).status).toBe("succeeded");
  const { steps } = await api.ledger.waterfall.query({ id });
  expect(steps.map(({ name }) => name)).toEqual([
    "Waiting in the queue",
    "lone/lone",
    "Waiting for the model",
    "lone/lone",
  ]);
});

test.concurrent("the wait that a provider names holds for every task", async () => {
  scripts.named = () => (timesOf("named").length === 1 ? { status: 429, text: "Try again in 6s." } : "answered");
  const first = await send("named");
  await parked(first);
  const second = await send("named", "hi", "other");
  for (const id of [first, second]) expect((await finished(client, id)).status).toBe("succeeded");
  const [refused, ...later] = timesOf("named");
  expect(later.map((at) => at - refused! >= 6000)).toEqual([true, true]);

  scripts.named = () => ({ status: 429, headers: { "retry-after": "86400" } });
  expect(await turn(client, "agent:named:main", "a wait that no run can last out")).toMatchObject({ status: "failed" });
  delete scripts.named;
  expect((await turn(client, "agent:named:main", "holds nobody")).status).toBe("succeeded");
});

test.concurrent("requests that always fail hold up no other", async () => {
  scripts.poison = ({ lastUser }) => (lastUser === "poison" ? { status: 500 } : "answered");
  const poisons = await Promise.all(["a", "b", "c", "d"].map((name) => send("poison", "poison", name)));
  await Promise.all(poisons.map((id) => parked(id)));
  for (const name of ["e", "f", "g"])
    expect((await turn(client, `agent:poison:${name}`, "hi")).status).toBe("succeeded");
  for (const id of poisons) expect((await api.tasks.cancel.mutate({ id })).status).toBe("cancelled");
});

test.concurrent("a chat sender is told once, without the provider's words, and then answered", async () => {
  scripts.chat = () => DOWN;
  await hook(gateway, { conversation: "dm", sender: "dm", text: "hello" });
  await receiver.texts("dm");
  const tries = timesOf("chat").length;
  await until(() => timesOf("chat").length > tries + 1);
  delete scripts.chat;
  const [notice, answer] = await receiver.texts("dm", 2);
  expect([notice, answer]).toEqual([
    expect.stringMatching(/^Waiting for the model, which is not available/),
    "answered",
  ]);
  expect(notice).not.toMatch(/127\.0|upstream/);
});

test.concurrent("choosing another model ends the wait, whatever the first one named", async () => {
  scripts.mend = () => ({ status: 429, headers: { "retry-after": "3000" } });
  const id = await send("mend");
  await parked(id);
  await api.sessions.patch.mutate({ sessionKey: "agent:mend:main", model: "local/small" });
  expect(await finished(client, id)).toMatchObject({ status: "succeeded", model: "local/small" });
});

test.concurrent("with fallbacks, a run waits for those that may come back, and a tool runs once", async () => {
  const call = { calls: [{ name: "glob", args: { pattern: "*" } }] };
  scripts.first = ({ lastToolResult }) =>
    lastToolResult === undefined ? call : timesOf("first").length < 5 ? DOWN : "back";
  scripts.second = () => ({ status: 401 });
  const task = await turn(client, "agent:first:main", "hi");
  expect(task).toMatchObject({ status: "succeeded", result: "back" });
  expect(timesOf("second")).toHaveLength(1);
  expect((await api.audit.list.query({ taskId: task.id, action: "tool.call" })).items).toHaveLength(1);
});

test.concurrent("a provider's words about a private request reach no other task, nor the ledger", async () => {
  scripts.private = ({ lastUser }) => ({ status: 429, text: `Could not do "${lastUser}". Try again in 900s.` });
  const { sessionKey } = await api.sessions.create.mutate({ agentId: "private", incognito: true });
  const { taskId } = await api.sessions.send.mutate({ sessionKey, message: "my salary" });
  const tasks = [await parked(taskId), await parked(await send("private"))];
  for (const { waitReason } of tasks) expect(waitReason).toMatch(/^private\/private at \S+ answered 429$/);
});

test.concurrent("an outage does not turn a summary into an extract", async () => {
  const long = "Nothing much happened today. ".repeat(800);
  await turn(client, "agent:summary:main", long);
  scripts.summary = () => DOWN;
  const id = await send("summary", long);
  await parked(id);
  scripts.summary = ({ system }) => (system.startsWith("Summarize") ? "THE SUMMARY" : "answered");
  expect((await finished(client, id)).status).toBe("succeeded");
  const { compactions } = await api.sessions.history.query({ sessionKey: "agent:summary:main" });
  expect(compactions).toMatchObject([{ summary: "THE SUMMARY", error: null }]);
});

test.concurrent("a run that is cancelled while it waits asks no more", async () => {
  scripts.cancel = () => DOWN;
  const id = await send("cancel");
  await parked(id);
  await api.tasks.cancel.mutate({ id });
  // Those who wait take turns to ask, so the tries of another show that its turn has come and gone.
  const other = await send("cancel", "still waiting", "other");
  const askers = () => model.requests.filter((each) => each.model === "cancel").map(({ lastUser }) => lastUser);
  await until(() => askers().filter((text) => text === "still waiting").length >= 4, 60_000);
  expect(askers().slice(-3)).toEqual(Array(3).fill("still waiting"));
  await api.tasks.cancel.mutate({ id: other });
});

test("a named wait outlasts a restart, and the wait has a limit", async () => {
  const [held] = (await api.tasks.list.query({ agentId: "private", status: "running" })).items;
  await gateway.kill();
  await gateway.restart();
  scripts.lone = () => DOWN;
  const id = await send("lone");
  const tries = timesOf("lone").length;
  await until(() => timesOf("lone").length > tries + 2);
  await parked(await send("private", "hi", "late"));
  expect(timesOf("private")).toHaveLength(1);

  await gateway.applyConfig({ ...config, limits: { modelOutageSeconds: 1 } });
  expect((await finished(client, held!.id)).status).toBe("failed");
  expect(await finished(client, id)).toMatchObject({
    status: "failed",
    error: expect.stringContaining("answered 503"),
  });
  expect((await api.ledger.waterfall.query({ id: held!.id })).explanation?.cause).toContain(
    "limits.modelOutageSeconds",
  );
});
