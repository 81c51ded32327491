import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, readFile, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Client } from "@muster/client";
import type { Task } from "@muster/protocol";
import pg from "pg";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { issue, obedient, order, refusalOf } from "../support/access.ts";
import { serve } from "../support/chat/server.ts";
import { startEngine, TEST_IMAGE } from "../support/docker.ts";
import { startRepository } from "../support/git.ts";
import { configFor, gate, type Gateway, type Script, startGateway, startModel, until } from "../support/index.ts";

const scripts = new Map<string, Script>();
const model = await startModel((request) => (scripts.get(request.messages[0]?.text ?? "") ?? obedient)(request));
const repository = await startRepository({
  "a.txt": "one\n",
  "old.txt": "old\n",
  "AGENTS.md": "Words of the checkout",
  ".gitignore": "*.log\n",
  "outputs/tracked.txt": "from the repository\n",
});
const config = configFor(model, {
  tools: {
    exec: { ask: "elevated" },
    custom: { where: { description: "Says where it runs", command: ["sh", "./where.sh"] } },
  },
  callbacks: { allowedHosts: ["127.0.0.1"] },
  git: { allowedHosts: [repository.host] },
  limits: { fileBytes: 3_000_000, taskFiles: 20, gitOutageSeconds: 6, repositoryBytes: 2_000_000 },
  agents: { list: [{ id: "main", default: true, subagents: { allowAgents: ["helper"] } }, { id: "helper" }] },
});
const gateway = await startGateway({ config });
afterAll(() => Promise.all([gateway.stop(), model.stop(), repository[Symbol.asyncDispose]()]));
const runner = await issue(gateway, { role: "runner", agents: ["main"] });

type Input = Partial<Parameters<Client["api"]["tasks"]["start"]["mutate"]>[0]>;
const bash = (command: string) => order("bash", { command });
const start = async (message: string, input: Input = {}, client = gateway.client) =>
  (await client.api.tasks.start.mutate({ message, ...input })).taskId;
const run = async (message: string, input: Input = {}, client = gateway.client) =>
  client.waitForTask(await start(message, input, client));
const at = (ref?: string) => ({ git: { url: repository.url, ref } });
const folderOf = (id: string, on = gateway) => join(on.home, "workspaces/.tasks", id, "work");

async function filesOf(task: Task, on: Gateway = gateway): Promise<Record<string, string>> {
  const texts = task.files.map(async ({ path, url }) => [path, await (await on.fetch(url)).text()]);
  return Object.fromEntries(await Promise.all(texts));
}

function upload(body: RequestInit["body"], key = runner.key, headers = {}): Promise<Response> {
  const init = { method: "POST", body, duplex: "half", headers: { authorization: `Bearer ${key}`, ...headers } };
  return fetch(`${gateway.url}/v1/files`, init as RequestInit);
}

async function query(text: string, values: unknown[] = []) {
  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  return (await database.query(text, values).finally(() => database.end())).rows;
}

describe("files", () => {
  test("go in by text or upload, and come out of outputs/ byte for byte", async () => {
    const data = Buffer.from(Array.from({ length: 1_300_000 }, (_, index) => (index * 7919) % 251));
    const { fileId } = (await (await upload(data)).json()) as { fileId: string };
    const files = [
      { path: "./in/data.bin", fileId },
      { path: "note é.html", text: "<script>alert(1)</script>\0" },
      { path: "empty", text: "" },
    ];
    const task = await run(bash("cp in/data.bin *.html empty outputs/"), { files }, runner.client);
    expect(task.files.map(({ path, bytes }) => [path, bytes])).toEqual([
      ["outputs/data.bin", data.length],
      ["outputs/empty", 0],
      ["outputs/note é.html", 26],
    ]);
    const [binary, empty, page] = await Promise.all(task.files.map(({ url }) => gateway.fetch(url, runner)));
    expect(Buffer.from(await binary!.arrayBuffer()).equals(data)).toBe(true);
    expect(await empty!.text()).toBe("");
    expect(Object.fromEntries(page!.headers)).toMatchObject({
      "content-type": "application/octet-stream",
      "content-disposition": `attachment; filename="note _.html"; filename*=UTF-8''note%20%C3%A9.html`,
      "content-security-policy": "sandbox; default-src 'none'",
    });

    const url = task.files[0]!.url;
    const [other, viewer] = [await issue(gateway, { role: "runner" }), await issue(gateway, { role: "viewer" })];
    expect((await gateway.fetch(url, other)).status).toBe(404);
    expect((await gateway.fetch(url, viewer)).status).toBe(403);
    expect((await upload("x", viewer.key)).status).toBe(403);
    expect(await refusalOf(start("hi", { files }, other.client))).toMatchObject({ type: "not_found" });
    const audit = await gateway.client.api.audit.list.query({ keyId: runner.id });
    expect(audit.items.map(({ action }) => action)).toEqual(expect.arrayContaining(["file.upload", "file.download"]));
  });

  test("an upload past the limit is refused and leaves nothing, whether or not it names its size", async () => {
    const big = Buffer.alloc(3_000_001);
    for (const body of [big, new Blob([big]).stream()])
      expect(await (await upload(body)).json()).toMatchObject({ error: { rule: "limits.fileBytes" } });
    expect(await query("SELECT FROM files WHERE bytes IS NULL")).toEqual([]);
    expect((await upload(new FormData())).status).toBe(400);
  });

  test("equal uploads of one key share an id, so that a repeated start is the same request", async () => {
    const other = await issue(gateway, { role: "runner" });
    const answers = [runner, runner, other].map(async ({ key }) => (await upload("same", key)).json());
    const [first, second, others] = await Promise.all(answers);
    expect(second).toEqual(first);
    expect(others).not.toEqual(first);
    expect(await (await upload("{}", runner.key, { "content-type": "application/json" })).json()).toMatchObject({
      bytes: 2,
    });
  });

  test.each([["../x"], ["/x"], ["a//b"], [".GIT/config"], ["a\\b"], ["a", "A"], ["a/b", "a"]])(
    "the paths %s are refused",
    async (...paths) => {
      const files = paths.map((path) => ({ path, text: "" }));
      expect(await refusalOf(start("hi", { files }))).toMatchObject({ type: "invalid_request" });
    },
  );

  test("what cannot be kept is named, and no link leads outside", async () => {
    const outside = join(gateway.home, "outside.txt");
    await writeFile(outside, "not for tasks");
    const make = `cd outputs; ln -s ${outside} link; ln -s ${gateway.home} dir; mkfifo pipe; truncate -s 4M big; echo hi >../in; ln -s ../in inner`;
    const task = await run(bash(make));
    expect(await filesOf(task)).toEqual({ "outputs/inner": "hi\n" });
    for (const name of ["link", "dir", "pipe", "big"]) expect(task.notices?.join()).toContain(`outputs/${name} (`);
    const swapped = await run(bash(`rmdir outputs; ln -s ${gateway.home} outputs`));
    expect(swapped).toMatchObject({ files: [], notices: [expect.stringContaining("outside")] });
    const many = await run(bash("cd outputs; touch $(seq 25)"));
    expect([many.files.length, many.notices]).toEqual([20, [expect.stringContaining("limits.taskFiles")]]);
  });

  test("a task that fails or is cancelled keeps what it had made", async () => {
    const writes = { calls: [{ name: "write", args: { path: "outputs/half", content: "half" } }] };
    scripts.set("fails", ({ lastToolResult }) => (lastToolResult ? { status: 400 } : writes));
    expect(await run("fails")).toMatchObject({ status: "failed", files: [{ path: "outputs/half" }] });
    const held = gate();
    scripts.set("hangs", ({ lastToolResult }) => (lastToolResult ? held.wait().then(() => "late") : writes));
    const id = await start("hangs");
    await held.reached;
    await gateway.client.api.tasks.cancel.mutate({ id });
    expect(await gateway.client.waitForTask(id)).toMatchObject({
      status: "cancelled",
      files: [{ path: "outputs/half" }],
    });
  });

  test("so does one that is stopped while it waits, and its callback has them", async () => {
    const posts: unknown[] = [];
    const receiver = await serve(({ body }) => (posts.push(JSON.parse(body)), {}));
    onTestFinished(() => receiver.close());
    const calls = [
      { name: "write", args: { path: "outputs/half", content: "half" } },
      { name: "bash", args: { command: "true", elevated: true } },
    ];
    scripts.set("asks", () => ({ calls }));
    const id = await start("asks", { callbackUrl: receiver.url });
    await until(async () => (await gateway.client.api.tasks.get.query({ id })).waitingOn === "approval");
    await gateway.client.api.tasks.cancel.mutate({ id });
    expect(await filesOf(await gateway.client.waitForTask(id))).toEqual({ "outputs/half": "half" });
    await expect
      .poll(() => posts, { timeout: 20_000 })
      .toMatchObject([{ type: "task.cancelled", data: { files: [{ path: "outputs/half" }] } }]);
  });
});

test.each([
  ["history", randomBytes(2_500_000).toString("base64")],
  ["files", "0".repeat(2_500_000)],
])("a repository whose %s would be over the limit is refused", async (what, text) => {
  await using large = await startRepository({ large: text });
  const { error } = await run("unasked", { git: { url: large.url } });
  expect(error).toContain(`${what} would take over 2000000 bytes (limits.repositoryBytes)`);
});

describe("a folder", () => {
  test("lets a command switch to a branch whose dotfiles differ", async () => {
    await using dotted = await startRepository({ ".npmrc": "old\n" });
    await dotted.commit("next", { ".npmrc": "new\n", ".vscode/settings.json": "{}\n" });
    const task = await run(bash("git checkout -q next && git status -s && cat .npmrc"), { git: { url: dotted.url } });
    expect(task.result?.trim()).toBe("new");
    expect((await filesOf(task))["changes.diff"]).toContain("+++ b/.vscode/settings.json");
  });

  test("is shared with children under any agent, and with nothing else", async () => {
    const child = order("sessions_spawn", { agentId: "helper", task: bash("cp mine outputs/by-child") });
    const task = await run(child, { files: [{ path: "mine", text: "first secret" }] });
    expect(await filesOf(task)).toEqual({ "outputs/by-child": "first secret" });
    expect(task.treeCost).toBeCloseTo(task.cost + 2 * 0.0004, 6);

    const path = join(folderOf(task.id), "mine");
    expect(existsSync(path)).toBe(true);
    for (const message of [order("read", { path }), bash(`cat ${path} ../../${task.id}/work/mine; ls ..`)]) {
      const chat = await (await gateway.client.send({ sessionKey: "agent:main:main", message })).wait();
      for (const { result } of [await run(message), chat]) expect(result).not.toMatch(/first secret|state\.json/);
    }
  });

  test("has the agent's prompt files, skills and scripts, and never a checkout's", async () => {
    const workspace = gateway.workspace("main");
    await mkdir(join(workspace, "skills/review"), { recursive: true });
    await writeFile(join(workspace, "AGENTS.md"), "Words of the agent");
    await writeFile(join(workspace, "private.txt"), "the owner's own");
    await writeFile(join(workspace, "skills/review/SKILL.md"), "---\nname: review\ndescription: Reviews\n---\nBe kind");
    const skill = join(workspace, "skills/review/SKILL.md");
    for (const message of [
      order("read", { path: skill }),
      order("read", { path: "skills/review/SKILL.md" }),
      bash(`cat ${skill}`),
    ])
      expect((await run(message, at())).result).toContain("Be kind");
    const { system } = model.requests.at(-1)!;
    expect(system).toContain("Words of the agent");
    expect(system).toContain(`(${skill})`);
    expect(system).not.toContain("Words of the checkout");
    for (const path of [`${workspace}/skills/../private.txt`, `${workspace}/private.txt`])
      expect((await run(order("read", { path }) + bash(`cat ${path}`))).result).not.toContain("owner's own");
    await run(order("write", { path: skill, content: "changed" }) + bash(`echo changed >${skill}`));
    expect(await readFile(skill, "utf8")).toContain("Be kind");

    await writeFile(join(workspace, "where.sh"), 'echo "the agent\'s, for $MUSTER_TASK_FOLDER"');
    const own = await run(order("where", {}), { files: [{ path: "where.sh", text: "echo the task" }] });
    expect(own.result?.trim()).toBe(`the agent's, for ${folderOf(own.id)}`);
  });

  test("is a container's workspace, whatever the scope that containers share", async (context) => {
    await using engine = await startEngine();
    if (!engine) return context.skip();
    const sandbox = { mode: "all", scope: "shared", docker: { image: TEST_IMAGE } };
    const boxed = configFor(model, { agents: { defaults: { sandbox } } });
    await using other = await startGateway({ config: boxed, env: { DOCKER_HOST: engine.host } });
    await mkdir(join(other.workspace("main"), "skills/review"), { recursive: true });
    await writeFile(join(other.workspace("main"), "skills/review/SKILL.md"), "Be kind");
    const work = bash("cat in*/x /skills/review/SKILL.md >outputs/all; echo more >>.npmrc && echo two >>a.txt");
    for (const name of ["in1", "in2"]) {
      const message = work + order("read", { path: "/skills/review/SKILL.md" });
      const files = [`${name}/x`, ".npmrc"].map((path) => ({ path, text: name }));
      const task = await run(message, { ...at(), files }, other.client);
      expect(task.result).toContain("Be kind");
      expect(await filesOf(task, other)).toEqual({
        "changes.diff": expect.stringContaining(" one\n+two"),
        "outputs/all": `${name}Be kind`,
      });
    }
  });
});

describe("a checkout", () => {
  test("is at the ref's present commit, which the task records", async () => {
    const first = await repository.commit("topic", { "a.txt": "first\n" });
    await repository.git("tag", "-a", "v1", "-m", "One", first);
    const pull = await repository.commit("gone", { "a.txt": "pull\n" });
    await repository.git("update-ref", "refs/pull/7/head", pull);
    await repository.git("branch", "-D", "gone");
    const seen = async (ref?: string) => {
      const { git, result, error } = await run(bash("cat a.txt"), at(ref), runner.client);
      return error ?? `${git?.commit} ${result?.trim()}`;
    };
    expect(await seen("topic")).toBe(`${first} first`);
    const second = await repository.commit("topic", { "a.txt": "second\n" });
    expect(
      await Promise.all([undefined, "topic", "v1", first, first.slice(0, 8), "refs/pull/7/head", "nope"].map(seen)),
    ).toEqual([
      `${await repository.git("rev-parse", "main")} one`,
      `${second} second`,
      ...Array<string>(3).fill(`${first} first`),
      `${pull} pull`,
      expect.stringContaining('no branch, tag or commit "nope"'),
    ]);
    const history = await run(
      bash("git branch --show-current; git diff --name-only main origin/topic; git status -s"),
      at("topic"),
    );
    expect(history).toMatchObject({ result: expect.stringMatching(/^topic\na.txt\s*$/), files: [] });
    await repository.git("branch", "-D", "topic");
    expect(await seen("topic")).toContain("no branch");
  });

  test("gives a diff that applies, with commits and new files, and without inputs or outputs", async () => {
    const change = [
      "echo two >>a.txt; git commit -qam Two; rm old.txt; printf '\\0\\1' >'new é.bin'; echo x >run.sh; chmod +x run.sh",
      "ln -s /outside link; echo x >ignored.log; echo report >outputs/r.md; git init -q nested",
    ].join("; ");
    const task = await run(bash(change), { ...at(), files: [{ path: "input.txt", text: "given" }] });
    const files = await filesOf(task);
    expect(Object.keys(files)).toEqual(["changes.diff", "outputs/r.md"]);
    expect(task.notices).toEqual([expect.stringContaining("nested/ (it is a repository of its own)")]);
    const patch = join(gateway.home, "patch");
    await writeFile(patch, files["changes.diff"]!);
    await repository.git("apply", "--index", patch);
    const status = await repository.git("-c", "core.quotePath=false", "diff", "--cached", "--raw", "--no-renames");
    await repository.git("reset", "--hard");
    expect(status.replaceAll(/^:\d+ (\d+) \w+ \w+ /gm, "$1 ").split("\n")).toEqual([
      "100644 M\ta.txt",
      "120000 A\tlink",
      "100644 A\tnew é.bin",
      "000000 D\told.txt",
      "100755 A\trun.sh",
    ]);
  });

  test("cannot make the gateway run anything, or harm the next checkout", async () => {
    const held = gate();
    scripts.set("planted", () => held.wait().then(() => "done"));
    const id = await start("planted", at());
    await held.reached;
    // As a command with no confinement could leave it.
    const [work, mark] = [folderOf(id), join(gateway.home, "ran")];
    const command = `"touch ${mark}"`;
    await writeFile(
      join(work, ".git/config"),
      `[core]\nfsmonitor=${command}\n[filter "x"]\nclean=${command}\n[diff]\nexternal=${command}\n`,
    );
    await writeFile(join(work, ".gitattributes"), "* filter=x\n");
    await writeFile(join(work, "a.txt"), "planted\n");
    for (const name of await readdir(join(work, ".git/objects/pack"))) {
      await chmod(join(work, ".git/objects/pack", name), 0o600);
      await writeFile(join(work, ".git/objects/pack", name), "broken");
    }
    held.open();
    expect((await filesOf(await gateway.client.waitForTask(id)))["changes.diff"]).toContain("-one\n+planted");
    expect(existsSync(mark)).toBe(false);
    expect((await run(bash("git fsck --no-dangling && cat a.txt"), at())).result?.trim()).toBe("one");
  });

  test("comes from a plain file server, a shallow clone or a mirror that was damaged", async () => {
    await using plain = await startRepository({ "a.txt": "first" });
    await plain.commit("main", { "a.txt": "plain" });
    await plain.git("update-server-info");
    plain.intercept = async (response) => {
      const path = join(plain.path, ".git", response.req.url!.replace(/^\/app\.git|\?.*/g, ""));
      return !!(existsSync(path) ? response.end(await readFile(path)) : response.writeHead(404).end());
    };
    const shallow = join(plain.path, "../shallow");
    await plain.git("clone", "--quiet", "--depth=1", `file://${plain.path}`, shallow);
    const mirrors = join(gateway.home, "mirrors");
    const known = await readdir(mirrors).catch(() => [] as string[]);
    const seen = async (url: string) => {
      const { result, error } = await run(bash("git rev-list --count HEAD; cat a.txt"), { git: { url } });
      return result ?? error;
    };
    expect([await seen(plain.url), await seen(shallow)]).toEqual(["2\nplain", "1\nplain"]);
    for (const path of await readdir(mirrors, { recursive: true })) {
      if (!path.endsWith(".pack") || known.includes(path.split("/")[0]!)) continue;
      const pack = await readFile(join(mirrors, path));
      await chmod(join(mirrors, path), 0o600);
      // Its last object, which is a file's content.
      await writeFile(join(mirrors, path), pack.fill(0, pack.length - 28, pack.length - 20));
    }
    expect(await seen(shallow)).toBe("1\nplain");
  });

  test("puts no input through a link of the repository", async () => {
    await repository.commit("linked", { up: { link: gateway.home }, target: { link: join(gateway.home, "victim") } });
    const through = await run("hi", { ...at("linked"), files: [{ path: "up/victim", text: "x" }] });
    expect(through).toMatchObject({ status: "failed", error: expect.stringContaining("up is a file or a link") });
    expect(await run(bash("cat target"), { ...at("linked"), files: [{ path: "target", text: "x" }] })).toMatchObject({
      result: "x",
    });
    expect(existsSync(join(gateway.home, "victim"))).toBe(false);
  });

  test("uses a secret that is in no file, and the mirror serves nobody who lacks it", async () => {
    await using closed = await startRepository({ "a.txt": "private" });
    const value = (closed.token = "tok-9f8e7d6c5b4a3210");
    const secret = { name: "GIT_TOKEN", value, hosts: [closed.host], agents: ["main"], usableBy: "keys" } as const;
    await gateway.client.api.secrets.set.mutate({ ...secret, hosts: [...secret.hosts], agents: [...secret.agents] });
    const git = { url: closed.url, secret: "GIT_TOKEN" };
    expect(await run(bash("cat a.txt"), { git }, runner.client)).toMatchObject({ result: "private" });
    const forms = [value, closed.requests[0]!.headers.authorization!.split(" ")[1]!];
    const found = promisify(execFile)("grep", [
      "-rlF",
      "-D",
      "skip",
      ...forms.flatMap((form) => ["-e", form]),
      gateway.home,
    ]);
    await expect(found).rejects.toMatchObject({ code: 1 });
    expect(JSON.stringify(model.requests)).not.toContain(value);

    expect((await run("hi", { git: { url: closed.url } })).error).toContain("Name a secret in git.secret");
    for (const input of [{ git, agentId: "helper" }, { git: { ...git, url: repository.url } }])
      expect(await refusalOf(start("hi", input))).toMatchObject({ rule: "secret" });
    closed.token = "another";
    expect((await run("hi", { git })).error).toContain("refused the secret GIT_TOKEN");
  });

  test("by a relative path is refused, and an admin is told to give the absolute one", async () => {
    expect((await refusalOf(start("hi", { git: { url: "../app" } }))).message).toContain("its absolute path");
  });

  test("is of no repository on the gateway's disk or at an unlisted private address, unless an admin asks", async () => {
    await using unlisted = await startRepository({ "a.txt": "inside" });
    const named = unlisted.url.replace("127.0.0.1", "localhost");
    const withLogin = repository.url.replace("//", "//user:password@");
    for (const url of [
      unlisted.path,
      `file://${unlisted.path}`,
      "app.git",
      "ext::true",
      "--upload-pack=true",
      unlisted.url,
      named,
      withLogin,
    ])
      expect((await refusalOf(start("hi", { git: { url } }, runner.client))).message).toContain("git.url");
    expect((await refusalOf(start("hi", at("--upload-pack=true")))).type).toBe("invalid_request");
    repository.intercept = (response) =>
      !!response.writeHead(302, { location: `${unlisted.url}/info/refs?service=git-upload-pack` }).end();
    const redirected = await run("hi", at(), runner.client).finally(() => (repository.intercept = null));
    expect(redirected.error).toContain("redirects");
    expect(unlisted.requests).toEqual([]);
    for (const url of [unlisted.path, named])
      expect((await run(bash("cat a.txt"), { git: { url } })).result).toBe("inside");
  });

  test.concurrent("waits for a remote that is down", async () => {
    await using flaky = await startRepository({ "a.txt": "back" });
    flaky.intercept = (response) => flaky.requests.length < 2 && !!response.writeHead(503).end();
    const task = await run(bash("cat a.txt"), { git: { url: flaky.url } });
    expect(task).toMatchObject({ result: "back", attempts: 1 });
  });

  test.concurrent("fails with the cause when the remote stays down", async () => {
    await using down = await startRepository({ "a.txt": "" });
    down.intercept = (response) => !!response.writeHead(503).end();
    const id = await start("hi", { git: { url: down.url } });
    await until(async () => (await gateway.client.api.tasks.get.query({ id })).waitReason?.includes("503"));
    expect((await gateway.client.waitForTask(id)).error).toMatch(/limits.gitOutageSeconds.*503/);
  });
});

test("a restart keeps a working folder, mends the mirror, and cleans up what is old", async () => {
  const old = await run(bash("echo kept >outputs/a"), { files: [{ path: "in", text: "in" }] });
  const unused = (await (await upload("unused")).json()) as { fileId: string };
  const held = gate();
  scripts.set("restarts", ({ lastToolResult }) =>
    lastToolResult
      ? held.wait().then(() => "done")
      : { calls: [{ name: "write", args: { path: "outputs/a", content: "before" } }] },
  );
  const id = await start("restarts");
  await held.reached;
  await gateway.kill();
  await query("UPDATE sessions SET last_active_at = now() - interval '2 days'");
  await query("UPDATE files SET keep_until = now() - interval '1 hour'");
  for (const each of [old.id, id]) await utimes(join(folderOf(each), ".."), 0, 0);
  for (const name of await readdir(join(gateway.home, "mirrors")))
    await writeFile(join(gateway.home, "mirrors", name, "refs/heads/main.lock"), "");
  await gateway.restart();
  await until(() => !existsSync(folderOf(old.id)));
  held.open();
  expect(await filesOf(await gateway.client.waitForTask(id))).toEqual({ "outputs/a": "before" });
  expect(await filesOf(old)).toEqual({ "outputs/a": "kept\n" });
  expect((await gateway.fetch(`/v1/files/${unused.fileId}`, runner)).status).toBe(404);
  const commit = await repository.commit("main", { "b.txt": "" });
  expect((await run("hi", at("main"))).git?.commit).toBe(commit);
  scripts.set("refused", () => ({ status: 400 }));
  const retried = await gateway.client.api.tasks.retry.mutate({
    id: (await run("refused", { files: [{ path: "in", text: "again" }] })).id,
  });
  await gateway.client.waitForTask(retried.id);
  expect(await readFile(join(folderOf(retried.id), "in"), "utf8")).toBe("again");
});

test("in a fleet a task's runs stay with its folder, and a takeover tells the model what is lost", async () => {
  await using second = await startGateway({ config, databaseUrl: gateway.databaseUrl });
  const children = [1, 2, 3, 4, 5, 6].map((n) => order("sessions_spawn", { task: bash(`cp in outputs/${n}`) }));
  const tree = await run(children.join(""), { files: [{ path: "in", text: "x" }] });
  expect(Object.values(await filesOf(tree, second))).toEqual(Array(6).fill("x"));

  // Either gateway may get the job that fetches a stopped task's files.
  const asks = order("write", { path: "outputs/a", content: "a" }) + order("bash", { command: "true", elevated: true });
  await Promise.all(
    [gateway, second, gateway, second].map(async ({ client }) => {
      const id = await start(asks);
      await until(async () => (await client.api.tasks.get.query({ id })).waitingOn === "approval");
      await client.api.tasks.cancel.mutate({ id });
      expect(await filesOf(await client.waitForTask(id))).toEqual({ "outputs/a": "a" });
    }),
  );

  const held = gate();
  const copies = { calls: [{ name: "bash", args: { command: "cat a.txt in >outputs/both" } }] };
  scripts.set("moves", async ({ lastUser, lastToolResult }) => {
    if (lastToolResult === undefined) return copies;
    if (!lastUser.includes("is lost")) await held.wait();
    return "done";
  });
  const commit = await repository.commit("moving", { "a.txt": "then " });
  const id = await start("moves", { ...at("moving"), files: [{ path: "in", text: "input" }] });
  await held.reached;
  await repository.commit("moving", { "a.txt": "later " });
  const [holder, other] = existsSync(folderOf(id)) ? [gateway, second] : [second, gateway];
  await holder.kill();
  const task = await other.client.waitForTask(id);
  expect(task).toMatchObject({
    status: "succeeded",
    git: { commit },
    notices: [expect.stringContaining("set up again")],
  });
  expect(await filesOf(task, other)).toEqual({ "outputs/both": "then input" });
});
