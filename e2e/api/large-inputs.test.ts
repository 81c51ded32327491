import { fullHistory, fullPage } from "@muster/client";
import pg from "pg";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cliFor } from "../support/cli-process.ts";
import { invoke, issue, obedient, order, refusalOf } from "../support/access.ts";
import {
  configFor,
  type Gateway,
  type Model,
  finished,
  startGateway,
  startModel,
  turn,
  until,
} from "../support/index.ts";

const SECRET = "sk-Large0123456789abcdefghijklmnop";
const MESSAGES = 4;
const FILLER = "lorem ipsum dolor ".repeat(62_000);
const LARGE = "agent:main:large";
const PAGE_BYTES = 2_100_000;

let model: Model;
let gateway: Gateway;
let viewer: Awaited<ReturnType<typeof issue>>;

const bytesOf = (value: unknown) => JSON.stringify(value).length;

beforeAll(async () => {
  model = await startModel(
    (request) => (request.lastUser.startsWith("long") ? `${SECRET}${".".repeat(900_000)}` : obedient(request)),
    { record: false },
  );
  const small = { id: "small", contextWindow: 100_000_000, maxTokens: 1_000_000 };
  gateway = await startGateway({ config: configFor(model, { models: { providers: { local: { models: [small] } } } }) });
  viewer = await issue(gateway, { role: "viewer" });
  for (let index = 0; index < MESSAGES; index++)
    await turn(gateway.client, LARGE, `long needle${index} ${SECRET} ${FILLER}`);
}, 120_000);

afterAll(async () => {
  await gateway?.stop();
  await model?.stop();
});

test("a viewer's history comes in pages of bounded size, redacted, and whole when followed", async () => {
  const { history } = viewer.client.api.sessions;
  const page = await history.query({ sessionKey: LARGE, limit: 200 });
  expect(bytesOf(page)).toBeLessThan(PAGE_BYTES);
  expect(page.nextCursor).not.toBeNull();

  const whole = await fullHistory(history, { sessionKey: LARGE, limit: 200 });
  expect(whole.items.map(({ role }) => role).join()).toBe(Array(MESSAGES).fill("user,assistant").join());
  expect(JSON.stringify(whole).match(/needle\d \S+/g)).toEqual([0, 1, 2, 3].map((each) => `needle${each} [redacted]`));
  expect(whole.nextCursor).toBeNull();
  expect((await fullHistory(history, { sessionKey: LARGE, limit: 5 })).items).toHaveLength(5);
});

test("a replay and an export go on past a short page", async () => {
  const { lastEventId } = await gateway.client.api.sessions.history.query({ sessionKey: LARGE, limit: 1 });
  const every = Array.from({ length: Number(lastEventId) }, (_, index) => index + 1);
  const exported = await (await gateway.fetch(`/v1/sessions/export?sessionKey=${LARGE}`)).text();
  expect(
    exported
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).seq),
  ).toEqual(every);

  const replayed: number[] = [];
  let leaked = false;
  const subscription = viewer.client.api.sessions.events.subscribe(
    { sessionKey: LARGE },
    {
      onData({ id, data }) {
        replayed.push(Number(id));
        leaked ||= JSON.stringify(data).includes(SECRET);
      },
    },
  );
  await until(() => replayed.length >= every.length);
  subscription.unsubscribe();
  expect(replayed).toEqual(every);
  expect(leaked).toBe(false);
});

test("tasks with long results come in short pages, and a list inside another answer says that it left them out", async () => {
  const { tasks, sessions, ledger } = viewer.client.api;
  const page = await tasks.list.query({ sessionKey: LARGE });
  expect(page.items).toHaveLength(2);
  expect(Object.keys(page.items[0]!).join()).not.toContain("page_");
  const { items } = await fullPage(tasks.list, { sessionKey: LARGE, limit: 50 });
  expect(items.map(({ result }) => result?.slice(0, 10))).toEqual(Array(MESSAGES).fill("[redacted]"));
  const csv = await (await gateway.fetch(`/v1/tasks/export?format=csv&sessionKey=${LARGE}`)).text();
  expect((await cliFor(gateway).json("tasks", "list", "--session", LARGE)).items).toHaveLength(MESSAGES);
  expect(items.filter(({ id }) => csv.includes(id))).toHaveLength(MESSAGES);

  expect((await sessions.status.query({ sessionKey: LARGE })).tasks[0]).toMatchObject({
    result: null,
    resultOmitted: true,
  });
  const { steps } = await ledger.waterfall.query({ id: items[0]!.id });
  expect(steps.at(-1)?.detail).toMatch(/^\[redacted\]\.{190}$/);
});

test("a large message becomes searchable after its commit, once, and never by its secret", async () => {
  const search = async (query: string) => (await viewer.client.api.sessions.search.query({ query })).results;
  await until(async () => (await search("lorem")).length >= MESSAGES);
  expect(await search("needle2")).toMatchObject([{ snippet: expect.stringContaining("needle2 [redacted] lorem") }]);
  expect(await search(SECRET)).toEqual([]);
});

test("another session's view of the history is whole across short pages", async () => {
  const parameters = { sessionKey: LARGE };
  const { result } = await invoke(gateway, { tool: "sessions_history", sessionKey: LARGE, parameters });
  expect(result?.details).toMatchObject({ messages: { length: 2 * MESSAGES }, contentRedacted: true, hasMore: false });
});

test("a batch gives large answers only up to its limit, and says so for the rest", async () => {
  const body = Object.fromEntries(Array.from({ length: 12 }, (_, index) => [index, { sessionKey: LARGE }]));
  const response = await gateway.fetch(`/trpc/${Array(12).fill("tasks.list").join()}?batch=1`, { body });
  const answers = (await response.json()) as { error?: { data: { type: string } } }[];
  expect(answers.filter(({ error }) => !error)).toHaveLength(5);
  expect(answers.filter(({ error }) => error?.data.type === "too_large")).toHaveLength(7);
});

test("a reply's many calls are not kept in its task's row, and each is answered once and in order", async () => {
  const sessionKey = "agent:main:many";
  const paths = Array.from({ length: 60 }, (_, index) => `many/${index}.txt`);
  const calls = paths.map((path) => order("write", { path, content: `${path}\0\ud800`.padEnd(600) }));
  calls.splice(50, 0, order("bash", { command: "sleep 60" }));
  const { client } = gateway;
  const { taskId } = await client.api.sessions.send.mutate({ sessionKey, message: calls.join("") });

  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  const query = "SELECT answered_calls, length(open_calls::text) FROM tasks WHERE id = $1";
  const row = await until(async () =>
    (await database.query(query, [taskId])).rows.find((each) => each.answered_calls === 50),
  );
  expect(row.length).toBeLessThan(200);
  await client.api.tasks.cancel.mutate({ id: taskId });
  await finished(client, taskId);
  expect((await database.query("SELECT FROM later_calls")).rowCount).toBe(0);
  await database.end();

  const [, reply, ...results] = (await client.api.sessions.history.query({ sessionKey, limit: 200 })).items;
  const asked = reply!.content.flatMap((block) => (block.type === "toolCall" ? block.id : []));
  const answers = asked.map((toolCallId, index) => ({ toolCallId, isError: index >= 50 }));
  expect(results).toMatchObject([...answers, { role: "assistant", stopReason: "aborted" }]);
  expect(asked).toHaveLength(61);
});

test("a request of very many values is refused by name", async () => {
  const { error } = await invoke(gateway, { tool: "read", parameters: { path: Array(50_000).fill(0) } });
  expect(error).toMatchObject({ type: "invalid_request", rule: "limits.jsonValues" });
});

test("commas in a text are no values, in a request or in a model's call", async () => {
  const message = order("write", { path: "commas.csv", content: '\\",'.repeat(30_000) });
  const response = await gateway.fetch("/v1/chat/completions", {
    body: { messages: [{ role: "user", content: message }] },
  });
  expect(await response.text()).toContain("Wrote 90000 bytes");
});

test("a model's calls of very many values are refused and not stored, and the run goes on", async () => {
  const env = Object.fromEntries(Array.from({ length: 12_000 }, (_, n) => [`k${n}`, ""]));
  const [sessionKey, call] = ["agent:main:many-values", order("bash", { command: "echo ran", env })];
  const task = await turn(gateway.client, sessionKey, call + call);
  expect(task).toMatchObject({ status: "succeeded", result: expect.stringContaining("limits.jsonValues") });
  const { items } = await fullHistory(gateway.client.api.sessions.history, { sessionKey });
  expect(items.filter(({ role }) => role === "toolResult")).toMatchObject([{ isError: true }, { isError: true }]);
  expect(bytesOf(items.slice(1))).toBeLessThan(10_000);
});

test("a config over its limit is refused, unless it raises that limit", async () => {
  await using managed = await startGateway();
  const { patch } = managed.client.api.config;
  const agents = {
    entries: { main: { skills: Array.from({ length: 2100 }, (_, index) => `${index}`.padEnd(100, "a")) } },
  };
  expect(await refusalOf(patch.mutate({ patch: { agents } }))).toMatchObject({ rule: "limits.configBytes" });
  expect(await patch.mutate({ patch: { agents, limits: { configBytes: 300_000 } } })).toMatchObject({ revision: "1" });
});
