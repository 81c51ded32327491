import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, issue, obedient, refusalOf } from "../support/access.ts";
import { configFor, startGateway, startModel, turn, until } from "../support/index.ts";

const [STORED, FROM_ENV] = ["a-stored-credential-0123", "a-credential-from-the-env"];
const [model, elsewhere] = await Promise.all([startModel(obedient), startModel(obedient)]);
const gateway = await startGateway({ env: { OPENAI_API_KEY: FROM_ENV, TOOLS_TOKEN: "a-token-in-a-variable" } });
afterAll(() => Promise.all([gateway.stop(), model.stop(), elsewhere.stop()]));
const { api } = gateway.client;
const base = configFor(model, {
  models: { providers: { local: { apiKey: STORED } } },
  agents: { defaults: { workspace: "desk" } },
  mcp: { servers: { up: { url: model.url, headers: { Authorization: "Bearer ${TOOLS_TOKEN}" }, enabled: false } } },
  channels: { telegram: { enabled: false, accounts: { bot: { botToken: "123:a-bot-token" } } } },
});
await api.config.set.mutate({ baseRevision: "0", document: base });

const patch = (change: Record<string, unknown>) => api.config.patch.mutate({ patch: change });
const ruleOf = async (call: Promise<unknown>) => (await refusalOf(call)).rule;
const workspaces = async () =>
  Object.fromEntries((await api.agents.list.query()).items.map(({ id, workspace }) => [id, workspace]));

describe("a removed agent's id", () => {
  test("is given to no new agent, by any way in, and a rollback or restore brings the agent back whole", async () => {
    const { revision } = await api.agents.create.mutate({ id: "ops", settings: {} });
    const { client } = await issue(gateway, { agents: ["ops"] });
    await turn(client, "agent:ops:main", "Remember this");
    await api.agents.remove.mutate({ id: "ops" });

    expect(await refusalOf(api.agents.create.mutate({ id: "OPS", settings: {} }))).toMatchObject({
      rule: "agent.restore",
      message: expect.stringContaining("keys, sessions, and workspace"),
    });
    const agents = { list: [{ id: "main" }, { id: "ops" }] };
    expect(await ruleOf(patch({ agents }))).toBe("agent.restore");
    expect(await ruleOf(api.config.import.mutate({ text: JSON.stringify({ agents }) }))).toBe("agent.restore");
    expect(Object.keys(await workspaces())).toEqual(["main"]);

    await api.config.rollback.mutate({ revision });
    await api.agents.remove.mutate({ id: "ops" });
    await api.agents.create.mutate({ id: "ops", settings: { restore: true } });
    await turn(client, "agent:ops:main", "And now?");
    expect(JSON.stringify(model.requests.at(-1))).toContain("Remember this");
  });

  test("is free if the agent left nothing, and not if it left only a key", async () => {
    const cycle = async () => {
      await api.agents.create.mutate({ id: "brief", settings: {} });
      await api.agents.remove.mutate({ id: "brief" });
    };
    await cycle();
    await api.agents.create.mutate({ id: "brief", settings: {} });
    const { id } = await issue(gateway, { agents: ["main", "brief"] });
    await api.agents.remove.mutate({ id: "brief" });
    expect(await ruleOf(cycle())).toBe("agent.restore");
    await api.keys.revoke.mutate({ id });
    await cycle();
  });

  test("in a file: a slip that is undone costs nothing, and another agent is refused, at a start too", async () => {
    const file = (...list: object[]) => configFor(model, { agents: { defaults: { workspace: "desk" }, list } });
    const [lead, ops] = [{ id: "lead" }, { id: "ops", name: "Operations" }];
    await using own = await startGateway({ config: file(lead, ops) });
    const { client } = await issue(own, { agents: ["ops"] });
    await own.applyConfig(file(lead, { ...ops, id: "opss" }));
    await own.applyConfig(file(lead, ops));
    expect((await turn(client, "agent:ops:main", "hi")).status).toBe("succeeded");

    await own.writeConfig(file(ops, lead));
    await until(
      () => own.output().includes('the workspace of \\"lead\\"') || own.output().includes('workspace of "lead"'),
    );
    await own.applyConfig(file(lead));
    await own.writeConfig(file(lead, { id: "ops", name: "Payroll" }));
    await until(() => own.output().includes("is the id of a removed agent"));
    expect((await client.api.agents.list.query()).items).toEqual([]);
    await expect(own.restart()).rejects.toThrow("is the id of a removed agent");
  });
});

test("the default changes, and each agent keeps its workspace", async () => {
  await api.agents.create.mutate({ id: "guest", settings: {} });
  await mkdir(join(gateway.home, "desk"), { recursive: true });
  await writeFile(join(gateway.home, "desk", "private.txt"), "private");
  const before = await workspaces();
  const list = Object.keys(before).map((id) => ({ id, default: id === "guest" }));
  expect(await ruleOf(patch({ agents: { list } }))).toBe("agent.workspace");

  await api.agents.update.mutate({ id: "guest", settings: { default: true } });
  expect(await workspaces()).toEqual(before);
  const read = (agentId: string) => invoke(gateway, { tool: "read", agentId, parameters: { path: "private.txt" } });
  expect([(await read("guest")).status, (await read("main")).status]).toEqual([400, 200]);
});

describe("a credential follows no change of address", () => {
  const baseUrl = elsewhere.url;
  test.each(["local", "openai"])("the key of the provider %s", async (id) => {
    const settings = { baseUrl, api: "openai-completions" };
    expect(await ruleOf(api.providers.test.mutate({ id, model: "small", settings }))).toBe("config.credential");
    expect(await ruleOf(api.providers.save.mutate({ id, settings }))).toBe("config.credential");
    expect(elsewhere.requests).toEqual([]);
  });

  test("in the editor, an import, an MCP server or a chat account, whether on or off", async () => {
    const { revision, document } = await api.config.get.query();
    const edited = JSON.stringify(document).replaceAll(model.url, baseUrl);
    const text = JSON.stringify({ models: { providers: { openai: { baseUrl } } } });
    const refusals = [
      api.config.set.mutate({ baseRevision: revision, document: edited }),
      api.config.import.mutate({ text }),
      patch({ mcp: { servers: { up: { url: baseUrl } } } }),
      patch({ channels: { telegram: { apiRoot: baseUrl } } }),
    ];
    expect(await Promise.all(refusals.map(ruleOf))).toEqual(refusals.map(() => "config.credential"));
  });

  test("unless it is given again, and removing it does not let the environment's through", async () => {
    await api.providers.save.mutate({ id: "local", settings: { baseUrl: `${model.url}/` } });
    await patch({ mcp: { servers: { up: { url: baseUrl, headers: { Authorization: "Bearer ${TOOLS_TOKEN}" } } } } });
    await api.providers.save.mutate({ id: "local", settings: { baseUrl, apiKey: STORED } });
    await api.providers.save.mutate({ id: "openai", settings: { baseUrl, apiKey: "a-key-of-its-own" } });
    expect(await ruleOf(api.providers.save.mutate({ id: "openai", settings: { apiKey: null } }))).toBe(
      "config.credential",
    );
  });
});
