import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { createClient, errorOf, GatewayError, type RunEvent, type ToolProgress } from "@muster/client";
import { afterAll, expect, test } from "vitest";
import { configFor, type Script, startGateway, startModel, until } from "../support/index.ts";

let script: Script = () => "ok";
const model = await startModel((request) => script(request));
const gateway = await startGateway({ config: configFor(model) });
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { client } = gateway;

const inTurn = (...replies: Awaited<ReturnType<Script>>[]) =>
  void (script = () => replies.shift() ?? "no more replies");
const textIn = (events: RunEvent[]) => events.map((event) => (event.type === "text" ? event.text : "")).join("");

test("a run gives its own text, calls and end, and nothing of the session's earlier runs", async () => {
  const sessionKey = "agent:main:stream";
  inTurn(
    "earlier",
    { text: "Let me look.", calls: [{ name: "bash", args: { command: "echo 42" } }] },
    { text: "It is 42.", chunkDelayMs: 30 },
  );
  await (await client.send({ sessionKey, message: "one" })).wait();
  const run = await client.send({ sessionKey, message: "two" });
  const events = await Array.fromAsync(run);
  expect(textIn(events)).toBe("Let me look.It is 42.");
  expect(events.filter(({ type }) => type !== "text" && type !== "status")).toMatchObject([
    { type: "message" },
    { type: "toolCall", call: { name: "bash" } },
    { type: "toolResult", result: { details: { stdout: "42\n" } } },
    { type: "message" },
    { type: "end", task: { id: run.taskId, kind: "chat", status: "succeeded", result: "It is 42." } },
  ]);
  expect(textIn(await Array.fromAsync(run))).toBe("Let me look.It is 42.");
});

test("a repeated key follows the first task, even after a reset", async () => {
  inTurn("first");
  const input = { sessionKey: "agent:main:repeat", message: "hi", idempotencyKey: "same" };
  const { id } = await (await client.send(input)).wait();
  expect(textIn(await Array.fromAsync(await client.send(input)))).toBe("first");
  await client.api.sessions.reset.mutate(input);
  expect(await Array.fromAsync(await client.send(input))).toMatchObject([
    { type: "end", task: { id, result: "first" } },
  ]);
});

test("a message whose answer is lost is sent again, and accepted once", async () => {
  let sends = 0;
  await using lossy = createServer((request, response) => {
    void buffer(request).then(async (body) => {
      const answer = await gateway.fetch(request.url!, { body: body.length > 0 ? body.toString() : undefined });
      if (request.method === "POST" && ++sends === 1) response.destroy();
      else response.writeHead(answer.status, { connection: "close" }).end(await answer.text());
    });
  });
  await once(lossy.listen(0, "127.0.0.1"), "listening");
  const sessionKey = "agent:main:lossy";
  const through = createClient({ url: `http://127.0.0.1:${(lossy.address() as AddressInfo).port}` });
  const { id } = await (await through.send({ sessionKey, message: "hi" })).wait();
  expect(sends).toBe(2);
  expect((await client.api.tasks.list.query({ sessionKey })).items).toMatchObject([{ id }]);
});

test("an abort ends the waiting with its reason, and the run goes on until it is cancelled", async () => {
  inTurn({ text: "working", hang: true });
  const stop = new AbortController();
  const reason = new Error("enough");
  const run = await client.send({ sessionKey: "agent:main:abort", message: "hi" }, { signal: stop.signal });
  const waited = run.wait().catch((error: unknown) => error);
  const read = async () => {
    for await (const event of run) if (event.type === "text") stop.abort(reason);
  };
  await expect(read()).rejects.toBe(reason);
  expect(await waited).toBe(reason);
  expect((await client.api.tasks.get.query({ id: run.taskId })).status).toBe("running");
  await run.cancel();
  expect((await client.waitForTask(run.taskId)).status).toBe("cancelled");
});

test("closing the client ends its loops", async () => {
  inTurn({ text: "working", hang: true });
  const own = gateway.clientFor(gateway.adminKey);
  const run = await own.send({ sessionKey: "agent:main:close", message: "hi" });
  const read = async () => {
    for await (const event of run) if (event.type === "text") await own.close();
  };
  await expect(read()).rejects.toThrow("The client was closed.");
  await client.api.tasks.cancel.mutate({ id: run.taskId });
});

test("a tool answers with its details, streams its output, and runs once for a key", async () => {
  const progress: ToolProgress[] = [];
  const parameters = { command: "echo x >> once.txt; echo out; exit 3" };
  const options = { idempotencyKey: "once", onProgress: (event: ToolProgress) => progress.push(event) };
  const answer = await client.invoke("bash", parameters, options);
  expect(answer).toMatchObject({ text: "out\n[Exit code 3]", details: { stdout: "out\n", exitCode: 3 } });
  expect(progress).toEqual([
    { type: "started", taskId: answer.taskId },
    { type: "output", stream: "stdout", text: "out\n" },
  ]);
  expect(await client.invoke("bash", parameters, { idempotencyKey: "once" })).toEqual(answer);
  expect(await readFile(join(gateway.workspace("main"), "once.txt"), "utf8")).toBe("x\n");
});

test("failures are typed, over either transport", async () => {
  const viewer = gateway.clientFor((await client.api.keys.create.mutate({ name: "v", role: "viewer" })).key);
  const stranger = gateway.clientFor("wrong");
  const onProgress = () => {};
  const failures = await Promise.all(
    [
      viewer.send({ sessionKey: "agent:main:main", message: "hi" }),
      viewer.invoke("bash", { command: "true" }, { onProgress }),
      client.invoke("absent", {}),
      client.waitForTask("absent"),
      stranger.invoke("bash", { command: "true" }, { onProgress }),
    ].map((call) => call.catch((error: unknown) => error)),
  );
  expect(failures.map((error) => error instanceof GatewayError && error.type)).toEqual([
    "forbidden",
    "forbidden",
    "not_found",
    "not_found",
    "unauthorized",
  ]);
  expect(errorOf(failures[0])).toEqual({
    type: "forbidden",
    rule: "key.role",
    message: expect.stringContaining("viewer"),
  });
});

test("a gateway that stays away fails a loop and a wait, and one that comes back ends them", async () => {
  inTurn({ text: "Once upon", hang: true }, "Another story.");
  const impatient = createClient({ url: gateway.url, key: gateway.adminKey, retrySeconds: 0.2 });
  const input = { sessionKey: "agent:main:away", message: "hi", idempotencyKey: "away" };
  const [run, brief] = [await client.send(input), await impatient.send(input)];
  const events: RunEvent[] = [];
  const read = (async () => {
    for await (const event of run) events.push(event);
  })();
  const waited = run.wait();
  await until(() => textIn(events) === "Once upon");
  await gateway.kill();
  await expect(Array.fromAsync(brief)).rejects.toMatchObject({ type: "unavailable" });
  await expect(brief.wait()).rejects.toMatchObject({ type: "unavailable" });
  await impatient.close();
  await gateway.restart();
  await read;
  expect(textIn(events.slice(events.findIndex(({ type }) => type === "restart")))).toBe("Another story.");
  expect(await waited).toMatchObject({ status: "succeeded", attempts: 2 });
});
