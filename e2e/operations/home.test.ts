// The commands that work on a home: backup, restore, rotate-secret and install.
import { execFile } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, issue, trail } from "../support/access.ts";
import { MUSTER, startProgram } from "../support/cli-process.ts";
import { createDatabase } from "../support/database.ts";
import { configFor, finished, gate, type Gateway, startGateway, startModel, turn } from "../support/index.ts";
import { send, transcript } from "../support/run-probes.ts";
import { privateFolder, ROOT, start } from "../support/start-process.ts";

const run = promisify(execFile);
const held = gate();
const model = await startModel(({ lastUser }) => (lastUser.endsWith("slow") ? held.wait().then(() => "late") : "ok"));
afterAll(() => model.stop());

const muster = (env: NodeJS.ProcessEnv, ...args: string[]) =>
  startProgram(process.execPath, [MUSTER, ...args], env).ended;
const refused = (words: string) => ({ code: 1, stderr: expect.stringContaining(words) });
const DONE = { code: 0, stderr: "" };
const OWN_KEYS = { MUSTER_ADMIN_KEY: undefined, MUSTER_SECRET: undefined };
const read = (...path: string[]) => readFileSync(join(...path), "utf8").trim();
/** For a gateway that made its own admin key. */
function asOwner(gateway: Gateway, home = gateway.home): Gateway {
  const key = read(home, "admin.key");
  return { ...gateway, client: gateway.clientFor(key), fetch: (path, more) => gateway.fetch(path, { key, ...more }) };
}

describe("backup and restore", { timeout: 180_000 }, () => {
  test("one file brings back a busy gateway: its keys, config, workspaces, transcripts and open work", async () => {
    const folder = privateFolder();
    const [file, project, config] = [join(folder, "backup"), join(folder, "a project"), join(folder, "muster.json5")];
    const list = [{ id: "main" }, { id: "apart", workspace: project }];
    writeFileSync(config, JSON.stringify(configFor(model, { agents: { list } })));
    await using started = await startGateway({ privatePostgres: true, env: { ...OWN_KEYS, MUSTER_CONFIG: config } });
    const source = asOwner(started);
    const { key } = await issue(source);
    await turn(source.client, "agent:main:done", "hello");
    for (const { id } of list)
      await invoke(source, { tool: "write", agentId: id, parameters: { path: "note.txt", content: id } });
    const open = await send(source.client, "agent:main:open", "slow");
    await held.reached;
    const from = { MUSTER_HOME: source.home };
    expect(await muster(from, "backup", file)).toMatchObject({ ...DONE, stdout: expect.stringContaining(project) });
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(await muster(from, "backup", file)).toMatchObject(refused("exists"));
    expect(await muster(from, "backup", join(source.home, "backup"))).toMatchObject(refused("inside the home"));
    expect(await muster(from, "restore", file)).toMatchObject(refused("already running"));
    await source.kill();
    held.open();

    const to = { MUSTER_HOME: join(folder, "home"), MUSTER_DATABASE_URL: await createDatabase() };
    writeFileSync(`${file}.cut`, readFileSync(file).subarray(0, 20_000));
    expect(await muster(to, "restore", `${file}.cut`)).toMatchObject(refused("not a whole backup"));
    expect(await muster({ ...to, MUSTER_SECRET: "other" }, "restore", file)).toMatchObject(refused("another secret"));
    expect(await muster(to, "restore", file, "--only", "database")).toMatchObject(refused("MUSTER_SECRET"));
    rmSync(project, { recursive: true });
    writeFileSync(config, `${read(config)} // edited since`);
    const restored = await muster(to, "restore", file);
    expect(restored).toMatchObject(DONE);
    expect(read(config)).toContain("edited since");
    expect(read(/saved copy is (.*)/.exec(restored.stdout)![1]!)).not.toContain("edited since");
    expect(await muster(to, "restore", file)).toMatchObject(refused("not empty"));

    await using copy = await startGateway({ env: { ...OWN_KEYS, ...to, MUSTER_CONFIG: config } });
    const { client } = asOwner(copy, source.home);
    expect(await transcript(copy.clientFor(key), "agent:main:done")).toEqual(["user: hello", "assistant: ok"]);
    expect([read(to.MUSTER_HOME, "workspaces/main/note.txt"), read(project, "note.txt")]).toEqual(["main", "apart"]);
    expect(await finished(client, open, 60)).toMatchObject({ status: "succeeded", attempts: 2 });
  });
});

describe("rotate-secret", () => {
  /** Each file that seals something, with the columns that it goes to. The next test needs a value in each column. */
  const SEALED: Record<string, string[]> = {
    "automations/check-settings.ts": ["automations.secret"],
    "config/managed/save.ts": ["config_revisions.sealed"],
    "secrets/manage.ts": ["secrets.sealed"],
    "tools/outside/mcp-oauth.ts": ["mcp_sign_ins.credentials"],
    "tools/outside/mcp-sign-in.ts": ["mcp_sign_ins.credentials", "mcp_sign_ins.pending"],
    "versions/store.ts": ["agent_versions.sealed"],
    // These two give it to a client, and store nothing.
    "people/single-sign-on.ts": [],
    "turns/history.ts": [],
    "secrets/rotate.ts": [],
  };

  async function query(databaseUrl: string | undefined, text: string) {
    const client = new pg.Client(databaseUrl);
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }

  /** What is sealed anywhere in the database, in a column of any type. */
  async function sealedIn(databaseUrl: string | undefined): Promise<{ place: string; value: string }[]> {
    const tables = await query(databaseUrl, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
    const cells = tables.map(
      ({ tablename }) =>
        `SELECT '${tablename}.' || c.key AS place, c.value::text FROM ${tablename} t, json_each(to_json(t)) c`,
    );
    return query(
      databaseUrl,
      `SELECT * FROM (${cells.join(" UNION ALL ")}) cells WHERE value ~ 'v1[.][\\w+/]{16}[.]' ORDER BY place`,
    );
  }

  test("every place that seals something is known here", async () => {
    const { stdout } = await run("grep", ["-rlF", "--include=*.ts", ".seal(", "."], {
      cwd: join(ROOT, "packages/core/src"),
    });
    expect(stdout.match(/(?<=^\.\/).+/gm)?.toSorted()).toEqual(Object.keys(SEALED).toSorted());
  });

  test("every sealed column moves to the new secret, the old one is refused, and a rotation that was cut short ends", async () => {
    await using gateway = await startGateway({ env: { MUSTER_SECRET: undefined } });
    const { databaseUrl, home, client } = gateway;
    await client.api.config.patch.mutate({ patch: configFor(model) });
    await client.api.secrets.set.mutate({ name: "TOKEN", value: "x7Kq92mZp4Lw81vR", hosts: ["example.com"] });
    const hook = { name: "hook", message: "hello", secret: "Rt5Yb83hw71LqZk8" };
    const { hookPath } = await client.api.automations.create.mutate({
      ...hook,
      schedule: { kind: "webhook", auth: "bearer" },
    });
    await turn(client, "agent:main:main", "hello");
    const first = read(home, "secret.key");
    await query(
      databaseUrl,
      "INSERT INTO mcp_sign_ins (id, credentials, pending) SELECT 'x', sealed, sealed FROM secrets",
    );
    const before = await sealedIn(databaseUrl);
    expect(new Set(before.map(({ place }) => place))).toEqual(new Set(Object.values(SEALED).flat()));

    const env = { MUSTER_HOME: home, MUSTER_DATABASE_URL: databaseUrl };
    const rotate = (more = {}) => muster({ ...env, ...more }, "gateway", "rotate-secret");
    const elsewhere = { MUSTER_HOME: privateFolder(), MUSTER_SECRET: first, MUSTER_NEW_SECRET: "n".repeat(32) };
    expect(await rotate(elsewhere)).toMatchObject(refused("Stop every gateway first"));
    await gateway.kill("SIGTERM");
    expect(await rotate({ ...elsewhere, MUSTER_SECRET: "wrong" })).toMatchObject(refused("another secret"));
    expect(await rotate({ ...elsewhere, MUSTER_NEW_SECRET: "short" })).toMatchObject(refused("needs 32"));
    expect(await rotate()).toMatchObject(DONE);
    const second = read(home, "secret.key");
    expect(second).not.toBe(first);
    const after = await sealedIn(databaseUrl);
    expect(after.map(({ place }) => place)).toEqual(before.map(({ place }) => place));
    expect(after.filter(({ value }) => before.some((each) => each.value === value))).toEqual([]);

    // As a crash after the commit leaves the home.
    copyFileSync(join(home, "secret.key"), join(home, "secret.key.next"));
    writeFileSync(join(home, "secret.key"), first);
    await expect(gateway.restart()).rejects.toThrow("To finish it: muster gateway rotate-secret");
    expect(await rotate()).toMatchObject(DONE);
    expect([read(home, "secret.key"), existsSync(join(home, "secret.key.next"))]).toEqual([second, false]);

    expect(await rotate({ ...elsewhere, MUSTER_SECRET: second })).toMatchObject(DONE);
    await expect(gateway.restart()).rejects.toThrow("belongs to another secret");
    writeFileSync(join(home, "secret.key"), elsewhere.MUSTER_NEW_SECRET);
    await gateway.restart();
    expect((await turn(client, "agent:main:main", "hello")).result).toBe("ok");
    expect((await gateway.fetch(hookPath!, { key: hook.secret, body: {} })).ok).toBe(true);
    expect(await trail(gateway, { action: "gateway.rotate_secret" })).toHaveLength(2);
  });
});

describe("gateway install", () => {
  const ODD = `a "b" $c %d \\e <f> & 'g'`;
  function shell() {
    const HOME = privateFolder();
    const settings = { MUSTER_HOME: join(HOME, "100% a home"), MUSTER_PORT: "0", OPENAI_API_KEY: ODD };
    return { HOME, ...settings, MUSTER_KEY: "the CLI's", DEPLOY: "kept", UNRELATED: "left" };
  }

  test("systemd accepts the unit, and its command and variables start a gateway", async () => {
    const env = { ...shell(), MUSTER_DATABASE_URL: await createDatabase() };
    const install = (...more: string[]) => muster(env, "gateway", "install", "--user", "--for", "systemd", ...more);
    expect(await install("--env", "ABSENT")).toMatchObject(refused("no ABSENT"));
    const { stdout } = await install("--env", "DEPLOY");
    expect(stdout).toContain("systemctl --user enable muster");
    expect(await install()).toMatchObject(refused("--force"));

    const file = join(env.HOME, ".config/systemd/user/muster.service");
    expect(await run("systemd-analyze", ["verify", "--recursive-errors=no", file])).toEqual({ stdout: "", stderr: "" });
    const setting = (name: string) => new RegExp(`^${name}=(.*)`, "m").exec(read(file))![1]!.replaceAll("%%", "%");
    const variables = setting("EnvironmentFile");
    expect(statSync(variables).mode & 0o777).toBe(0o600);
    expect(read(variables)).not.toMatch(/MUSTER_KEY|UNRELATED/);
    const script = `set -a; . "$0"; printf '%s\\n' "$OPENAI_API_KEY $DEPLOY"; exec ${setting("ExecStart")}`;
    const service = start({}, { cwd: setting("WorkingDirectory"), command: ["sh", "-c", script, variables] });
    await service.ready();
    service.child.kill("SIGTERM");
    expect(await service.ended).toMatchObject({ code: 0, output: expect.stringContaining(`${ODD} kept\n`) });
    expect(existsSync(join(env.MUSTER_HOME, "admin.key"))).toBe(true);
  });

  test("launchd's file is a property list that keeps the variables", async () => {
    const env = shell();
    mkdirSync(env.MUSTER_HOME);
    expect(await muster(env, "gateway", "install", "--user", "--for", "launchd")).toMatchObject(DONE);
    const [file, binary] = [join(env.HOME, "Library/LaunchAgents/muster.gateway.plist"), join(env.HOME, "binary")];
    expect(statSync(file).mode & 0o777).toBe(0o600);
    await run("plistutil", ["-i", file, "-o", binary, "-f", "bin"]);
    for (const text of ["bplist00", "ProgramArguments", MUSTER, ODD]) expect(read(binary)).toContain(text);
  });
});
