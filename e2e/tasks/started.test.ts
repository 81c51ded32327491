// Tasks for programs: one call in, and the checked, final answer of a whole tree out.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type StartTaskInput, TaskError } from "@muster/client";
import { Webhook } from "standardwebhooks";
import { afterAll, describe, expect, expectTypeOf, test } from "vitest";
import { z } from "zod";
import { issue } from "../support/access.ts";
import { cliFor } from "../support/cli-process.ts";
import { finished, gate, until } from "../support/index.ts";
import { call, failure, Fleet, spawn } from "../support/session-fleet.ts";

/** Records each post. A path such as `/503,200` gives the statuses of its tries in turn. */
async function startReceiver() {
  const posts: { path: string; headers: Record<string, string>; body: string }[] = [];
  async function receive(request: IncomingMessage, response: ServerResponse) {
    const path = request.url ?? "";
    posts.push({ path, headers: request.headers as Record<string, string>, body: await text(request) });
    const status = path.slice(1).split(",")[posts.filter((post) => post.path === path).length - 1];
    response.writeHead(Number(status) || 200, { location: unlisted.url }).end();
  }
  const server = createServer((request, response) => void receive(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => void server.close());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const of = (taskId: string) => posts.filter(({ body }) => JSON.parse(body).data.taskId === taskId);
  return { host, url: `http://${host}`, posts, of };
}

const [receiver, unlisted] = [await startReceiver(), await startReceiver()];
const fleet = new Fleet({
  callbacks: { allowedHosts: [receiver.host] },
  agents: { list: [{ id: "main" }, { id: "single", maxConcurrent: 1 }] },
  tools: { sessions: { visibility: "all" } },
});

const HANG = { text: "working", hang: true } as const;
const REFUSED = { status: 400, text: "the provider refused" };
const YIELD = call("sessions_yield", { message: "Reviewers started" });
const verdict = z.object({ verdict: z.enum(["pass", "fail"]), score: z.number() });
const outputSchema = z.toJSONSchema(verdict);
const PASS = { verdict: "pass", score: 1 };

const start = async (message: string, more: Partial<StartTaskInput> = {}, client = fleet.client) =>
  (await client.start({ message, ...more })).taskId;
const ended = async (message: string, more: Partial<StartTaskInput> = {}) =>
  fleet.client.waitForTask(await start(message, more));

/** Delegates, yields, and answers once the child has failed. */
function delegating() {
  const child = gate();
  const cue = fleet.steps(spawn(fleet.part(async () => (await child.wait(), REFUSED))), YIELD, ({ lastUser }) =>
    lastUser.includes("failed") ? "The review failed." : "wrong",
  );
  const yielded = until(async () => {
    const { items } = await fleet.api.tasks.list.query({});
    return items.find((task) => task.title === cue && (task.finishedAt ?? task.waitingOn));
  });
  return { cue, yielded, finish: child.open };
}

describe("whoever waits gets the final answer", () => {
  const mcp = async (name: string, args: object) => {
    const body = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } };
    const answer = await fleet.gateway.fetch("/mcp", {
      body,
      headers: { accept: "application/json, text/event-stream" },
    });
    return JSON.parse(/\{.*\}/s.exec(await answer.text())![0]).result.structuredContent.result;
  };
  const lastLine = async (...args: string[]) =>
    (await cliFor(fleet.gateway).muster(...args)).stdout.trim().split("\n").at(-1);
  const faces: Record<string, (message: string) => Promise<unknown>> = {
    "client.run": async (message) => (await fleet.client.run({ message })).result,
    "POST /v1/tasks": async (message) =>
      ((await (await fleet.gateway.fetch("/v1/tasks?wait=60", { body: { message } })).json()) as { result: string })
        .result,
    "client.send": async (message) =>
      (await (await fleet.client.send({ sessionKey: fleet.newKey(), message })).wait()).result,
    "muster agent": (message) => lastLine("agent", "--session", fleet.newKey(), "-m", message),
    "muster tasks wait": async (message) => lastLine("tasks", "wait", await fleet.send(fleet.newKey(), message)),
    muster_ask: (message) => mcp("muster_ask", { message }),
    muster_task_wait: async (message) => mcp("muster_task_wait", { taskId: await fleet.send(fleet.newKey(), message) }),
  };

  test.for(Object.keys(faces))("%s", async (face) => {
    const { cue, yielded, finish } = delegating();
    const answer = faces[face]!(cue);
    await yielded;
    finish();
    expect(await answer).toBe("The review failed.");
  });

  test("a sent message whose work is cancelled after it has yielded does not read as a success", async () => {
    const { cue, yielded } = delegating();
    const id = await fleet.send(fleet.newKey(), cue);
    await yielded;
    const waiting = await fleet.api.tasks.wait.query({ id, timeoutSeconds: 0 });
    expect(waiting).toMatchObject({ status: "running", waitingOn: "task", result: null, finishedAt: null });
    await fleet.api.tasks.cancel.mutate({ id });
    expect(await fleet.client.waitForTask(id)).toMatchObject({ status: "cancelled", partial: true });
  });

  test("a started task hears of each child once, and of a grandchild through its child", async () => {
    const held = gate();
    const echo = ({ lastUser }) => `heard: ${/(heard: )*deep/.exec(lastUser)?.[0]}`;
    const child = fleet.steps(spawn(fleet.part(async () => (await held.wait(), "deep"))), YIELD, echo);
    const id = await start(fleet.steps(spawn(child), YIELD, echo));
    const [middle] = await fleet.childrenOf(id);
    for (const each of [id, middle.id]) await fleet.taskWhen(each, (task) => task.waitingOn === "task");
    held.open();
    expect(await finished(fleet.client, id)).toMatchObject({ result: "heard: heard: deep", attempts: 1 });
    expect((await fleet.api.tasks.list.query({ treeId: id })).items).toHaveLength(3);
  });

  test("nor does one whose child's result a later message's run took", async () => {
    const { cue, yielded, finish } = delegating();
    const sessionKey = fleet.newKey();
    const id = await fleet.send(sessionKey, cue);
    await yielded;
    const later = await fleet.send(sessionKey, fleet.steps(call("subagents", { action: "wait" })));
    await fleet.taskWhen(later, (task) => task.waitingOn);
    finish();
    expect((await fleet.client.waitForTask(id)).error).toContain("a later message took it");
  });

  test("a started task cannot yield when its spawn was refused", async () => {
    const calls = [...spawn("hello", { agentId: "nobody" }).calls!, ...YIELD.calls!];
    const task = await ended(fleet.steps({ calls }, ({ lastToolResult }) => lastToolResult ?? ""));
    expect(task.result).toContain("Give your final answer");
  });

  test("a task that fails takes the work beneath it along", async () => {
    const task = await ended(fleet.steps(spawn(fleet.steps(HANG)), REFUSED));
    expect(task.status).toBe("failed");
    const tree = await fleet.api.tasks.list.query({ treeId: task.id });
    expect(tree.items.map(({ status }) => status)).toEqual(["cancelled", "failed"]);
  });

  test("a child that writes to the task which waits for it is told so, and both end", async () => {
    const known = Promise.withResolvers<string>();
    const child = fleet.steps(
      async () => call("sessions_send", { sessionKey: await known.promise, message: "psst", timeoutSeconds: 0 }),
      "sent",
      ({ lastUser }) => lastUser,
    );
    const started = await fleet.client.start({ message: fleet.steps(spawn(child), YIELD, ({ lastUser }) => lastUser) });
    known.resolve(started.sessionKey);
    expect((await started.result()).result).toContain("That session is waiting for this work");
  });
});

describe("an output schema", () => {
  test.for([
    ["a reply", JSON.stringify(PASS)],
    ["a reply's code block", `Here it is:\r\n\`\`\`json\r\n${JSON.stringify(PASS)}\r\n\`\`\``],
    ["a call", call("structured_output", PASS)],
    ["a call with a number as text", call("structured_output", { ...PASS, score: "1" })],
  ] as const)("takes %s", async ([, reply]) => {
    const cue = fleet.steps(reply);
    const { output } = await fleet.client.run({ message: cue, output: verdict });
    expectTypeOf(output).toEqualTypeOf<{ verdict: "pass" | "fail"; score: number }>();
    expect(output).toEqual(PASS);
    expect(fleet.requestsFor(cue)).toHaveLength(1);
  });

  test("that is no object is asked for as a reply", async () => {
    const cue = fleet.steps('["a"]');
    expect((await fleet.client.run({ message: cue, output: z.array(z.string()) })).output).toEqual(["a"]);
    expect(fleet.requestsFor(cue)[0]?.tools).not.toContain("structured_output");
    expect(fleet.requestsFor(cue)[0]?.system).toMatch(/reply with the result as JSON.*"type":"array"/s);
  });

  test("tells the model what to repair, and fails the task after four tries in all", async () => {
    const wrong = ["Looks fine.", call("structured_output", { verdict: "maybe", score: 1 }), '{"verdict": "pass"}'];
    const cue = fleet.steps(...wrong, JSON.stringify(PASS));
    expect(await ended(cue, { outputSchema })).toMatchObject({ status: "succeeded", output: PASS, attempts: 1 });
    expect(fleet.requestsFor(cue).map(({ messages }) => messages.at(-1)?.text)).toEqual([
      cue,
      expect.stringContaining("It is not JSON"),
      expect.stringContaining('/verdict must be equal to one of the allowed values: ["pass","fail"]'),
      expect.stringContaining("must have required property 'score'"),
    ]);

    for (const last of wrong) {
      const error = await fleet.client.run({ message: fleet.steps(...wrong, last), output: verdict }).catch((e) => e);
      expect(error).toBeInstanceOf(TaskError);
      expect(error).toMatchObject({ reason: "failed", message: expect.stringContaining("limits.outputRepairs") });
      expect(error.task.output).toBeUndefined();
    }
  });

  test("is checked only once the children are in, and is not theirs", async () => {
    const held = gate();
    const child = fleet.part(async () => (await held.wait(), "plain words"));
    const early = call("structured_output", { verdict: "fail", score: 0 });
    const started = await fleet.client.start({
      message: fleet.steps(spawn(child), early, JSON.stringify(PASS)),
      output: verdict,
    });
    await fleet.taskWhen(started.taskId, (task) => task.waitingOn);
    held.open();
    expect((await started.result()).output).toEqual(PASS);
    expect(fleet.requestsFor(child).map(({ tools }) => tools.includes("structured_output"))).toEqual([false]);
  });

  test("the client applies what JSON Schema cannot say", async () => {
    const message = fleet.steps(JSON.stringify(PASS));
    const doubled = verdict.transform(({ score }) => score * 2);
    expect((await fleet.client.run({ message, output: doubled })).output).toBe(2);
    await expect(
      fleet.client.run({ message, output: verdict.refine(({ score }) => score > 5, "too low") }),
    ).rejects.toMatchObject({
      reason: "invalid_output",
      message: expect.stringContaining("too low"),
    });
  });
});

describe("limits", () => {
  test("the deadline runs while the task is queued, and while it waits for a child", async () => {
    const blocker = await start(fleet.steps(HANG), { agentId: "single" });
    await fleet.taskWhen(blocker, (task) => task.status === "running");
    const queued = await start("hello", { agentId: "single", timeoutSeconds: 3600 });
    const parked = await start(fleet.steps(spawn(fleet.steps(HANG)), YIELD), { timeoutSeconds: 3600 });
    await fleet.taskWhen(parked, (task) => task.waitingOn);
    await fleet.passTime(3600);
    expect(await finished(fleet.client, queued)).toMatchObject({ status: "timed_out", startedAt: null });
    expect(await finished(fleet.client, parked)).toMatchObject({ status: "timed_out", result: null });
    expect((await fleet.childrenOf(parked))[0].status).toBe("cancelled");
    await fleet.api.tasks.cancel.mutate({ id: blocker });
  });

  test("the budget counts the children's calls", async () => {
    const child = fleet.part(() => call("session_status"));
    const task = await ended(fleet.steps(spawn(child), YIELD), { budget: { tokens: 600 } });
    expect(task).toMatchObject({ status: "failed", error: expect.stringContaining("(budget.tokens)") });
    expect(fleet.requestsFor(child).length).toBeLessThanOrEqual(4);
  });
});

test("a repeat gets the same task and makes no session, and another request under its key is refused", async () => {
  const request = { message: "once", idempotencyKey: "repeat" };
  const sessions = async () => (await fleet.api.sessions.list.query({ limit: 200 })).items.length;
  const before = await sessions();
  const all = await Promise.all([1, 2, 3].map(() => fleet.api.tasks.start.mutate(request)));
  expect(new Set(all.map(({ taskId }) => taskId)).size).toBe(1);
  expect(await sessions()).toBe(before + 1);
  expect(await failure(fleet.api.tasks.start.mutate({ ...request, metadata: { a: 1 } }))).toMatchObject({
    type: "conflict",
  });
});

test("a retry begins afresh with all of the inputs, and is still its runner's", async () => {
  const runner = await fleet.clientWith({ role: "runner" });
  let tries = 0;
  const cue = fleet.part(() => (tries++ ? JSON.stringify(PASS) : REFUSED));
  const terms = { outputSchema, metadata: { pr: 7 }, callbackUrl: receiver.url, instructions: "Be brief." };
  const first = await runner.waitForTask(await start(cue, terms, runner));
  const { id } = await fleet.api.tasks.retry.mutate({ id: first.id });
  const second = await runner.waitForTask(id);
  expect(second).toMatchObject({ kind: "api", output: PASS, metadata: { pr: 7 } });
  expect(second.sessionKey).not.toBe(first.sessionKey);
  expect(fleet.requestsFor(cue)[1]).toMatchObject({
    system: expect.stringContaining("Be brief."),
    messages: [{ text: cue }],
  });
  const [post] = await until(() => receiver.of(id).length > 0 && receiver.of(id));
  const { secret } = await runner.api.tasks.callbackSecret.query();
  expect(new Webhook(secret).verify(post!.body, post!.headers)).toMatchObject({ type: "task.succeeded" });
});

test("the ledger filters by metadata, in tRPC, REST, the CLI and the export", async () => {
  const wanted = (await ended("hello", { metadata: { branch: "=fix/1", pr: 42 } })).id;
  await ended("hello", { metadata: { branch: "=fix/1", pr: 43 } });
  const ids = (page) => page.items.map(({ id }) => id);
  const query = "metadata.branch=%3Dfix/1&metadata.pr=42";
  expect(ids(await fleet.api.tasks.list.query({ metadata: { pr: 42 } }))).toEqual([wanted]);
  expect(ids(await (await fleet.gateway.fetch(`/v1/tasks?${query}&limit=5`)).json())).toEqual([wanted]);
  expect(ids(await cliFor(fleet.gateway).json("tasks", "--metadata", "pr=42"))).toEqual([wanted]);
  const rows = (await (await fleet.gateway.fetch(`/v1/tasks/export?format=csv&${query}`)).text()).trim().split("\r\n");
  expect(rows).toEqual([expect.stringContaining("metadata"), expect.stringContaining('""pr"":42')]);
});

test("a runner reads and cancels only its own, and its tasks do not see each other", async () => {
  const [runner, other] = [
    await issue(fleet.gateway, { role: "runner" }),
    await issue(fleet.gateway, { role: "runner" }),
  ];
  const first = await runner.client.run({ message: fleet.steps(spawn("hello"), YIELD, "heard") });
  const peek = fleet.steps(call("sessions_history", { sessionKey: first.sessionKey }), (r) => r.lastToolResult ?? "");
  expect((await runner.client.run({ message: peek })).result).toContain("There is no session");
  const admins = await fleet.send(first.sessionKey, "a follow-up");
  expect((await runner.client.api.tasks.list.query({})).items.map(({ kind }) => kind)).toEqual([
    "api",
    "subagent",
    "api",
  ]);
  expect((await other.client.api.tasks.list.query({})).items).toEqual([]);
  for (const [{ key }, id] of [
    [other, first.id],
    [runner, admins],
  ] as const) {
    for (const [method, path] of [
      ["GET", ""],
      ["GET", "/wait"],
      ["POST", "/cancel"],
    ])
      expect((await fleet.gateway.fetch(`/v1/tasks/${id}${path}`, { key, method })).status).toBe(404);
  }
  const own = await start(fleet.steps(HANG), {}, runner.client);
  const cancelled = await fleet.gateway.fetch(`/v1/tasks/${own}/cancel`, { key: runner.key, method: "POST" });
  expect(await cancelled.json()).toMatchObject({ status: "cancelled" });
});

describe("a callback", () => {
  const delivery = (id: string, status: string) => fleet.taskWhen(id, (task) => task.deliveryStatus === status);

  test("comes signed on every end, and only its own key's secret verifies it", async () => {
    const more = { callbackUrl: receiver.url, metadata: { branch: "b" } };
    const ids = {
      succeeded: await start(fleet.steps(JSON.stringify(PASS)), { ...more, outputSchema }),
      failed: await start(fleet.steps(REFUSED), more),
      timed_out: await start(fleet.steps(HANG), { ...more, timeoutSeconds: 0.05 }),
      cancelled: await start(fleet.steps(HANG), more),
    };
    await fleet.send((await fleet.task(ids.cancelled)).sessionKey, "/stop");
    const { secret } = await fleet.api.tasks.callbackSecret.query();
    const others = await (await fleet.clientWith({ role: "runner" })).api.tasks.callbackSecret.query();
    for (const [status, id] of Object.entries(ids)) {
      await delivery(id, "delivered");
      const [{ body, headers }] = receiver.of(id) as [(typeof receiver.posts)[0]];
      expect(new Webhook(secret).verify(body, headers)).toMatchObject({
        type: `task.${status}`,
        data: { id, status, metadata: more.metadata, ...(status === "succeeded" && { output: PASS }) },
      });
      expect(() => new Webhook(others.secret).verify(body, headers)).toThrow("No matching signature");
    }
  });

  test("is tried again under one id, follows no redirect, and can be redelivered", async () => {
    const id = await start("hello", { callbackUrl: `${receiver.url}/503,307,200` });
    expect((await delivery(id, "failed")).deliveryError).toContain("redirects are not followed");
    await fleet.api.tasks.redeliver.mutate({ id });
    await delivery(id, "delivered");
    expect(receiver.of(id).map(({ headers }) => headers["webhook-id"])).toEqual([id, id, id]);
    expect(unlisted.posts).toEqual([]);
    expect((await fleet.api.tasks.list.query({ sessionKey: (await fleet.task(id)).sessionKey })).items).toHaveLength(1);
  });

  test("to a private address that is not listed is refused, however it is spelled", async () => {
    const { port } = new URL(unlisted.url);
    for (const host of ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]", `${receiver.host}@127.0.0.1`]) {
      const refusal = await failure(
        fleet.api.tasks.start.mutate({ message: "hi", callbackUrl: `http://${host}:${port}` }),
      );
      expect(refusal).toMatchObject({ type: "forbidden", rule: "callbacks.allowedHosts" });
    }
  });
});

test("muster run prints the output alone, and its exit code says how the task ended", async () => {
  const { muster } = cliFor(fleet.gateway);
  const schema = ["--schema", JSON.stringify(outputSchema)];
  const passing = fleet.steps(call("structured_output", PASS));
  const [passed, unexpected, failed, late, mistyped] = await Promise.all([
    muster("run", passing, ...schema, "--expect", "verdict=pass", "--expect", "score=1", "--max-usd", "0.5"),
    muster("run", "-m", passing, ...schema, "--expect", "verdict=fail", "--json", "--metadata", "a=b"),
    muster(
      "run",
      fleet.part(() => "No JSON from me."),
      ...schema,
    ),
    muster("run", fleet.steps(HANG), "--timeout", "1"),
    muster("run", passing, ...schema, "--expect", "verdikt=pass"),
  ]);
  expect(mistyped).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(/no field "verdikt".*verdict/) });
  expect([passed.code, JSON.parse(passed.stdout)]).toEqual([0, PASS]);
  expect([unexpected.code, JSON.parse(unexpected.stdout)]).toMatchObject([4, { output: PASS, metadata: { a: "b" } }]);
  expect(failed).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("It is not JSON") });
  expect(late).toMatchObject({ code: 124, stdout: "" });
});

test.each([
  ["SIGINT", [], "cancelled"],
  ["SIGTERM", [], "cancelled"],
  ["SIGINT", ["--idempotency-key", "again"], "running"],
] as const)("after %s to muster run %j, the task is %s", async (signal, flags, status) => {
  using running = cliFor(fleet.gateway).start(["run", fleet.steps(HANG), ...flags]);
  const id = await until(() => /Task (\S+)\]/.exec(running.seen.stderr)?.[1]);
  const { tasks } = fleet.client.api;
  await until(async () => (await tasks.get.query({ id })).status === "running");
  running.child.kill(signal);
  expect([(await running.ended).code, (await tasks.get.query({ id })).status]).toEqual([130, status]);
  await tasks.cancel.mutate({ id });
});

test("run outlasts a gateway that is killed between two repairs, which still count", async () => {
  const held = gate();
  const cue = fleet.steps("one", "two", async () => (await held.wait(), "three"), "four", JSON.stringify(PASS));
  const running = fleet.client
    .run({ message: cue, output: verdict, callbackUrl: receiver.url })
    .catch((error) => error);
  await held.reached;
  await fleet.gateway.kill();
  held.open();
  await fleet.gateway.restart();
  const { task } = await running;
  expect(task).toMatchObject({ status: "failed", attempts: 2, result: "four" });
  await until(() => receiver.of(task.id).length > 0);
});
