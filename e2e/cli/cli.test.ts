import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { cliFor } from "../support/cli-process.ts";
import { configFor, startGateway, startModel } from "../support/index.ts";

const model = await startModel(({ model: name }) =>
  name === "locked" ? { status: 401, text: "bad key" } : { text: "ok", usage: { input: 110_000, output: 1 } },
);
const gateway = await startGateway();
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { api } = gateway.client;
await api.config.patch.mutate({ patch: configFor(model) });
const { muster, json, start } = cliFor(gateway);

describe("tools", () => {
  test("invoke passes on a command's streams and exit code, in a replay too", async () => {
    const args = ["tools", "invoke", "bash", "command=printf a=b; echo oops >&2; exit 7", "--idempotency-key", "k"];
    expect(await muster(...args)).toEqual({ code: 7, stdout: "a=b", stderr: "oops\n" });
    expect(await muster(...args)).toEqual({ code: 7, stdout: "a=b", stderr: "oops\n" });
  });

  test("invoke prints an own tool's JSON once, whatever its fields are called", async () => {
    const printed = '{"stdout": "x", "timedOut": true}';
    const report = { description: "d", command: ["printf", "%s", printed] };
    await api.config.patch.mutate({ patch: { tools: { custom: { report } } } });
    expect(await muster("tools", "invoke", "report")).toEqual({ code: 0, stdout: printed, stderr: "" });
    await api.config.patch.mutate({ patch: { tools: { custom: null } } });
  });

  test("invoke takes JSON from stdin, and a dry run runs nothing", async () => {
    await start(["tools", "invoke", "write", "path=note.txt", "--params", "-"], {}, '\uFEFF{"content": "kept"}').ended;
    expect((await muster("tools", "invoke", "bash", "command=rm note.txt", "--dry-run")).stdout).toContain(
      "nothing was run",
    );
    expect(await muster("tools", "invoke", "read", "path=note.txt")).toEqual({ code: 0, stdout: "kept\n", stderr: "" });
  });

  test("explain names the rule, and list shows what a key may call", async () => {
    const made = await muster("keys", "create", "ci", "--role", "invoker", "--tools", "read, glob");
    const asKey = { MUSTER_KEY: made.stdout.trim() };
    expect((await start(["tools"], asKey).ended).stdout.match(/^\S+/gm)).toEqual(["NAME", "read", "glob"]);
    expect((await start(["tools", "explain", "write"], asKey).ended).stdout).toMatch(/^write +no +key\.tools/m);
    expect((await start(["tools", "invoke", "glob", "pattern=*"], asKey).ended).code).toBe(0);
    await muster("keys", "revoke", /Key (\S+)\./.exec(made.stderr)![1]!);
    expect((await start(["tools"], asKey).ended).code).toBe(1);
  });
});

test.each([
  [["tools", "invoke", "bash", "command=sleep 60", "timeoutSeconds:=0.1"], 124, "timed out"],
  [["tools", "invoke", "absent"], 125, "absent"],
  [["tools", "invoke", "bash", "ls"], 2, "name=text"],
  [["tasks", "list", "--status", "done"], 1, "status"],
  [["tasks", "lsit"], 2, "lsit"],
  [["agent"], 2, "--message"],
  [["agent", "-m", "hi", "--agent", "nobody"], 1, "Its agents: main"],
  [["logs", "--agent", "nobody"], 1, "nobody"],
  [["config", "set", "agents.list.0.id", "x"], 2, "item of a list"],
])("%j exits %i and names the cause", async (args, code, cause) => {
  expect(await muster(...args)).toEqual({ code, stdout: "", stderr: expect.stringContaining(cause) });
});

test.each([
  ["gateway status", /^ready +yes$/m],
  ["agents", /^main +yes +local\/small/m],
  ["sessions", /^agent:main:main +idle/m],
  ["sessions status agent:main:main", /^model +local\/small$/m],
  ["tasks --limit 1", /^ID +KIND +STATUS.*\n\S+ +tool .*\n$/],
  ["keys", /ci +invoker/],
  ["auth-profiles list", /^local +untested/m],
  ["logs --agent main", /agent:main:main +tool\.call +read ok/],
  ["config get tools.exec.ask", /^off\n$/],
  ["config history", /^1 /m],
  ["devices invite", /^link +http/m],
  ["devices", /^$/],
  ["senders", /^$/],
])("%s answers a person", async (line, expected) => {
  expect(await muster(...line.split(" "))).toMatchObject({ code: 0, stdout: expect.stringMatching(expected) });
});

test("an automation takes a webhook with a secret that is made for it, and a chat as its destination", async () => {
  const create = ["automations", "create", "deploys", "-m", "hi", "--webhook", "bearer", "--filter", "payload.ok=true"];
  expect((await muster(...create, "--to", "webhook:crew")).stderr).toContain("No chat crew on webhook");
  const ops = { secret: "the-secret-of-the-account", url: "http://127.0.0.1:9" };
  await api.config.patch.mutate({ patch: { channels: { webhook: { accounts: { ops } } } } });
  const place = { agentId: "main", channel: "webhook", account: "ops", kind: "direct", peerId: "crew" } as const;
  const { conversationRef } = await api.conversations.open.mutate(place);
  const made = await json(...create, "--to", "webhook:crew");
  expect(made).toMatchObject({ conversationRef, schedule: { filter: { "payload.ok": ["true"] } } });
  const post = (token: string) =>
    fetch(gateway.url + made.hookPath, { method: "POST", headers: { authorization: `Bearer ${token}` }, body: "{}" });
  expect([(await post("wrong")).status, (await post(made.secret)).status]).toEqual([401, 200]);
  await muster("automations", "remove", made.id);
  await api.config.patch.mutate({ patch: { channels: null } });
});

test("agents, settings and automations can be made and removed", async () => {
  await muster("agents", "create", "helper", "--model", "local/small");
  await muster("config", "set", "limits.commandSeconds", "30");
  expect((await api.config.get.query()).document.limits).toEqual({ commandSeconds: 30 });
  const { id } = await json("automations", "create", "yearly", "-m", "hi", "--agent", "helper", "--cron", "0 0 1 1 *");
  expect((await json("automations", "pause", id)).state).toBe("paused");
  await muster("automations", "remove", id);
  await muster("agents", "remove", "helper");
  expect((await api.automations.list.query()).items).toEqual([]);
  expect((await api.agents.list.query()).items).toMatchObject([{ id: "main" }]);
});

test("dashboard's link signs in once, as the caller's own key and no other", async () => {
  const { key } = await api.keys.create.mutate({ name: "reader", role: "viewer" });
  const link = (await start(["dashboard"], { MUSTER_KEY: key }).ended).stdout.trim();
  const [cookie] = (await fetch(link, { redirect: "manual" })).headers.get("set-cookie")!.split(";");
  const info = await gateway.fetch("/trpc/system.info", { key: null, headers: { cookie: cookie! } });
  expect(await info.json()).toMatchObject({ result: { data: { you: { name: "reader" } } } });
  expect((await fetch(link, { redirect: "manual" })).headers.get("location")).toBe("/?link=expired");
  await expect(gateway.clientFor(key).api.auth.link.mutate({ key: gateway.adminKey })).rejects.toThrow("own key");
});

test("a client command loads no server code", async () => {
  const [hook, list] = [join(gateway.home, "hook.mjs"), join(gateway.home, "loaded")];
  await writeFile(
    hook,
    `import { registerHooks } from "node:module";
    import { appendFileSync } from "node:fs";
    registerHooks({ load(url, context, next) {
      const loaded = next(url, context);
      appendFileSync(${JSON.stringify(list)}, String(loaded.source ?? ""));
      return loaded;
    } });`,
  );
  expect(
    (await start(["tools", "invoke", "bash", "command=true"], { NODE_OPTIONS: `--import=${hook}` }).ended).code,
  ).toBe(0);
  const loaded = await readFile(list, "utf8");
  expect(["auth-profiles", "FST_ERR", "graphile_worker", "ZodError"].filter((word) => loaded.includes(word))).toEqual([
    "auth-profiles",
  ]);
});

describe("doctor", () => {
  type Finding = { status: string; check: string; message: string; fix?: string };
  const problemsIn = ({ findings }: { findings: Finding[] }) =>
    findings
      .filter(({ status }) => status !== "ok")
      .map(({ status, check, message, fix }) => `${status} ${check}: ${message} ${fix}`);

  test("passes a sound gateway", async () => {
    const { code, stdout } = await muster("doctor", "--probe");
    expect(stdout.match(/^(?!ok ).+/gm)).toBeNull();
    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringContaining("main: network: local/small answered"),
    });
  });

  test("names each fault with its fix", async () => {
    const workspace = join(gateway.home, "a-file");
    await writeFile(workspace, "");
    const skill = join(gateway.workspace("main"), "skills/deploy");
    await mkdir(skill, { recursive: true });
    await writeFile(
      join(skill, "SKILL.md"),
      '---\nname: deploy\ndescription: d\nmetadata: {"openclaw": {"requires": {"bins": ["no-such-bin"]}}}\n---\n',
    );
    const ship = { description: "d", command: ["no-such-program"] };
    await api.config.patch.mutate({
      patch: {
        models: {
          providers: { other: { baseUrl: model.url, api: "openai-completions", apiKey: "not-the-right-key" } },
        },
        agents: {
          list: [
            { id: "main", thinkingLevel: "high" },
            {
              id: "broken",
              workspace,
              model: "other/locked",
              sandbox: { mode: "non-main" },
              tools: { deny: ["*"], custom: { ship } },
            },
            { id: "keyless", model: "openai/small" },
          ],
        },
      },
    });
    await (await gateway.client.send({ sessionKey: "agent:main:big", message: "hi" })).wait();
    await api.providers.test.mutate({ id: "other", model: "locked" });
    const { code, stdout } = await muster("doctor", "--json");
    expect(code).toBe(1);
    expect(problemsIn(JSON.parse(stdout))).toEqual(
      [
        /^warn skills: deploy lacks.*no-such-bin.* Install/,
        /^warn context: agent:main:big .*\/compact/,
        /^warn tokens: .*thinkingLevel/,
        /^fail credentials: other rejected.*models\.providers\.other\.apiKey/,
        /^warn abilities: other\/locked: its window is unknown.*contextWindow .*models\.providers\.other\.models/,
        /^fail workspace: .*a-file is not a folder.*chown/,
        /^fail programs: .*no-such-program.* Install/,
        /^fail sandbox: .*Start Docker/,
        /^warn policy: .* 0 of .*tools\.deny/,
        /^fail model: .*OPENAI_API_KEY/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test("tells a wrong key, another server and a stopped gateway apart", async () => {
    const examine = async (env: NodeJS.ProcessEnv) =>
      problemsIn(JSON.parse((await start(["doctor", "--json"], env).ended).stdout));
    expect(await examine({ MUSTER_KEY: "wrong" })).toEqual([expect.stringMatching(/^fail access: .*MUSTER_KEY/)]);
    const file = join(gateway.home, "half.json5");
    await writeFile(file, "{ agents: ");
    const local = { MUSTER_KEY: "", MUSTER_HOME: gateway.home, MUSTER_CONFIG: file };
    expect((await examine({ ...local, MUSTER_URL: model.url }))[0]).toContain("is not a gateway");
    await gateway.kill("SIGTERM");
    expect(await examine(local)).toEqual([
      expect.stringMatching(/^fail gateway: .*ECONNREFUSED.*muster gateway run/),
      expect.stringMatching(/^fail config: .*1:11.*half\.json5/),
    ]);
    const others = await Promise.all([muster("gateway", "status"), muster("agent", "-m", "hi"), muster("tasks")]);
    expect(others.map(({ code }) => code)).toEqual([3, 3, 3]);
  });
});
