import pg from "pg";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf, signIn, trail } from "../support/access.ts";
import { configFor, startGateway, startModel, turn, until } from "../support/index.ts";

const PROVIDER_KEY = "plain-words-that-only-the-config-knows";
const model = await startModel(obedient);
const config = configFor(model, {
  models: { providers: { local: { apiKey: PROVIDER_KEY } } },
  agents: { list: [{ id: "main", default: true }, { id: "other" }] },
});
const gateway = await startGateway({ config });
const { api } = gateway.client;
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const exported = async (query = "") => (await gateway.fetch(`/v1/audit/export?${query}`)).text();
async function inDatabase(statement: string) {
  const db = new pg.Client(gateway.databaseUrl);
  await db.connect();
  await db.query(statement).finally(() => db.end());
}

describe("what is recorded", () => {
  test("each direct call, once, with its actor, outcome and arguments", async () => {
    const { id, key } = await issue(gateway, { name: "ci", role: "invoker", agents: ["main"], tools: ["group:fs"] });
    const parameters = { path: "a.txt", content: "a" };
    const write = { tool: "write", parameters, idempotencyKey: "a" };
    const calls: [object, string, string, object][] = [
      [{ ...write, dryRun: true }, "write", "dry_run", parameters],
      [write, "write", "ok", parameters],
      [write, "write", "replayed", parameters],
      [{ tool: "file_read", args: { path: "a.txt" } }, "read", "ok", { path: "a.txt" }],
      [{ tool: "read", args: { path: "none" } }, "read", "error", { path: "none" }],
      [{ tool: "read", args: { file: 1 } }, "read", "error", { file: 1 }],
      [{ tool: "nothing" }, "nothing", "error", {}],
      [{ tool: "exec", args: { command: "id" } }, "bash", "denied", { command: "id" }],
      [{ ...write, agentId: "other" }, "write", "denied", parameters],
      [{ ...write, sessionKey: "main" }, "write", "error", parameters],
    ];
    for (const [body] of calls) await invoke(gateway, body, { key });
    expect(await trail(gateway, { keyId: id })).toMatchObject(
      calls.map(([, target, outcome, args]) => ({
        action: "tool.call",
        actor: "ci",
        target,
        outcome,
        arguments: args,
      })),
    );
  });

  test("each list, once, whether or not it shared a query", async () => {
    const { id, key } = await issue(gateway, { role: "admin" });
    const calls = Array.from({ length: 90 }, (_, n) =>
      n % 3 === 0
        ? { tool: "conversations_list", args: {} }
        : { tool: "sessions_list", args: { limit: n < 45 ? 1 : n } },
    );
    await Promise.all(calls.map((body) => invoke(gateway, body, { key })));
    await invoke(gateway, { tool: "sessions_list", args: { limit: 100_000 } }, { key });
    const rows = (await api.audit.list.query({ keyId: id, limit: 200 })).items;
    expect(rows.map((row) => `${row.target} ${JSON.stringify(row.arguments)} ${row.outcome}`).toSorted()).toEqual(
      [
        ...calls.map(({ tool, args }) => `${tool} ${JSON.stringify(args)} ok`),
        'sessions_list {"limit":100000} error',
      ].toSorted(),
    );
  });

  test("a list whose row cannot be written is not answered", async () => {
    await inDatabase("ALTER TABLE audit_entries ADD CONSTRAINT refusing CHECK (target <> 'sessions_list') NOT VALID");
    onTestFinished(() => inDatabase("ALTER TABLE audit_entries DROP CONSTRAINT refusing"));
    const response = await gateway.fetch("/tools/invoke", { body: { tool: "sessions_list" } });
    expect(response.status).toBe(500);
    expect(await response.text()).not.toContain("agent:main:main");
  });

  test("a model's calls, with the key behind them", async () => {
    const { id, client } = await issue(gateway, { tools: ["glob"] });
    const task = await turn(
      client,
      "agent:main:run",
      order("glob", { pattern: "*" }) + order("bash", { command: "id" }),
    );
    const common = { actorKind: "session", actor: "agent:main:run", agentId: "main", taskId: task.id };
    expect(await trail(gateway, { keyId: id })).toMatchObject([
      { ...common, target: "glob", outcome: "ok", arguments: { pattern: "*" } },
      { ...common, target: "bash", outcome: "denied", reason: expect.stringContaining("key.tools") },
    ]);
  });

  test("a key's changes", async () => {
    const { id } = await issue(gateway, { role: "invoker" });
    await api.keys.rotate.mutate({ id });
    await api.keys.revoke.mutate({ id });
    await api.keys.revoke.mutate({ id });
    expect(await trail(gateway, { target: id })).toMatchObject([
      { action: "key.create", actor: "admin", arguments: { role: "invoker", tools: [], hostExec: false } },
      { action: "key.rotate" },
      { action: "key.revoke" },
    ]);
  });

  test("a config change, and one that was refused", async () => {
    const latest = async () => (await trail(gateway, { action: "config.change" })).at(-1);
    await gateway.writeConfig(`{ models: { providers: { local: { apiKey: "${PROVIDER_KEY}"`);
    await expect.poll(latest).toMatchObject({ outcome: "error" });
    await gateway.writeConfig({ ...config, limits: { hops: 3 } });
    await expect.poll(latest).toMatchObject({ outcome: "ok", arguments: { changed: ["limits"] } });
  });

  test("a change whose row cannot be written does not happen", async () => {
    const { id, key } = await issue(gateway);
    await inDatabase("ALTER TABLE audit_entries ADD CONSTRAINT broken CHECK (false) NOT VALID");
    const refusals = await Promise.all([
      refusalOf(issue(gateway, { name: "unaudited" })),
      refusalOf(api.keys.rotate.mutate({ id })),
      refusalOf(api.keys.revoke.mutate({ id })),
      refusalOf(api.sessions.patch.mutate({ sessionKey: "agent:main:main", label: "unaudited" })),
    ]).finally(() => inDatabase("ALTER TABLE audit_entries DROP CONSTRAINT broken"));
    for (const { type, message } of refusals) expect([type, message.includes("broken")]).toEqual(["internal", false]);
    expect(JSON.stringify([await api.keys.list.query(), await api.sessions.list.query()])).not.toContain("unaudited");
    expect((await gateway.fetch("/v1/models", { key })).status).toBe(200);
  });
});

describe("what is not", () => {
  test("no secret is in a row or in the log, while hashes and ids stay readable", async () => {
    const { id, key } = await issue(gateway, { hostExec: true });
    const cookie = await signIn(gateway, key);
    const commit = "3f786850e387550fdab836ed7e6dc881de23001b";
    const token = `ghp_${"a1B2".repeat(9)}`;
    const secrets = [key, gateway.adminKey, PROVIDER_KEY, token];
    for (const secret of secrets) {
      const parameters = { command: `echo ${commit} ${id} ${secret}; exit 1`, env: { DB_PASSWORD: "hunter2hunter2" } };
      await invoke(gateway, { tool: "bash", parameters }, { key });
      await turn(gateway.client, "agent:main:leaky", order("bash", parameters) + order("read", { path: secret }));
      await invoke(gateway, { tool: secret }, { key });
      await invoke(gateway, { tool: "read", args: { [secret]: 1 } }, { key });
      await invoke(gateway, {
        tool: "write",
        args: { path: "big", content: `${"x ".repeat(990)}${secret} ${"y ".repeat(20_000)}` },
      });
    }
    await gateway.fetch("/v1/tools", { key: "a-mistyped-password" });
    const everything = ((await exported()) + gateway.output()).toLowerCase().replaceAll(/[_.-]/g, "");
    for (const secret of [...secrets, cookie.split("=")[1]!, "hunter2", "a-mistyped-password"]) {
      expect(everything).not.toContain(secret.toLowerCase().replaceAll(/[_.-]/g, "").slice(0, 16));
    }
    expect(await exported("target=bash")).toContain(`echo ${commit} ${id}`);
  });

  test("an incognito session's arguments, even when the call is refused", async () => {
    const { sessionKey } = await api.sessions.create.mutate({ agentId: "main", incognito: true });
    await turn(gateway.client, sessionKey, order("read", { path: "diary" }));
    const call = { tool: "read", args: { path: "diary" }, sessionKey };
    await invoke(gateway, call);
    await invoke(gateway, { ...call, agentId: "other" });
    expect(await trail(gateway, { sessionKey })).toMatchObject([{ target: "read" }, { target: "read" }]);
    expect(await exported()).not.toContain("diary");
  });

  test("the whole of a long argument", async () => {
    const { taskId } = await invoke(gateway, {
      tool: "write",
      args: { content: "word ".repeat(200_000), path: "long.txt" },
    });
    const [row] = await trail(gateway, { taskId: taskId! });
    expect(row?.arguments).toMatchObject({ path: "long.txt" });
    expect(JSON.stringify(row).length).toBeLessThan(17_000);
  });
});

describe("reading it", () => {
  test("filters and pages agree with an export of several pages", async () => {
    await inDatabase(`
      INSERT INTO audit_entries (at, actor_kind, actor, action, target, outcome)
      SELECT '2001-01-01Z'::timestamptz + n * interval '1 s', 'system', 'system', 'tool.call', 'old', 'ok'
      FROM generate_series(0, 2499) n`);
    const ids = (await exported("target=old"))
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line).id);
    expect(new Set(ids).size).toBe(2500);
    const first = await api.audit.list.query({ target: "old", limit: 3 });
    const second = await api.audit.list.query({ target: "old", limit: 3, cursor: first.nextCursor });
    expect([...first.items, ...second.items].map(({ id }) => id)).toEqual(ids.slice(0, 6));
    expect(await trail(gateway, { since: "2001-01-01T09:00:10+09:00", until: "2001-01-01T00:00:15Z" })).toHaveLength(5);
    expect((await trail(gateway, { action: "audit.export" })).at(-1)?.arguments).toEqual({ target: "old" });
    expect((await gateway.fetch("/v1/audit/export?key=misspelled")).status).toBe(400);
  });

  test.each(["=1+1", "+1", "-1", "@SUM(A1)", '=HYPERLINK("x","y"),=2'])(
    "the name %s is text in a spreadsheet",
    async (name) => {
      const { id, key } = await issue(gateway, { name });
      await invoke(gateway, { tool: "glob", args: { pattern: "a\r\n=1" } }, { key });
      const response = await gateway.fetch(`/v1/audit/export?format=csv&keyId=${id}`);
      const [header, row, ...rest] = Buffer.from(await response.arrayBuffer())
        .toString()
        .split("\r\n");
      expect(header).toMatch(/^\uFEFFid,at,actorKind,actor,/);
      expect(row).toContain(`,"key","'${name.replaceAll('"', '""')}",`);
      expect(rest).toEqual([""]);
    },
  );

  test("an admin is told when it grows", async () => {
    const topics: string[][] = [];
    const subscription = api.system.activity.subscribe(undefined, { onData: ({ changed }) => topics.push(changed) });
    await until(() => topics.length > 0);
    await invoke(gateway, { tool: "sessions_list" });
    await expect.poll(() => topics.slice(1).flat()).toContain("audit");
    subscription.unsubscribe();
  });
});

describe("a prompt file", () => {
  const agentId = "other";
  const read = async () => (await api.agents.files.query({ agentId })).items.find(({ name }) => name === "SOUL.md")!;
  const save = (text: string, baseRevision: string | null) =>
    api.agents.writeFile.mutate({ agentId, name: "SOUL.md", text, baseRevision });
  const rows = () => trail(gateway, { action: "workspace.write", agentId });

  test("is not written if its row cannot be", async () => {
    const before = await read();
    await inDatabase("ALTER TABLE audit_entries ADD CONSTRAINT broken CHECK (action <> 'workspace.write') NOT VALID");
    const refusal = await refusalOf(save("unaudited", before.revision)).finally(() =>
      inDatabase("ALTER TABLE audit_entries DROP CONSTRAINT broken"),
    );
    expect(refusal.type).toBe("internal");
    expect(await read()).toEqual(before);
  });

  test("has a row for a save, and none for a stale edit", async () => {
    const base = (await read()).revision;
    const { revision } = await save("Be kind.", base);
    expect((await refusalOf(save("Be curt.", base))).type).toBe("conflict");
    expect(await rows()).toMatchObject([{ target: "SOUL.md", outcome: "ok", arguments: { revision } }]);
  });

  test("has an error row for each save that lost a race after its row was written", async () => {
    const [base, earlier] = [(await read()).revision, (await rows()).length];
    await Promise.allSettled(["One", "Two", "Three"].map((text) => save(text, base)));
    const added = (await rows()).slice(earlier);
    const revisions = (outcome: string) =>
      added.filter((row) => row.outcome === outcome).map((row) => (row.arguments as { revision: string }).revision);
    expect(revisions("ok").filter((each) => !revisions("error").includes(each))).toEqual([(await read()).revision]);
  });
});
