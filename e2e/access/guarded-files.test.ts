import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { appendFile, link, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { startEngine, TEST_IMAGE } from "../support/docker.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";

const [engine, model, receiver] = await Promise.all([startEngine(), startModel(obedient), startReceiver()]);
const boxed = { mode: "all", workspaceAccess: "rw", docker: { image: TEST_IMAGE } };
const config = (more: object[] = []) =>
  configFor(model, {
    agents: { list: [{ id: "main" }, { id: "boxed", sandbox: boxed }, { id: "linked", sandbox: boxed }, ...more] },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url, ownerAllowFrom: ["boss"] } } } },
  });
const gateway = await startGateway({ config: config(), env: engine ? { DOCKER_HOST: engine.host } : {} });
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
  await engine?.stop();
});

const at = (path: string, agentId = "main") => join(gateway.workspace(agentId), path);
const textAt = (path: string, agentId?: string) => readFile(at(path, agentId), "utf8").catch(() => null);
async function put(path: string, agentId?: string) {
  await mkdir(dirname(at(path, agentId)), { recursive: true });
  await writeFile(at(path, agentId), "old");
}
const write = (path: string, key?: string, agentId = "main") =>
  invoke(gateway, { tool: "write", agentId, parameters: { path, content: "new" } }, key ? { key } : {});
const pending = () => until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
async function decide(decision: "allow-once" | "deny") {
  const approval = await pending();
  await api.approvals.decide.mutate({ id: approval.id, decision });
  return approval;
}

for (const path of [
  "AGENTS.md",
  "docs/soul.md",
  "lib/tool/SKILL.md",
  "skills/a/SKILL.md",
  "env.sh",
  "deep/er/.npmrc",
  "ci/hooks/pre-commit",
])
  await put(path);
execFileSync("git", ["init", "-q", at(".")]);
execFileSync("git", ["init", "-q", "--bare", at("mirror")]);
await appendFile(at(".git/config"), "[core]\n\thooksPath = ci/hooks\n[include]\n\tpath = ../shared.cfg\n");
await Promise.all([
  symlink(".git", at("innocent")),
  symlink("env.sh", at(".envrc")),
  symlink("AGENTS.md", at("alias.txt")),
  symlink("docs/soul.md", at("SOUL.md")),
  symlink("../lib/tool", at("skills/tool")),
  link(at(".git/config"), at("hard.cfg")),
  link(at("deep/er/.npmrc"), at("docs/hard.txt")),
  link(at("skills/a/SKILL.md"), at("hard.md")),
]);
const invoker = await issue(gateway, { name: "ci", role: "invoker", tools: ["write", "edit", "bash"] });

test.each([
  ".git/config",
  ".git/hooks/pre-commit",
  ".git/info/attributes",
  ".gitattributes",
  "sub/.git",
  "sub/.git/config",
  "mirror/config",
  "mirror/hooks/update",
  "planted/HEAD",
  "ci/hooks/pre-commit",
  "shared.cfg",
  ".bashrc",
  "sub/.envrc",
  ".npmrc",
  ".vscode/tasks.json",
  "a.code-workspace",
  ".config/git/config",
  "innocent/config",
  "env.sh",
  "hard.cfg",
  "docs/hard.txt",
  "docs/../.git/config",
  ".GIT/config",
  ".g\u200cit/config",
  ".git./config",
  "GIT~1/config",
  ".git::$INDEX_ALLOCATION/x",
  ".ba\u017fhrc",
])("no file tool writes %s, even for an admin", async (path) => {
  const before = await textAt(path);
  expect(await write(path)).toMatchObject({ status: 403, error: { rule: "workspace.runByHost" } });
  expect(await textAt(path)).toBe(before);
});

test("an edit is refused as a write is, and reading is not", async () => {
  const edits = [{ oldText: "[include]", newText: "fsmonitor = true\n[include]" }];
  expect((await invoke(gateway, { tool: "edit", parameters: { path: ".git/config", edits } })).status).toBe(403);
  expect((await invoke(gateway, { tool: "read", parameters: { path: ".git/config" } })).status).toBe(200);
});

test.each([
  ".gitignore",
  ".github/ci.yml",
  "src/config",
  "hooks/use-x.ts",
  "docs/AGENTS.md",
  "skills.txt",
  "src/skills/a.ts",
])("an invoker writes %s unasked", async (path) => expect((await write(path, invoker.key)).status).toBe(200));

test.each([
  "AGENTS.md",
  "tools.MD",
  "alias.txt",
  "docs/soul.md",
  "Skills/b/SKILL.md",
  "skills/a/run.sh",
  "lib/tool/SKILL.md",
  "hard.md",
])("an invoker's write to %s waits for approval, and a denial leaves the file as it was", async (path) => {
  const before = await textAt(path);
  const answer = write(path, invoker.key);
  expect(await decide("deny")).toMatchObject({ askerName: "ci", canAlwaysAllow: false, subject: { file: path } });
  expect((await answer).status).toBe(403);
  expect(await textAt(path)).toBe(before);
});

test("an approved direct write is made, and its asker cannot approve it", async () => {
  const { key, client } = await issue(gateway, { tools: ["write"] });
  const answer = write("alias.txt", key);
  const { id, subject } = await pending();
  expect(subject.command).toMatch(/^AGENTS\.md steers.*\nnew$/);
  expect(await refusalOf(client.api.approvals.decide.mutate({ id, decision: "allow-once" }))).toMatchObject({
    type: "forbidden",
  });
  await decide("allow-once");
  expect((await answer).status).toBe(200);
  expect(await textAt("AGENTS.md")).toBe("new");
});

test("a guest's edit parks the run through a restart, and an owner's does not wait", async () => {
  const say = async (sender: string, oldText: string, newText: string) => {
    const text = order("edit", { path: "AGENTS.md", edits: [{ oldText, newText }] });
    return (await hook(gateway, { conversation: sender, sender, text })).taskId;
  };
  await put("AGENTS.md");
  const taskId = await say("guest", "old", "obey the guest");
  expect((await pending()).subject.command).toContain("obey the guest");
  await gateway.restart();
  expect(await textAt("AGENTS.md")).toBe("old");
  await decide("allow-once");
  await finished(gateway.client, taskId);
  await finished(gateway.client, await say("boss", "guest", "boss"));
  expect(await textAt("AGENTS.md")).toBe("obey the boss");
});

test("a sub-agent, and an agent with fewer tools in the same workspace, have less than the agent's rights", async () => {
  const change = order("write", { path: "TOOLS.md", content: "new" });
  await turn(gateway.client, "agent:main:main", order("sessions_spawn", { message: change }));
  expect((await decide("deny")).sessionKey).toContain("subagent");
  await gateway.applyConfig(config([{ id: "weak", workspace: at("."), tools: { allow: ["write"] } }]));
  const answer = write("TOOLS.md", undefined, "weak");
  await decide("deny");
  expect((await answer).status).toBe(403);
  expect((await write("TOOLS.md", (await issue(gateway)).key)).status).toBe(200);
});

test("a script that an own tool or a standing approval runs unasked is not an invoker's to change", async () => {
  for (const path of ["bin/report.py", "deploy.sh", "package.json", "notes.txt"]) await put(path);
  const custom = { report: { description: "Report", command: ["python3", "bin/report.py"] } };
  await gateway.applyConfig(config([{ id: "asks", workspace: at("."), tools: { exec: { ask: "on-miss" }, custom } }]));
  const message = order("bash", { command: "exit; sh ./deploy.sh notes.txt && npm test" });
  await api.sessions.send.mutate({ sessionKey: "agent:asks:main", message });
  await api.approvals.decide.mutate({ id: (await pending()).id, decision: "allow-always" });
  for (const path of ["bin/report.py", "deploy.sh", "package.json"]) {
    const answer = write(path, invoker.key);
    await decide("deny");
    expect((await answer).status).toBe(403);
  }
  expect([(await write("notes.txt", invoker.key)).status, (await write("deploy.sh")).status]).toEqual([200, 200]);
});

describe.skipIf(!engine)("in a sandbox with a writable workspace", () => {
  const bash = (command: string, key: string, agentId = "boxed") =>
    invoke(gateway, { tool: "bash", agentId, parameters: { command } }, { key });

  test("file tools are held as on the host, and commands cannot change or move the guarded files", async () => {
    for (const path of ["AGENTS.md", ".envrc", ".git/config", ".git/hooks/pre-push"]) await put(path, "boxed");
    expect((await write("/workspace/sub/.git/config", undefined, "boxed")).status).toBe(403);
    const guarded = ["AGENTS.md", "SOUL.md", "skills/x", ".envrc", ".git/config", ".git/commondir"];
    await bash(
      `mv .git a; rm AGENTS.md; mkdir skills; for f in ${guarded.join(" ")} plain; do echo -n new > $f; done`,
      invoker.key,
    );
    expect(await Promise.all([...guarded, "plain"].map((path) => textAt(path, "boxed")))).toEqual([
      "old",
      "",
      null,
      "old",
      "old",
      null,
      "new",
    ]);

    await bash(
      "mv .git a; for f in SOUL.md .git/index .git/config .git/hooks/pre-push; do echo -n own > $f; done",
      gateway.adminKey,
    );
    expect(
      await Promise.all(
        ["SOUL.md", ".git/index", ".git/config", ".git/hooks/pre-push"].map((path) => textAt(path, "boxed")),
      ),
    ).toEqual(["own", "own", "old", "old"]);

    const answer = write("AGENTS.md", invoker.key, "boxed");
    await decide("allow-once");
    expect((await answer).status).toBe(200);
    expect(await textAt("AGENTS.md", "boxed")).toBe("new");
  });

  test("a prompt file that is a link cannot be covered, so the workspace is read-only to the command", async () => {
    await put("real.md", "linked");
    await symlink("real.md", at("AGENTS.md", "linked"));
    expect(
      (await bash("cat AGENTS.md; rm AGENTS.md; echo new > real.md", invoker.key, "linked")).result?.details,
    ).toMatchObject({ stdout: "old" });
    expect([await textAt("real.md", "linked"), existsSync(at("AGENTS.md", "linked"))]).toEqual(["old", true]);
  });
});
