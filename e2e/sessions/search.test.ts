import { randomBytes } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { call, failure, Fleet } from "../support/session-fleet.ts";
import { configFor, turn, until } from "../support/index.ts";

const config = { tools: { sessions: { visibility: "all" } } };
const fleet = new Fleet(config);

async function search(query: string, options = {}) {
  return (await fleet.api.sessions.search.query({ query, ...options })).results;
}

async function said(...messages: string[]): Promise<string> {
  const sessionKey = fleet.newKey();
  for (const message of messages) await turn(fleet.client, sessionKey, message);
  return sessionKey;
}

let corpus: string;
beforeAll(async () => {
  corpus = await said(
    "The bug is in getUserName, see src/auth/login-form.tsx",
    "Set MAX_RETRY_COUNT before deploying to 10.0.3.17",
    "我们明天部署数据库迁移",
    "東京のサーバーを再起動しました",
    "Перезапустите СЕРВЕР, s'il vous plaît, au Café",
    "데이터베이스를 백업했습니다",
  );
});

test.each([
  ["getUserName", ["getUserName"]],
  ["getusername", ["getUserName"]],
  ["get_user_name", ["getUserName"]],
  ["auth/login-form.tsx", ["auth", "login", "form", "tsx"]],
  ["maxRetryCount", ["MAX", "RETRY", "COUNT"]],
  ["deployed", ["deploying"]],
  ["10.0.3.17", ["10", "0", "3", "17"]],
  ["数据库", ["数据库"]],
  ["库", ["库"]],
  ["再起動 ｻｰﾊﾞ", ["サーバ", "再起動"]],
  ["сервер", ["СЕРВЕР"]],
  ["cafe plait", ["plaît", "Café"]],
  ["백업", ["백업"]],
])("finds and highlights %s", async (query, marked) => {
  const hits = await search(query);
  expect(hits).toMatchObject([{ sessionKey: corpus, role: "user" }]);
  expect(hits[0]?.highlights.map(([start, end]) => hits[0]?.snippet.slice(start, end))).toEqual(marked);
});

test.each([
  "getUserName deploying",
  "数库",
  "'; DROP TABLE sessions; --",
  "!(nil & null) | none:*",
  "\\'",
  "nul\0byte",
  "@main",
])("finds nothing for %j", async (query) => expect(await search(query)).toEqual([]));

test("ranks words that stand together first, and cuts the excerpt around them", async () => {
  const filler = "and so on ".repeat(60);
  await said(`${filler}the quarterly forecast ${filler}`, `quarterly ${filler}${filler} forecast`);
  const [best, ...rest] = await search("quarterly forecast");
  expect(best?.snippet).toMatch(/^….*quarterly forecast.*…$/);
  expect(best?.snippet.length).toBeLessThan(250);
  expect(rest).toHaveLength(1);
});

test("a hit names its message, and the tool takes a session and a limit", async () => {
  const sessionKey = await said("pelican one");
  await fleet.fill(
    fleet.newKey(),
    Array.from({ length: 31 }, (_, n) => `pelican ${n}`),
  );
  const inOne = await fleet.tool(corpus, "sessions_search", { query: "pelican", sessionKey });
  const { items } = await fleet.api.sessions.history.query({ sessionKey });
  expect(inOne).toMatchObject({ visibility: "all", results: [{ sessionKey, messageId: items[0]?.id }] });
  expect(await search("pelican")).toHaveLength(10);
  expect(await search("pelican", { limit: 25 })).toHaveLength(25);
  expect((await failure(search("pelican", { limit: 26 }))).message).toContain("limits.searchMaxHits");
});

test("finds a tool's output, but no thinking and no earlier search", async () => {
  const sessionKey = await said(
    fleet.steps(call("bash", { command: "echo marma''lade" }), call("sessions_search", { query: "marmalade" }), {
      thinking: "pondering",
      text: "<think>brooding</think>Served.",
    }),
  );
  expect(await fleet.received(sessionKey, "marmalade")).toHaveLength(2);
  expect(await search("marmalade")).toMatchObject([{ role: "toolResult" }]);
  expect(await search("served")).toMatchObject([{ role: "assistant", snippet: "Served." }]);
  expect([...(await search("pondering")), ...(await search("brooding"))]).toEqual([]);
});

test("cannot confirm a secret, whole or in part", async () => {
  const [body, password] = [randomBytes(18).toString("hex"), randomBytes(8).toString("hex")];
  await said(`walrus ghp_${body} DB_PASSWORD=${password} ${fleet.gateway.adminKey}`);
  for (const query of [`ghp_${body}`, body, password, fleet.gateway.adminKey]) expect(await search(query)).toEqual([]);
  expect(await search("walrus")).toMatchObject([{ snippet: "walrus [redacted] DB_PASSWORD=[redacted] [redacted]" }]);
});

test("cannot confirm a secret that became known after it was indexed", async () => {
  await said("badge ACME-771204 opens the vault");
  expect(await search("ACME-771204")).toHaveLength(1);
  await fleet.gateway.writeConfig(configFor(fleet.model, { ...config, logging: { redactPatterns: ["ACME-\\d+"] } }));
  await until(async () => (await search("vault"))[0]?.snippet === "badge [redacted] opens the vault");
  expect(await search("ACME-771204")).toEqual([]);
  expect(await search("771204")).toEqual([]);
});

test("a message with more terms than Postgres can index is still handled, and found", async () => {
  const swelling = Array.from({ length: 6000 }, (_, n) => `ﷺﷺﷺﷺﷺ${n}aB`).join(" ");
  expect((await turn(fleet.client, fleet.newKey(), `narwhal ${swelling}`)).status).toBe("succeeded");
  await expect.poll(() => search("narwhal"), { timeout: 20_000 }).toHaveLength(1);
});

test("old matches are found behind thousands of newer messages", async () => {
  await said("heron, long ago");
  const chatter = Array.from({ length: 1401 }, () => "chatter");
  await Promise.all([1, 2, 3].map(() => fleet.fill(fleet.newKey(), chatter)));
  await said("heron, just now");
  const snippets = (await search("heron")).map(({ snippet }) => snippet);
  expect(snippets.toSorted()).toEqual(["heron, just now", "heron, long ago"]);
  expect(await search("chatter")).toHaveLength(10);
});
