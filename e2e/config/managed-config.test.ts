import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { issue, refusalOf, trail } from "../support/access.ts";
import { configFor, type Gateway, type Model, startGateway, startModel, turn, until } from "../support/index.ts";

// Plain words, so that only knowing them, and not their shape, can hide them.
const [KEY, NEW_KEY, HEADER, FROM_ENV] = ["heliotrope marmalade", "tangerine-walrus", "quince-badger", "damson-otter"];
const SECRETS = new RegExp([KEY, NEW_KEY, HEADER, FROM_ENV].join("|"));
let model: Model;
let gateway: Gateway;
let second: Gateway;
let api: Gateway["client"]["api"];

beforeAll(async () => {
  model = await startModel(({ model: name, headers }) =>
    name === "refusing" ? { status: 401, text: `bad key ${headers.authorization}` } : `from ${name}`,
  );
  gateway = await startGateway({ env: { LAB_TOKEN: FROM_ENV } });
  second = await startGateway({ databaseUrl: gateway.databaseUrl, env: { LAB_TOKEN: FROM_ENV } });
  api = gateway.client.api;
});

afterAll(() => Promise.all([gateway?.stop(), second?.stop(), model?.stop()]));

function saveLab(settings: object = {}) {
  const all = { baseUrl: model.url, apiKey: KEY, headers: { "x-team": HEADER }, ...settings };
  return api.providers.save.mutate({ id: "lab", settings: all, defaultModel: "one" });
}

function muster(args: string[], env: NodeJS.ProcessEnv = {}) {
  const options = { env: { PATH: process.env.PATH, MUSTER_URL: gateway.url, MUSTER_KEY: gateway.adminKey, ...env } };
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(
      process.execPath,
      [join(import.meta.dirname, "../../bin/muster.mjs"), ...args],
      options,
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

test("first run: a provider is tested, saved and used with no restart", async () => {
  expect(await api.config.get.query()).toMatchObject({ source: "database", revision: "0", document: {} });
  expect((await turn(gateway.client, "agent:main:first", "hi")).error).toContain("No model is set");

  const settings = { baseUrl: model.url, apiKey: NEW_KEY };
  const refused = await api.providers.test.mutate({ id: "lab", model: "refusing", settings });
  expect(refused).toMatchObject({ ok: false, error: expect.stringMatching(/401.*bad key Bearer \[redacted\]/) });
  expect(await api.providers.test.mutate({ id: "lab", model: "one", settings })).toMatchObject({ ok: true });
  expect((await api.config.get.query()).revision).toBe("0");

  await saveLab();
  expect(await turn(gateway.client, "agent:main:first", "hi")).toMatchObject({
    result: "from one",
    configRevision: "1",
  });
  expect(model.requests.at(-1)?.headers).toMatchObject({ authorization: `Bearer ${KEY}`, "x-team": HEADER });
  // Only one of the two has called the model.
  for (const { client } of [gateway, second]) {
    const provider = async (name: string) =>
      (await client.api.providers.list.query()).items.find(({ id }) => id === name);
    await expect.poll(() => provider("lab")).toMatchObject({ configured: true, credential: "accepted" });
    expect(await provider("anthropic")).toMatchObject({ credential: "missing" });
  }
});

test("an agent's changes are revisions with an author, a diff and a rollback, and each task names its own", async () => {
  await saveLab();
  const { client } = await issue(gateway, { name: "editor", role: "admin" });
  const created = await client.api.agents.create.mutate({ id: "scout", settings: { model: "lab/two" } });
  const before = await turn(client, "agent:scout:a", "hi");
  const edited = await client.api.agents.update.mutate({ id: "scout", settings: { model: "lab/three" } });
  expect(await turn(client, "agent:scout:a", "hi")).toMatchObject({
    result: "from three",
    configRevision: edited.revision,
  });
  expect(await api.tasks.get.query({ id: before.id })).toMatchObject({
    result: "from two",
    configRevision: created.revision,
  });
  expect((await api.agents.settings.query({ agentId: "scout" })).settings).toEqual({ model: "lab/three" });

  expect((await api.config.revisions.query({ limit: 2 })).items).toMatchObject([
    { revision: edited.revision, author: "editor", summary: "Edit agent scout" },
    { revision: created.revision, author: "editor", summary: "Add agent scout" },
  ]);
  expect((await api.config.diff.query({ revision: edited.revision })).diff).toMatch(/^-.*lab\/two"\n\+.*lab\/three"$/m);
  await api.config.rollback.mutate({ revision: created.revision });
  expect((await turn(client, "agent:scout:a", "hi")).result).toBe("from two");

  expect(await refusalOf(api.agents.create.mutate({ id: "scout" }))).toMatchObject({ type: "conflict" });
  expect((await refusalOf(api.agents.remove.mutate({ id: "main" }))).message).toContain("default agent");
  expect((await refusalOf(api.providers.remove.mutate({ id: "lab" }))).message).toContain('uses "lab"');
  expect(await refusalOf(api.providers.remove.mutate({ id: "absent" }))).toMatchObject({ type: "not_found" });
  await api.agents.remove.mutate({ id: "scout" });
  expect((await api.agents.list.query()).items).toMatchObject([{ id: "main", isDefault: true }]);
});

test("F1: a stale, half-written or invalid edit is refused, and the last good config keeps serving", async () => {
  const stale = await saveLab();
  const { revision: baseRevision } = await api.config.patch.mutate({ patch: { limits: { hops: 7 } } });
  const refusals = await Promise.all([
    refusalOf(api.config.set.mutate({ baseRevision: stale.revision, document: {} })),
    refusalOf(api.config.set.mutate({ baseRevision, document: "{ agents: { list: [" })),
    refusalOf(api.config.patch.mutate({ patch: { tools: { deni: ["bash"] } } })),
  ]);
  expect(refusals).toMatchObject([
    { type: "conflict", message: expect.stringContaining(`now at revision ${baseRevision}`) },
    { type: "invalid_request", message: expect.stringContaining("ends before it is complete") },
    { type: "invalid_request", message: expect.stringContaining("tools.deni") },
  ]);
  expect(await turn(gateway.client, "agent:main:f1", "hi")).toMatchObject({
    result: "from one",
    configRevision: baseRevision,
  });
});

test("F1: a config file is never written, and a half-written one leaves the last good one serving", async () => {
  await using filed = await startGateway({ config: configFor(model) });
  const { config, system } = filed.client.api;
  const { revision, source } = await config.get.query();
  expect(source).toBe("file");
  expect((await refusalOf(config.patch.mutate({ patch: { limits: { hops: 3 } } }))).message).toContain("never writes");
  const next = JSON.stringify(configFor(model, { agents: { defaults: { model: "local/next" } } }));
  await filed.writeConfig(next.slice(0, 60));
  await until(async () => (await system.info.query()).config?.error);
  expect(await turn(filed.client, "agent:main:a", "hi")).toMatchObject({
    result: "from small",
    configRevision: revision,
  });
  await filed.writeConfig(next);
  await until(async () => (await config.get.query()).revision !== revision);
  expect((await turn(filed.client, "agent:main:a", "hi")).result).toBe("from next");
});

test("a change reaches a second gateway, and edits made on both at once all hold", async () => {
  const { revision } = await api.config.patch.mutate({ patch: { limits: { hops: 8 } } });
  await until(async () => (await second.client.api.config.get.query()).revision === revision);

  const ids = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(ids.map((id, index) => (index % 2 ? gateway : second).client.api.agents.create.mutate({ id })));
  for (const { client } of [gateway, second]) {
    const listed = async () => (await client.api.agents.list.query()).items.map(({ id }) => id).toSorted();
    await expect.poll(listed).toEqual([...ids, "main"]);
  }
  const baseRevision = (await api.config.get.query()).revision;
  const rivals = [gateway, second].map(({ client }, index) =>
    client.api.config.patch.mutate({ baseRevision, patch: { limits: { hops: 20 + index } } }),
  );
  expect((await Promise.allSettled(rivals)).map(({ status }) => status).toSorted()).toEqual(["fulfilled", "rejected"]);
});

test("credentials are encrypted at rest and are in no view, diff, audit row, error or log", async () => {
  const view = await saveLab();
  expect(view.document).toMatchObject({ models: { providers: { lab: { apiKey: "[redacted]" } } } });
  await api.config.set.mutate({ baseRevision: view.revision, document: { ...view.document, limits: { hops: 4 } } });
  await turn(gateway.client, "agent:main:keys", "hi");
  expect(model.requests.at(-1)?.headers.authorization).toBe(`Bearer ${KEY}`);

  const rotated = await saveLab({ apiKey: NEW_KEY });
  expect((await api.config.diff.query({ revision: rotated.revision })).diff).toContain('"[redacted] (changed)"');
  expect(JSON.stringify(await saveLab({ apiKey: "${LAB_TOKEN}" }))).toContain("${LAB_TOKEN}");
  await turn(gateway.client, "agent:main:keys", "/model lab/refusing");
  const failed = await turn(gateway.client, "agent:main:keys", "hi");
  expect(model.requests.at(-1)?.headers.authorization).toBe(`Bearer ${FROM_ENV}`);

  const revisions = (await api.config.revisions.query()).items;
  const answers = await Promise.all([
    ...revisions.map(({ revision }) => api.config.diff.query({ revision })),
    second.client.api.config.get.query(),
    api.providers.list.query(),
    trail(gateway, {}),
    refusalOf(api.agents.update.mutate({ id: "main", settings: { model: "${LAB_TOKEN}" } })),
    refusalOf(api.providers.save.mutate({ id: "lab", settings: { apiKey: [KEY] } })),
    refusalOf(api.providers.save.mutate({ id: "other", settings: { baseUrl: model.url, apiKey: "[redacted]" } })),
  ]);
  expect(JSON.stringify([rotated, failed, revisions, answers, gateway.output(), second.output()])).not.toMatch(SECRETS);
  expect(await trail(gateway, { action: "config.change" })).toHaveLength(revisions.length);

  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  const { rows } = await database
    .query(
      `SELECT query_to_xml(format('SELECT t::text FROM %I t', tablename), true, false, '')::text AS dump
       FROM pg_tables WHERE schemaname = 'public'`,
    )
    .finally(() => database.end());
  expect(JSON.stringify(rows)).toContain("Set provider lab");
  expect(JSON.stringify(rows)).not.toMatch(SECRETS);
});

test("only an admin reads or changes the config", async () => {
  const operator = (await issue(gateway)).client.api;
  const calls = [
    operator.config.get.query(),
    operator.config.revisions.query(),
    operator.config.diff.query({ revision: "1" }),
    operator.config.patch.mutate({ patch: {} }),
    operator.config.rollback.mutate({ revision: "0" }),
    operator.config.import.mutate({ text: "{}", dryRun: true }),
    operator.agents.create.mutate({ id: "mine" }),
    operator.providers.test.mutate({ id: "lab", model: "one" }),
  ];
  expect((await Promise.all(calls.map(refusalOf))).map(({ type }) => type)).toEqual(calls.map(() => "forbidden"));
});

describe("muster config", () => {
  test("import reports what it took, what it left and what differs, and a dry run changes nothing", async () => {
    const file = join(gateway.home, "openclaw.json");
    const written = {
      wizard: { lastRunMode: "local" },
      models: { providers: { lab: { baseUrl: model.url, apiKey: KEY }, far: { baseUrl: "https://models.invalid" } } },
      agents: {
        defaults: { model: { primary: "lab/imported", fallbacks: ["openai/small"] }, workspace: "desk" },
        list: [{ id: "main" }, { id: "watch" }],
      },
      talk: { apiKey: HEADER },
    };
    await writeFile(file, `\uFEFF// Saved on Windows\r\n${JSON.stringify(written)}\r\n`);
    const { revision } = await api.config.get.query();

    const dry = await muster(["config", "import", file, "--dry-run", "--json"]);
    expect(JSON.parse(dry.stdout)).toEqual({
      baseRevision: (await api.config.get.query()).revision,
      took: expect.arrayContaining(["models.providers.lab", "agents.defaults.model", "agents.list[1] (watch)"]),
      left: [expect.stringMatching(/^wizard: /), expect.stringMatching(/^talk: /)],
      differences: expect.arrayContaining([expect.stringMatching(/^tools\.exec\.ask: /)]),
      problems: [expect.stringContaining("OPENAI_API_KEY"), expect.stringContaining("models.providers.far.apiKey")],
      revision: null,
    });
    expect((await api.config.get.query()).revision).toBe(revision);

    const real = await muster(["config", "import", file]);
    expect(real.stdout).toContain(`The config is now revision ${Number(revision) + 1}.`);
    expect(real.stdout).toContain("it is ignored:\n    wizard\n    talk\n");
    expect(real.stdout + dry.stdout).not.toMatch(SECRETS);
    expect((await api.agents.list.query()).items[0]).toMatchObject({
      model: "lab/imported",
      workspace: join(gateway.home, "desk"),
    });
  });

  test("schema finds the local gateway, and the admin key in its home", async () => {
    await writeFile(join(gateway.home, "admin.key"), `${gateway.adminKey}\n`);
    const env = { MUSTER_URL: "", MUSTER_KEY: "", MUSTER_HOME: gateway.home, MUSTER_PORT: new URL(gateway.url).port };
    expect(JSON.parse((await muster(["config", "schema"], env)).stdout)).toEqual(await api.config.schema.query());
  });

  test.each([
    [["import", "absent.json"], {}, "Cannot read absent.json"],
    [["schema"], { MUSTER_KEY: "wrong" }, "key"],
    [["schema"], { MUSTER_URL: "localhost:18789" }, "MUSTER_URL must look like"],
    [["schema"], { MUSTER_KEY: "", MUSTER_HOME: import.meta.dirname }, "Set MUSTER_KEY"],
  ])("%j with %j fails in one line", async (args, env, cause) => {
    const { code, stdout, stderr } = await muster(["config", ...args], env);
    expect({ code, stdout, lines: stderr.trim().split("\n") }).toEqual({
      code: 1,
      stdout: "",
      lines: [expect.stringContaining(cause)],
    });
  });
});

test("a run starts under the latest revision, though no gateway has been told of it", async () => {
  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  const { rows } = await database
    .query(
      `INSERT INTO config_revisions (id, sealed, author, summary)
       SELECT (SELECT max(id) + 1 FROM config_revisions), sealed, author, summary FROM config_revisions WHERE id = 1
       RETURNING id::text`,
    )
    .finally(() => database.end());
  expect(await turn(gateway.client, "agent:main:untold", "hi")).toMatchObject({
    result: "from one",
    configRevision: rows[0].id,
  });
});
