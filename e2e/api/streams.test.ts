import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient, errorOf } from "@muster/client";
import { textOf } from "@muster/protocol";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { bash, durable, runsCommand, sawEnd, scripts, send, storedEvents } from "../support/run-probes.ts";
import {
  configFor,
  finished,
  type Gateway,
  type Model,
  startGateway,
  startModel,
  turn,
  until,
  watch,
  type Watcher,
} from "../support/index.ts";
import { startProxy } from "../support/proxy.ts";

const { route, add } = scripts();
let model: Model;
let gateway: Gateway;
let client: Gateway["client"];

beforeAll(async () => {
  model = await startModel(route);
  gateway = await startGateway({ config: configFor(model) });
  client = gateway.client;
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const newSession = async () => (await client.api.sessions.create.mutate({ agentId: "main" })).sessionKey;
const waitFor = (file: string) => `until [ -e ${file} ]; do sleep 0.02; done`;
const touch = (file: string) => writeFileSync(join(gateway.workspace("main"), file), "");

function streamed({ events }: Watcher, channel: string) {
  return events.map((event) => (event.type === "delta" && event.channel === channel ? event.text : "")).join("");
}

function clientAt(url: string, states: string[] = []) {
  const made = createClient({ url, key: gateway.adminKey, onConnectionChange: (state) => states.push(state) });
  onTestFinished(() => made.close());
  return made;
}

test("thinking, text and output arrive as deltas, ahead of their messages", async () => {
  const { name } = add(({ lastToolResult }) =>
    lastToolResult
      ? { text: "All of it is done.", chunkDelayMs: 5 }
      : { thinking: "I should look first", ...bash(`echo one; ${waitFor("deltas")}; echo two`) },
  );
  const sessionKey = await newSession();
  using watcher = await watch(client, sessionKey);
  const id = await send(client, sessionKey, name);
  await until(() => watcher.live?.output === "one\n");
  expect(watcher.messages.at(-1)!.content.at(-1)).toMatchObject({ type: "toolCall", id: watcher.live!.toolCallId });
  touch("deltas");
  await sawEnd(watcher, id);

  expect(["thinking", "output", "text"].map((channel) => streamed(watcher, channel))).toEqual([
    "I should look first",
    "one\ntwo\n",
    "All of it is done.",
  ]);
  const kinds = watcher.events.map((event) => (event.type === "delta" ? event.channel : event.type));
  expect(kinds.join(" ")).toMatch(/message (thinking )+message (output )+message (text )+message task$/);
  expect(watcher.live).toBeNull();
});

test("a late joiner gets the text so far", async () => {
  const { name, sessionKey } = add(() => ({ thinking: "let me see", text: "the story so far", hang: true }));
  const id = await send(client, sessionKey, name);
  using early = await watch(client, sessionKey);
  await until(() => early.live?.text === "the story so far");
  const { lastEventId } = await client.api.sessions.history.query({ sessionKey });
  using late = await watch(client, sessionKey, lastEventId);
  expect(late.events).toEqual([{ type: "live", live: early.live }]);
  expect(late.live).toMatchObject({ taskId: id, thinking: "let me see" });
  await client.api.tasks.cancel.mutate({ id });
});

test("resuming from any cursor gives each later event once, and one past the end is refused", async () => {
  const { name, sessionKey } = add(() => "ok");
  for (let turns = 0; turns < 12; turns++) await turn(client, sessionKey, name);
  const stored = await storedEvents(gateway, sessionKey);
  for (let cursor = 0; cursor <= stored.length; cursor++) {
    using watcher = await watch(client, sessionKey, String(cursor));
    expect(durable(watcher)).toEqual(stored.slice(cursor));
  }
  expect(await watch(client, sessionKey, String(stored.length + 1)).catch(errorOf)).toMatchObject({
    type: "invalid_request",
    message: expect.stringContaining("lastEventId"),
  });
});

test("subscribers that join at any moment of a busy session all catch up and agree", async () => {
  const { name } = add(() => ({ text: "one two three", chunkDelayMs: 1 }));
  const sessionKey = await newSession();
  const ids = await Promise.all(Array.from({ length: 10 }, () => send(client, sessionKey, name)));
  const progress = { done: false };
  const ended = Promise.all(ids.map((id) => finished(client, id))).finally(() => (progress.done = true));
  const watchers = [];
  do watchers.push(await watch(client, sessionKey));
  while (!progress.done && watchers.length < 60);
  await ended;
  const stored = await storedEvents(gateway, sessionKey);
  for (const watcher of watchers) {
    await sawEnd(watcher, stored.at(-1).taskId);
    watcher.stop();
    expect(durable(watcher)).toEqual(stored);
    expect(watcher.live).toBeNull();
  }
});

test("a subscription may come before its session, unless no message could create that", async () => {
  const { name, sessionKey } = add(() => "hello");
  const watching = watch(client, sessionKey);
  // The socket is shared, so by this refusal the first subscription has arrived.
  expect(await watch(client, "agent:nobody:main").catch(errorOf)).toMatchObject({ type: "not_found" });
  const { id } = await turn(client, sessionKey, name);
  using watcher = await watching;
  await sawEnd(watcher, id);
  expect(durable(watcher)).toEqual(await storedEvents(gateway, sessionKey));
});

test("two tabs whose sockets drop in mid-reply each show it once", async () => {
  const command = `echo one; ${waitFor("cut")}; echo two; ${waitFor("restored")}`;
  const { name, sessionKey } = add(runsCommand(command));
  using proxy = await startProxy(gateway.url);
  const id = await send(client, sessionKey, name);
  using direct = await watch(client, sessionKey);
  const tabs = await Promise.all([1, 2].map(() => watch(clientAt(proxy.url), sessionKey)));
  await until(() => tabs.every((tab) => tab.live?.output === "one\n"));

  proxy.cut();
  touch("cut");
  await until(() => direct.live?.output === "one\ntwo\n");
  proxy.restore();
  await until(() => tabs.every((tab) => tab.live?.output === "one\ntwo\n"));
  proxy.cut();
  touch("restored");
  await sawEnd(direct, id);
  proxy.restore();

  for (const tab of tabs) {
    await sawEnd(tab, id);
    expect(durable(tab)).toEqual(durable(direct));
    expect(textOf(tab.messages.at(-1)!.content)).toBe("saw: one\ntwo\n");
    expect([tab.live, tab.error]).toEqual([null, null]);
  }
});

test("a stalled subscriber holds up no other, and loses no event", async () => {
  const { name } = add(() => "x".repeat(6000));
  const sessionKey = await newSession();
  using proxy = await startProxy(gateway.url);
  const slowClient = clientAt(proxy.url);
  // Many on one socket, so that a few turns fill the kernel's buffers.
  const slow = await Promise.all(Array.from({ length: 50 }, () => watch(slowClient, sessionKey)));
  using quick = await watch(client, sessionKey);
  proxy.stall();
  let id = "";
  for (let turns = 0; turns < 30; turns++) ({ id } = await turn(client, sessionKey, name));
  await sawEnd(quick, id);
  expect(slow.flatMap(durable)).toEqual([]);

  proxy.restore();
  for (const watcher of slow) {
    await sawEnd(watcher, id);
    expect(durable(watcher).map((event) => event.seq)).toEqual(durable(quick).map((event) => event.seq));
  }
  // The gateway dropped its backlog, deltas and all, and caught up from the database.
  expect(streamed(slow[0]!, "text").length).toBeLessThan(streamed(quick, "text").length);
});

test("a wrong key ends a subscription with the reason", async () => {
  const stranger = gateway.clientFor("not the key");
  expect(await watch(stranger, "agent:main:main").catch(errorOf)).toMatchObject({ type: "unauthorized" });
});

test("a client follows a run across a restart of the gateway", async () => {
  let attempts = 0;
  const { name, sessionKey } = add(() => (++attempts === 1 ? { text: "a false start", hang: true } : "the reply"));
  const states: string[] = [];
  const id = await send(client, sessionKey, name);
  using watcher = await watch(clientAt(gateway.url, states), sessionKey);
  await until(() => watcher.live?.text === "a false start");
  await gateway.kill();
  expect(await client.api.tasks.get.query({ id }).catch(errorOf)).toMatchObject({ type: "unavailable" });
  await gateway.restart();

  await sawEnd(watcher, id);
  expect(durable(watcher)).toEqual(await storedEvents(gateway, sessionKey));
  expect(watcher.messages.map((message) => textOf(message.content))).toEqual([name, "the reply"]);
  expect([watcher.live, watcher.error]).toEqual([null, null]);
  expect(states.join(" ")).toMatch(/open .*connecting .*open$/);
});
