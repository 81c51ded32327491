import type { ConfigView } from "@muster/protocol";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { invoke, issue, obedient, order, trail } from "../support/access.ts";
import { finished, gate, startGateway, startModel, until } from "../support/index.ts";

type Resolved = { agents: { entries: { main: { skills: string[]; budget: { dailyUsd: number } } } } };

const SECRET = "a-provider-credential-0123456789";
const held = gate();
const model = await startModel(async (request) => {
  if (request.lastUser === "hold") await held.wait();
  return obedient(request);
});
const cost = { input: 1, output: 1 };
const models = [{ id: "small", cost }, { id: "large", cost }, { id: "unpriced" }];
const config = {
  models: { providers: { local: { baseUrl: model.url, api: "openai-completions", apiKey: SECRET, models } } },
  agents: {
    defaults: { model: "local/small" },
    list: [
      { id: "main", tools: { alsoAllow: ["gateway.*"], deny: ["bash"] }, skills: ["a", "b"], budget: { dailyUsd: 5 } },
      { id: "other", tools: { byProvider: { "local/small": { deny: ["write"] } } } },
    ],
  },
};
const gateway = await startGateway({ env: { PRIVATE_NOTE: "only the gateway knows" } });
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { api } = gateway.client;
const current = () => api.config.get.query();
const reset = async () => api.config.set.mutate({ baseRevision: (await current()).revision, document: config });
await reset();
const limited = await issue(gateway, { agents: ["main"] });

const get = async (key?: string) =>
  (await invoke(gateway, { tool: "gateway.config", action: "get" }, { key })).result?.details as ConfigView;
const patch = (change: object, key?: string) =>
  invoke(gateway, { tool: "gateway.config", parameters: { action: "patch", patch: change } }, { key });
const entry = (id: string, settings: object) => ({ agents: { entries: { [id]: settings } } });

test("both tools are off until they are named", async () => {
  for (const tool of ["gateway.config", "gateway.restart"])
    expect(await invoke(gateway, { tool, agentId: "other" })).toMatchObject({ status: 403 });
});

test("an admin gets the masked config, and another key only its own agents", async () => {
  expect(await get()).toEqual(await current());
  expect(JSON.stringify(await get())).not.toContain(SECRET);
  expect((await get(limited.key)).document).toEqual(entry("main", expect.objectContaining({ skills: ["a", "b"] })));
});

test("a patch reaches an agent in the list, and is audited", async () => {
  const settings = { name: "Desk", model: "local/large", thinkingLevel: "low", skills: ["a"], budget: { dailyUsd: 2 } };
  const answer = await patch(entry("main", settings), limited.key);
  expect(JSON.stringify(answer)).not.toContain("other");
  expect((await current()).document).toMatchObject({ agents: { list: [settings, { id: "other" }] } });
  expect((await trail(gateway, { action: "config.change" })).at(-1)).toMatchObject({
    actorKind: "session",
    keyId: limited.id,
  });
  await reset();
});

test.each([
  [entry("main", { name: "${PRIVATE_NOTE}" }), "environment"],
  [entry("main", { tools: { deny: [] } }), "tools"],
  [entry("main", { skills: null }), "narrowed"],
  [entry("main", { budget: { dailyUsd: 6 } }), "lowered"],
  [entry("main", { model: "local/unpriced" }), "with its cost"],
  [entry("other", { model: "local/large" }), "byProvider"],
  [{ agents: { defaults: { model: "local/large" } } }, "byProvider"],
  [entry("new", { name: "New" }), "no agent"],
  [{ models: { providers: { local: { baseUrl: "http://127.0.0.1:9/v1" } } } }, "models"],
])("%j is refused", async (change, cause) => {
  expect(await patch(change)).toMatchObject({ status: 403, error: { message: expect.stringContaining(cause) } });
});

test("a key cannot patch an agent that it is not for, directly or through the defaults", async () => {
  for (const change of [entry("other", { name: "Mine" }), { agents: { defaults: { thinkingLevel: "high" } } }])
    expect((await patch(change, limited.key)).status).toBe(403);
});

test("no series of patches widens anything", async () => {
  const harmless = fc.constantFrom<object[]>(
    { name: "Desk" },
    { name: null },
    { thinkingLevel: "high" },
    { model: "local/large" },
    { model: null },
    { skills: ["b"] },
    { budget: { dailyUsd: 1 } },
  );
  const harmful = fc.constantFrom<object[]>(
    { skills: ["c"] },
    { skills: null },
    { budget: null },
    { budget: { dailyUsd: 9 } },
    { id: "other" },
    { model: { fallbacks: ["local/unpriced"] } },
    { name: "${PRIVATE_NOTE}" },
    { tools: null },
    { default: true },
    { workspace: "/" },
    { runtime: { type: "rpc", command: "sh" } },
    { subagents: { allowAgents: ["*"] } },
  );
  const place = fc.constantFrom<((settings: object) => object)[]>(
    (settings) => entry("main", settings),
    (settings) => entry("MAIN", settings),
    (settings) => ({ agent: settings }),
    (settings) => ({ agents: { defaults: settings } }),
    (settings) => ({ agents: { list: [{ id: "main", ...settings }] } }),
    (settings) => settings,
  );
  const settings = fc.array(fc.oneof(harmless, harmless, harmful), { minLength: 1, maxLength: 2 });
  const guarded = (document: unknown) =>
    JSON.stringify(document, (key, value) =>
      ["name", "model", "thinkingLevel", "skills", "budget"].includes(key) ||
      (key === "agent" && !/tools|workspace|runtime|subagents/.test(JSON.stringify(value)))
        ? undefined
        : value,
    );
  const before = await current();
  await fc.assert(
    fc.asyncProperty(place, settings, async (at, parts) => {
      expect([200, 400, 403]).toContain((await patch(at(Object.assign({}, ...parts)))).status);
      expect(guarded((await current()).document)).toBe(guarded(before.document));
      const { main } = ((await get(limited.key)).document as Resolved).agents.entries;
      expect(["a", "b"]).toEqual(expect.arrayContaining(main.skills));
      expect(main.budget.dailyUsd).toBeLessThanOrEqual(5);
      expect(JSON.stringify(main)).not.toMatch(/unpriced|only the gateway knows/);
    }),
    { seed: 1, numRuns: 60 },
  );
  expect(Number((await current()).revision)).toBeGreaterThan(Number(before.revision) + 2);
  await reset();
});

const starts = () => gateway.output().split("Muster is ready").length - 1;

test("a restart answers first, and running and queued work is all done once", async () => {
  const send = async (message: string) =>
    (await api.sessions.send.mutate({ sessionKey: "agent:main:busy", message })).taskId;
  const taskIds = [await send("hold")];
  await held.reached;
  taskIds.push(await send("next"));
  expect(await invoke(gateway, { tool: "gateway.restart" })).toMatchObject({
    status: 200,
    result: { details: { restarting: true } },
  });
  await until(() => gateway.fetch("/readyz").then(({ ok }) => !ok, Boolean));
  held.open();
  await until(() => starts() === 2);
  for (const id of taskIds) expect(await finished(gateway.client, id)).toMatchObject({ status: "succeeded" });
  expect(model.requests.filter(({ lastUser }) => lastUser === "next")).toHaveLength(1);
});

test("a model that restarts the gateway finishes its turn, and restarts it once", async () => {
  const message = order("gateway_restart", {});
  const { taskId } = await api.sessions.send.mutate({ sessionKey: "agent:main:restart", message });
  await until(() => starts() === 3);
  expect((await finished(gateway.client, taskId)).result).toContain("restarts in a moment");
  expect(await trail(gateway, { taskId, target: "gateway.restart" })).toMatchObject([{ outcome: "ok" }]);
});
