import type { ServerResponse } from "node:http";
import { textOf } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { trail } from "../support/access.ts";
import { configFor, finished, gate, type Reply, startGateway, startModel, until, watch } from "../support/index.ts";
import { startStandIn } from "../support/stand-ins.ts";

/** Every page is held until a test lets it go. */
const held = new Map<string, ServerResponse>();
const fetched: string[] = [];
const site = await startStandIn(({ url = "" }, response) => {
  fetched.push(url.slice(1));
  held.set(url.slice(1), response.setHeader("content-type", "text/plain"));
});
const unlisted = await startStandIn((_, response) => response.setHeader("content-type", "text/plain").end("private"));
const arrived = (...pages: string[]) => until(() => pages.every((page) => held.has(page)));
const release = (...pages: string[]) => pages.forEach((page) => held.get(page)!.end(`page ${page}`));
const times = (page: string) => fetched.filter((each) => each === page).length;
const fetchOf = (page: string) => ({ name: "web_fetch", args: { url: `${site.url}/${page}` } });

const replies = new Map<string, Reply[]>();
const model = await startModel(({ lastUser }) => replies.get(lastUser)?.shift() ?? "done");
const look = {
  description: "Look",
  parameters: { type: "object", properties: { page: { type: "string" } } },
  command: ["curl", "-s", `${site.url}/{page}`],
};
const gateway = await startGateway({
  config: configFor(model, {
    browser: { allowedHosts: [site.host] },
    tools: { custom: { look: { ...look, readOnly: true }, touch: look } },
    agents: {
      list: [
        { id: "main" },
        { id: "asks", tools: { ask: ["look"] } },
        { id: "held", tools: { profile: "coding", exec: { ask: "always" } } },
      ],
    },
  }),
});
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  for (const server of [site, unlisted]) server[Symbol.dispose]();
});

async function start(name: string, scripted: Reply[], agentId = "main") {
  replies.set(name, scripted);
  const sessionKey = `agent:${agentId}:${name}`;
  const { taskId } = await api.sessions.send.mutate({ sessionKey, message: name });
  return {
    taskId,
    async results() {
      await finished(gateway.client, taskId);
      using watcher = await watch(gateway.client, sessionKey, "0");
      return watcher.messages.filter(({ role }) => role === "toolResult").map(({ content }) => textOf(content));
    },
    outcomes: async () => (await trail(gateway, { action: "tool.call", sessionKey })).map(({ outcome }) => outcome),
  };
}

const pages = (...names: string[]) => names.map((name) => expect.stringContaining(`page ${name}`));

/** A reply whose calls are whole, and which then waits at the gate before `end` finishes it. */
function slow(calls: { name: string; args: object }[], end: (response: ServerResponse) => void = finish("tool_calls")) {
  const open = gate();
  const reply: Reply = {
    async rest(response) {
      for (const [index, { name, args }] of calls.entries()) {
        const call = { index, id: `c${index}`, function: { name, arguments: JSON.stringify(args) } };
        response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { tool_calls: [call] } }] })}\n\n`);
      }
      await open.wait();
      end(response);
    },
  };
  return { reply, open: open.open };
}

function finish(reason: string) {
  const last = JSON.stringify({ choices: [{ index: 0, delta: {}, finish_reason: reason }] });
  return (response: ServerResponse) => void response.end(`data: ${last}\n\ndata: [DONE]\n\n`);
}

test("calls that only look run together, and their results keep the model's order", async () => {
  const calls = [fetchOf("a1"), { name: "look", args: { page: "a2" } }, fetchOf("a3")];
  const run = await start("together", [{ calls }]);
  await arrived("a1", "a2", "a3");
  release("a3", "a2", "a1");
  expect(await run.results()).toEqual(pages("a1", "a2", "a3"));
  expect(await run.outcomes()).toEqual(["ok", "ok", "ok"]);
});

test("a call that changes something waits for those before it, and holds up those after it", async () => {
  const calls = [fetchOf("b1"), fetchOf("b2"), { name: "touch", args: { page: "b3" } }, fetchOf("b4"), fetchOf("b5")];
  const run = await start("ordered", [{ calls }]);
  await arrived("b1", "b2");
  release("b1");
  await until(async () => (await run.outcomes()).length === 1);
  expect(times("b3") + times("b4")).toBe(0);
  release("b2");
  await arrived("b3");
  expect(times("b4")).toBe(0);
  release("b3");
  await arrived("b4", "b5");
  release("b5", "b4");
  expect(await run.results()).toEqual(pages("b1", "b2", "b3", "b4", "b5"));
});

test("no more than limits.parallelCalls run at once", async () => {
  const names = Array.from({ length: 20 }, (_, index) => `c${index}`);
  const run = await start("many", [{ calls: names.map(fetchOf) }]);
  await arrived(...names.slice(0, 16));
  expect(times("c16")).toBe(0);
  release(...names.slice(0, 16));
  await arrived(...names.slice(16));
  release(...names.slice(16));
  expect(await run.results()).toEqual(pages(...names));
  expect(names.map(times)).toEqual(names.map(() => 1));
});

test("a call starts while the model is still writing, and a command does not", async () => {
  const { reply, open } = slow([fetchOf("d1"), { name: "touch", args: { page: "d2" } }, fetchOf("d3")]);
  const run = await start("early", [reply]);
  await arrived("d1");
  release("d1");
  expect(times("d2") + times("d3")).toBe(0);
  open();
  for (const page of ["d2", "d3"]) await arrived(page).then(() => release(page));
  expect(await run.results()).toEqual(pages("d1", "d2", "d3"));
  expect([times("d1"), await run.outcomes()]).toEqual([1, ["ok", "ok", "ok"]]);
});

test.each([
  ["breaks off", (response: ServerResponse) => void response.destroy(), []],
  ["reaches the output limit", finish("length"), [expect.stringContaining("may be cut off")]],
])("if the reply %s, an early call is stopped, audited and not used", async (how, end, results) => {
  const name = how.split(" ")[0]!;
  const { reply, open } = slow([fetchOf(name)], end);
  const run = await start(name, [reply]);
  await arrived(name);
  open();
  expect(await run.results()).toEqual(results);
  await until(() => held.get(name)!.destroyed);
  expect(await run.outcomes()).toEqual(["interrupted", ...results.map(() => "error")]);
});

test("a cancel stops every call, and says which had begun", async () => {
  const run = await start("cancel", [
    { calls: [fetchOf("e1"), fetchOf("e2"), { name: "touch", args: { page: "e3" } }] },
  ]);
  await arrived("e1", "e2");
  await api.tasks.cancel.mutate({ id: run.taskId });
  const unknown = expect.stringContaining("outcome unknown");
  expect(await run.results()).toEqual([unknown, unknown, expect.stringContaining("Not run")]);
  await until(() => held.get("e1")!.destroyed && held.get("e2")!.destroyed);
});

test("a call that needs approval does not start ahead", async () => {
  const calls = [fetchOf("f1"), { name: "look", args: { page: "f2" } }, fetchOf("f3")];
  const run = await start("approval", [{ calls }], "asks");
  await arrived("f1");
  release("f1");
  const approval = await until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
  expect(times("f2") + times("f3")).toBe(0);
  await api.approvals.decide.mutate({ id: approval.id, decision: "deny" });
  await arrived("f3");
  release("f3");
  expect(await run.results()).toEqual([...pages("f1"), expect.stringContaining("Denied"), ...pages("f3")]);
});

test("a call that finds on the way that it needs approval asks at its turn, and each run of a call is audited", async () => {
  const calls = [{ name: "web_fetch", args: { url: `${unlisted.url}/notes` } }, fetchOf("g2")];
  const run = await start("midway", [{ calls }], "held");
  await arrived("g2");
  release("g2");
  const approval = await until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
  expect(unlisted.requests).toEqual([]);
  held.delete("g2");
  await api.approvals.decide.mutate({ id: approval.id, decision: "deny" });
  await arrived("g2");
  release("g2");
  expect(await run.results()).toEqual([expect.stringContaining("Denied"), ...pages("g2")]);
  expect(await run.outcomes()).toEqual(["interrupted", "denied", "ok"]);
});

test("after a crash no call is run again, and an early one is in the audit trail", async () => {
  const stored = await start("stored", [{ calls: [fetchOf("h1"), fetchOf("h2")] }]);
  const early = await start("unstored", [slow([fetchOf("h3")]).reply]);
  await arrived("h1", "h2", "h3");
  await gateway.kill("SIGKILL");
  await gateway.restart();
  const unknown = expect.stringContaining("outcome unknown");
  expect([await stored.results(), await early.results()]).toEqual([[unknown, unknown], []]);
  expect(await early.outcomes()).toEqual(["interrupted"]);
  expect(["h1", "h2", "h3"].map(times)).toEqual([1, 1, 1]);
});
