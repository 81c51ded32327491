import { existsSync } from "node:fs";
import { join } from "node:path";
import { errorOf } from "@muster/client";
import { isFinal, type Task, textOf } from "@muster/protocol";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  bash,
  outcomes,
  runsCommand,
  scripts,
  send,
  storedEvents,
  transcript,
  written,
} from "../support/run-probes.ts";
import { isRunning } from "../support/start-process.ts";
import {
  type Config,
  configFor,
  finished,
  gate,
  type Gateway,
  type Model,
  startGateway,
  startModel,
  turn,
  until,
  watch,
} from "../support/index.ts";

const { route, add } = scripts();
let model: Model;
let gateway: Gateway;
let client: Gateway["client"];

beforeAll(async () => {
  model = await startModel(route);
  gateway = await startGateway({ config: configFor(model, { limits: { modelCallsPerRun: 8 } }) });
  client = gateway.client;
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const requestsOf = (name: string) => model.requests.filter(({ lastUser }) => lastUser.split(" ")[0] === name);
const cancel = (id: string) => client.api.tasks.cancel.mutate({ id });
const pidsIn = async (file: string) => (await written(gateway, file)).trim().split(" ").map(Number);

describe("the queue", () => {
  test("a session runs its messages one at a time, in order", async () => {
    const first = gate();
    const { name, sessionKey } = add(async ({ lastUser }) => (await first.wait(), `re ${lastUser}`));
    const messages = [0, 1, 2, 3, 4].map((index) => `${name} ${index}`);
    const ids = [];
    for (const message of messages) ids.push(await send(client, sessionKey, message));
    await first.reached;
    expect(await client.api.sessions.status.query({ sessionKey })).toMatchObject({ state: "running", queued: 4 });
    expect(requestsOf(name)).toHaveLength(1);

    first.open();
    await finished(client, ids.at(-1)!);
    expect(await transcript(client, sessionKey)).toEqual(
      messages.flatMap((message) => [`user: ${message}`, `assistant: re ${message}`]),
    );
    expect(requestsOf(name).map((request) => request.messages.length)).toEqual([1, 3, 5, 7, 9]);
  });

  test("more sessions than database connections all run at once", async () => {
    const all = gate();
    const { name, sessionKey } = add(async ({ lastUser }) => (await all.wait(), lastUser));
    const messages = Array.from({ length: 30 }, (_, index) => `${name} ${index}`);
    const tasks = Promise.all(messages.map((message, index) => turn(client, `${sessionKey}-${index}`, message)));
    await until(() => requestsOf(name).length === messages.length);
    all.open();
    expect((await tasks).map((task) => task.result)).toEqual(messages);
  });

  test("concurrent sends under one idempotency key make one task, and another body is a conflict", async () => {
    const { name, sessionKey } = add(() => "once");
    const input = { sessionKey, message: name, idempotencyKey: name };
    const receipts = await Promise.all(Array.from({ length: 12 }, () => client.api.sessions.send.mutate(input)));
    const { id } = await finished(client, receipts[0]!.taskId);
    receipts.push(await client.api.sessions.send.mutate(input));
    expect(new Set(receipts.map((receipt) => receipt.taskId))).toEqual(new Set([id]));

    for (const change of [{ message: `${name} again` }, { sessionKey: `${sessionKey}-other` }]) {
      const refusal = await client.api.sessions.send.mutate({ ...input, ...change }).catch(errorOf);
      expect(refusal).toMatchObject({ type: "conflict" });
    }
    expect(await transcript(client, sessionKey)).toEqual([`user: ${name}`, "assistant: once"]);
  });

  test("a task and its session add up the usage and cost of every model call", async () => {
    const { name, sessionKey } = add(({ lastToolResult }) =>
      lastToolResult === undefined ? bash("true") : { text: "done", usage: { input: 1000, output: 50 } },
    );
    const task = await turn(client, sessionKey, name);
    expect(task).toMatchObject({
      kind: "chat",
      status: "succeeded",
      result: "done",
      partial: false,
      model: "local/small",
      attempts: 1,
      usage: { inputTokens: 1100, outputTokens: 70 },
      cost: expect.closeTo(0.0029, 8),
    });
    expect(await outcomes(client, task.id)).toEqual(["succeeded"]);
    await turn(client, sessionKey, name);
    expect(await client.api.sessions.get.query({ sessionKey })).toMatchObject({
      usage: { inputTokens: 2200, outputTokens: 140 },
      cost: expect.closeTo(0.0058, 8),
    });
  });

  test("any interleaving of sends and cancels keeps the ledger's rules", async () => {
    const step = fc.oneof(fc.constantFrom("quick", "slow", "tool"), fc.nat(7));
    const property = fc.asyncProperty(fc.array(fc.array(step, { maxLength: 4 }), { maxLength: 5 }), async (rounds) => {
      const { name, sessionKey } = add(({ lastUser, lastToolResult }) => {
        if (lastUser.endsWith("tool") && lastToolResult === undefined) return bash("sleep 0.02");
        return { text: "one two three four", chunkDelayMs: lastUser.endsWith("slow") ? 10 : 0 };
      });
      const ids = [await send(client, sessionKey, `${name} slow`)];
      const cancelled = new Map<string, Task>();
      async function perform(action: string | number) {
        if (typeof action === "string") return void ids.push(await send(client, sessionKey, `${name} ${action}`));
        const id = ids[action % ids.length]!;
        cancelled.set(id, await cancel(id));
      }
      for (const round of rounds) await Promise.all(round.map(perform));
      const tasks = await Promise.all(ids.map((id) => finished(client, id)));
      for (const task of tasks) expect(task.status).toBe(cancelled.get(task.id)?.status ?? "succeeded");

      const statuses = new Map<string, Task["status"]>();
      for (const [index, event] of (await storedEvents(gateway, sessionKey)).entries()) {
        expect(event.seq).toBe(index + 1);
        const head = [...statuses].find(([, status]) => !isFinal(status))?.[0];
        const executes = event.type === "message" || event.task.status === "running";
        expect(executes && event.taskId !== head, "a task ran out of turn").toBe(false);
        if (event.type === "message") continue;
        expect(`${statuses.get(event.taskId) ?? "new"} ${event.task.status}`).toMatch(
          /^(new queued|queued (running|cancelled)|running (succeeded|cancelled))$/,
        );
        statuses.set(event.taskId, event.task.status);
      }
      expect(statuses).toEqual(new Map(tasks.map((task) => [task.id, task.status])));
      // The model refuses a transcript with a call that has no result.
      expect(await turn(client, sessionKey, `${name} quick`)).toMatchObject({ status: "succeeded" });
    });
    await fc.assert(property, { seed: 2, numRuns: 20, endOnFailure: true });
  });
});

describe("cancelling", () => {
  test("a queued message never reaches the model or the transcript", async () => {
    const first = gate();
    const { name, sessionKey } = add(async () => (await first.wait(), "ok"));
    await send(client, sessionKey, `${name} a`);
    const unwanted = await send(client, sessionKey, `${name} b`);
    const last = await send(client, sessionKey, `${name} c`);
    expect(await cancel(unwanted)).toMatchObject({ status: "cancelled", attempts: 0, startedAt: null });
    first.open();
    await finished(client, last);
    expect(await transcript(client, sessionKey)).toEqual([
      `user: ${name} a`,
      "assistant: ok",
      `user: ${name} c`,
      "assistant: ok",
    ]);
    expect(await cancel(last)).toMatchObject({ status: "succeeded", result: "ok" });
  });

  test("in mid-stream keeps the text so far, and hangs up on the provider", async () => {
    const { name, sessionKey } = add(({ lastUser }) => (lastUser === name ? { text: "half of it", hang: true } : "ok"));
    const id = await send(client, sessionKey, name);
    using watcher = await watch(client, sessionKey);
    await until(() => watcher.live?.text === "half of it");
    expect(await cancel(id)).toMatchObject({ status: "cancelled", result: "half of it", partial: true });
    await until(() => requestsOf(name)[0]!.abandoned && watcher.live === null);
    expect(watcher.messages.at(-1)).toMatchObject({ stopReason: "aborted", content: [{ text: "half of it" }] });
    expect(await turn(client, sessionKey, `${name} next`)).toMatchObject({ status: "succeeded" });
  });

  test("in mid-command ends its processes, and the calls behind it do not run", async () => {
    const calls = ["sleep 600 & echo $$ $! > cancel.pids; wait", "touch behind"].flatMap((each) => bash(each).calls!);
    const { name, sessionKey } = add(({ lastUser }) => (lastUser === name ? { calls } : "ok"));
    const id = await send(client, sessionKey, name);
    const pids = await pidsIn("cancel.pids");
    expect(pids.filter(isRunning)).toHaveLength(2);
    await cancel(id);
    await until(() => !pids.some(isRunning));
    expect(await turn(client, sessionKey, `${name} next`)).toMatchObject({ status: "succeeded" });
    expect((await transcript(client, sessionKey)).filter((line) => line.startsWith("toolResult"))).toEqual([
      expect.stringContaining("Interrupted, outcome unknown"),
      expect.stringContaining("Not run"),
    ]);
    expect(existsSync(join(gateway.workspace("main"), "behind"))).toBe(false);
  });
});

describe("a model that misbehaves", () => {
  test.for([400, 401])("a %i fails the task with its cause, and the session goes on", async (status) => {
    const failure = { status, text: "the provider's own words", headers: { "retry-after": "0" } };
    const { name, sessionKey } = add(({ lastUser }) => (lastUser === name ? failure : "ok"));
    expect(await turn(client, sessionKey, name)).toMatchObject({
      status: "failed",
      error: expect.stringMatching(new RegExp(`local/small.*${status}.*the provider's own words`)),
    });
    expect(requestsOf(name)).toHaveLength(1);
    expect(await turn(client, sessionKey, `${name} next`)).toMatchObject({ status: "succeeded", result: "ok" });
  });

  test.for([true, "cleanly"] as const)("a stream that breaks inside a call runs nothing (%s)", async (how) => {
    // The half that arrives is a whole command.
    const broken = { ...bash(`touch broken${" ".repeat(100)}`), breakInArguments: how };
    const { name, sessionKey } = add(() => (requestsOf(name).length === 1 ? broken : "ok"));
    expect(await turn(client, sessionKey, name)).toMatchObject({ status: "succeeded", result: "ok" });
    expect(await turn(client, sessionKey, `${name} next`)).toMatchObject({ status: "succeeded" });
    expect(existsSync(join(gateway.workspace("main"), "broken"))).toBe(false);
    expect((await transcript(client, sessionKey)).join()).not.toContain("toolResult");
  });

  test("calling an unknown tool for ever is stopped early, with the reason and the cost", async () => {
    const { name, sessionKey } = add(({ messages }) => ({ calls: [{ name: "nope", args: { n: messages.length } }] }));
    expect(await turn(client, sessionKey, name)).toMatchObject({
      status: "failed",
      error: expect.stringMatching(/nope.*limits\.identicalFailingCalls/),
      cost: expect.closeTo(0.002, 8),
    });
    expect(requestsOf(name)).toHaveLength(5);
  });

  test("calls that succeed for ever are stopped at the limit on model calls", async () => {
    const glob = { calls: [{ name: "glob", args: { pattern: "*" } }] };
    const { name, sessionKey } = add(({ lastUser }) => (lastUser === name ? glob : "ok"));
    const task = await turn(client, sessionKey, name);
    expect(task).toMatchObject({ status: "failed", error: expect.stringContaining("limits.modelCallsPerRun") });
    expect(requestsOf(name)).toHaveLength(8);
    expect(await turn(client, sessionKey, `${name} next`)).toMatchObject({ status: "succeeded" });
  });
});

describe("commands and odd bytes", () => {
  test("a timeout ends background jobs too, and the run goes on", async () => {
    const command = "setsid sleep 600 & a=$!; sleep 600 & echo $a $! > timeout.pids; wait";
    const { name, sessionKey } = add(runsCommand(command, { timeoutSeconds: 5 }));
    expect(await turn(client, sessionKey, name)).toMatchObject({ result: expect.stringContaining("Timed out") });
    const pids = await pidsIn("timeout.pids");
    await until(() => !pids.some(isRunning));
  });

  test("NUL survives in a message, arguments, output and the reply", async () => {
    const write = { name: "write", args: { path: "nul.bin", content: "a\0b" } };
    const { name, sessionKey } = add(({ lastToolResult }) =>
      lastToolResult === undefined ? { calls: [write, ...bash("cat nul.bin; printf '\\xff'").calls!] } : "x\0y",
    );
    const message = `${name} nul\0 and half a pair \ud83d`;
    expect(await turn(client, sessionKey, message)).toMatchObject({ status: "succeeded", result: "x\0y" });
    const { items } = await client.api.sessions.history.query({ sessionKey });
    expect(textOf(items[0]!.content)).toBe(message);
    expect(items[1]!.content[0]).toMatchObject({ arguments: write.args });
    expect(items[3]).toMatchObject({ details: { stdout: "a\0b\uFFFD" } });
  });

  test("a flood reaches the model cut short, and sessions.output has what was kept", async () => {
    const command = "echo first; head -c 100000000 /dev/zero | tr '\\0' x; echo; echo last";
    const { name, sessionKey } = add(({ lastToolResult }) => (lastToolResult ? "ok" : bash(command)));
    expect(await turn(client, sessionKey, name)).toMatchObject({ status: "succeeded" });
    const shown = requestsOf(name)[1]!.lastToolResult!;
    const result = (await client.api.sessions.history.query({ sessionKey })).items[2]!;
    expect(result).toMatchObject({ detailsOmitted: true, details: { exitCode: 0, truncated: true } });
    const { details } = await client.api.sessions.output.query({ sessionKey, messageId: result.id });
    const { stdout } = details as { stdout: string };
    for (const [text, limit] of [
      [shown, 50_000],
      [stdout, 10_000_000],
    ] as const) {
      expect([text.slice(0, 6), text.slice(-5)]).toEqual(["first\n", "last\n"]);
      expect(text.length).toBeLessThanOrEqual(limit);
      expect(text.length).toBeGreaterThan(limit * 0.9);
    }
  });
});

test("with no model a run says how to add one; a new config applies, and a bad one is refused", async () => {
  await using own = await startGateway({ config: {} });
  const { name, sessionKey } = add(() => "ok");
  const configError = async () => (await own.client.api.system.info.query()).config!.error;
  const reload = async (config: Config) => {
    await own.writeConfig(config);
    await until(async () => !(await configError()) && (await own.client.api.agents.list.query()).items[0]!.model);
  };
  expect(await turn(own.client, sessionKey, name)).toMatchObject({
    status: "failed",
    error: expect.stringContaining("ANTHROPIC_API_KEY"),
  });

  await reload(configFor(model));
  for (const [bad, cause] of [
    ["{ agents: { defaults: ", /line 1|1:\d+/i],
    [{ tools: { exec: { ask: "sometimes" } } }, /tools\.exec\.ask/],
  ] as const) {
    await own.writeConfig(bad);
    expect(await until(configError)).toMatch(cause);
    expect(await turn(own.client, sessionKey, name)).toMatchObject({ status: "succeeded" });
    await reload(configFor(model));
  }
});
