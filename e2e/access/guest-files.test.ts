import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { invoke, obedient, order } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, startGateway, startModel, until } from "../support/index.ts";

const [model, receiver] = await Promise.all([startModel(obedient), startReceiver()]);
const config = (main: object = {}) =>
  configFor(model, {
    agents: { list: [{ id: "main", ...main }] },
    tools: { exec: { ask: "on-miss" } },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url, ownerAllowFrom: ["boss"] } } } },
  });
const gateway = await startGateway({ config: config() });
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
});

const workspace = gateway.workspace("main");
await mkdir(join(workspace, "docs"), { recursive: true });
await writeFile(join(workspace, "docs/menu.txt"), "soup\nbread\n");

const post = async (sender: string, text: string, more = {}) =>
  (await hook(gateway, { conversation: sender, sender, text, ...more })).taskId;
const resultOf = async (taskId: string) => (await finished(gateway.client, taskId)).result!;
const call = async (sender: string, tool: string, args: object, more = {}) =>
  resultOf(await post(sender, order(tool, args), more));
async function folderOf(sender: string) {
  const names = await readdir(`${workspace}.guests`);
  return join(
    `${workspace}.guests`,
    names.find((name) => name.includes(sender))!,
  );
}
async function decide(decision: "allow-always" | "allow-once" | "deny") {
  const { id } = await until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
  await api.approvals.decide.mutate({ id, decision });
}

test("what a guest's work writes, no other guest reads, lists, searches or is offered as a near name", async () => {
  await call("alice", "write", { path: "notes/health.txt", content: "biopsy on Friday" });
  const full = join(await folderOf("alice"), "notes/health.txt");
  for (const path of ["notes/health.txt", "@notes/health.txt", full, join(workspace, "notes/health.txt")])
    expect(await call("alice", "read", { path })).toContain("Friday");
  expect(await call("alice", "read", { path: "notes/Health.txt" })).toContain('mean "notes/health.txt"');
  expect(existsSync(join(workspace, "notes"))).toBe(false);

  await call("bob", "write", { path: "notes/own.txt", content: "mine" });
  for (const [tool, args] of [
    ["read", { path: "notes/health.txt" }],
    ["read", { path: "notes/Health.txt" }],
    ["read", { path: full }],
    ["read", { path: `${await folderOf("bob")}/../${full.split("/").slice(-3).join("/")}` }],
    ["grep", { pattern: "biopsy" }],
    ["grep", { pattern: "biopsy", glob: "../**" }],
    ["glob", { pattern: `${workspace}.guests/**` }],
  ] as const)
    expect(await call("bob", tool, args)).not.toMatch(/Friday|Did you mean|^[\w./-]+health\.txt$/m);
  expect(await call("bob", "glob", { pattern: "notes/*" })).toBe("notes/own.txt");
  const inGroup = { conversation: "room", group: true };
  expect(await call("alice", "grep", { pattern: "biopsy" }, inGroup)).toBe("No matches");
});

test("a guest reads the workspace, and edits a copy that hides the original from them alone", async () => {
  const edit = (oldText: string, newText: string) =>
    order("edit", { path: "docs/menu.txt", edits: [{ oldText, newText }] });
  await resultOf(await post("cat", edit("absent", "x")));
  await writeFile(join(workspace, "docs/menu.txt"), "soup\nbread\ntea\n");
  await resultOf(await post("cat", edit("soup", "stew") + edit("bread", "rice")));
  expect(await call("cat", "read", { path: "docs/menu.txt" })).toBe("stew\nrice\ntea");
  for (const scope of [{}, { path: "docs" }, { path: "docs/menu.txt" }, { glob: `${workspace}/docs/*` }])
    expect(await call("cat", "grep", { pattern: "soup|stew", ...scope })).toBe("docs/menu.txt:1:stew");
  expect(await call("cat", "glob", { pattern: "**/menu.txt" })).toBe("docs/menu.txt");
  for (const other of ["bob", "boss"]) expect(await call(other, "read", { path: "docs/menu.txt" })).toContain("soup");
  expect(await call("cat", "write", { path: "docs", content: "" })).toContain("is a folder");
  expect(await call("bob", "write", { path: "docs/menu.txt/a", content: "" })).toContain("not a directory");
  expect(await call("cat", "write", { path: ".git/config", content: "" })).toContain("do not write it");
});

test("a guest's sub-agent and later messages find the same files, after a restart too", async () => {
  await call("dan", "sessions_spawn", { message: order("write", { path: "report.txt", content: "done" }) });
  await until(async () => (await api.tasks.list.query({})).items.every((task) => task.finishedAt));
  await gateway.restart();
  expect(await call("dan", "read", { path: "report.txt" })).toBe("done");
  expect(JSON.stringify(model.requests.at(-1)!.body.messages[0])).toContain(await folderOf("dan"));
});

test("a guest's own script that is always allowed changes only by approval", async () => {
  await call("eve", "write", { path: "job.sh", content: "echo first" });
  const script = join(await folderOf("eve"), "job.sh");
  const running = call("eve", "bash", { command: `sh ${script}` });
  await decide("allow-always");
  expect(await running).toContain("first");
  for (const [decision, text] of [
    ["deny", "echo first"],
    ["allow-once", "echo second"],
  ] as const) {
    const writing = call("eve", "write", { path: "job.sh", content: "echo second" });
    await decide(decision);
    await writing;
    expect(await readFile(script, "utf8")).toBe(text);
  }
});

test("a workspace that holds the guests' folders of another shows them to owners alone", async () => {
  const { agents, ...rest } = config();
  const list = [{ id: "main" }, { id: "wide", default: true, workspace: dirname(workspace) }];
  await gateway.applyConfig({ ...rest, agents: { ...agents, list } });
  expect(await call("fay", "grep", { pattern: "biopsy|soup" })).toBe("main/docs/menu.txt:1:soup");
  const { result } = await invoke(gateway, { tool: "grep", agentId: "wide", parameters: { pattern: "biopsy" } });
  expect(JSON.stringify(result)).toContain("Friday");
});

test("an owner writes the workspace, and so do guests where the config says so", async () => {
  await gateway.applyConfig(config({ tools: { fs: { guestWrites: "workspace" } } }));
  await call("gil", "write", { path: "shared.txt", content: "for all" });
  await gateway.applyConfig(config());
  await call("boss", "write", { path: "owners.txt", content: "for all" });
  for (const path of ["shared.txt", "owners.txt"]) expect(await call("bob", "read", { path })).toBe("for all");
});
