import { textOf } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { issue, refusalOf } from "../support/access.ts";
import { configFor, finished, startGateway, startModel, turn } from "../support/index.ts";

const model = await startModel(({ lastUser, lastToolResult }) =>
  lastUser === "look" && lastToolResult === undefined
    ? { calls: [{ name: "glob", args: { pattern: "*" } }] }
    : `re: ${lastUser}`,
);
const gateway = await startGateway({ config: configFor(model) });
const { client } = gateway;
const { api } = client;
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const itemsOf = async (sessionKey: string) => (await api.sessions.history.query({ sessionKey })).items;
const said = async (sessionKey: string) =>
  (await itemsOf(sessionKey)).flatMap(({ role, content }) => (role !== "toolResult" && textOf(content)) || []);
const idOf = async (sessionKey: string, text: string) =>
  (await itemsOf(sessionKey)).find(({ content }) => textOf(content) === text)!.id;

async function chat(messages: string[], incognito = false) {
  const { sessionKey } = await api.sessions.create.mutate({ agentId: "main", incognito });
  for (const message of messages) await turn(client, sessionKey, message);
  return sessionKey;
}

test("a reworded message goes on from the history before it, and leaves the first session as it was", async () => {
  const sessionKey = await chat(["look", "two", "three"]);
  const before = await itemsOf(sessionKey);
  const input = { sessionKey, messageId: await idOf(sessionKey, "two"), message: "other", idempotencyKey: "once" };
  const [fork, repeat] = await Promise.all([api.sessions.fork.mutate(input), api.sessions.fork.mutate(input)]);
  expect(repeat).toEqual(fork);
  const { cost } = await finished(client, fork.taskId);
  expect(await said(fork.sessionKey)).toEqual(["look", "re: look", "other", "re: other"]);
  expect((await itemsOf(fork.sessionKey)).filter(({ role }) => role === "toolResult")).toHaveLength(1);
  expect(await api.sessions.get.query({ sessionKey: fork.sessionKey })).toMatchObject({ cost });
  expect(await itemsOf(sessionKey)).toEqual(before);
});

test("a reply is regenerated from its message, with the session's model, and stays incognito", async () => {
  const sessionKey = await chat(["one", "/model local/large", "two"], true);
  const fork = await api.sessions.fork.mutate({ sessionKey, messageId: await idOf(sessionKey, "re: two") });
  await finished(client, fork.taskId);
  expect(await said(fork.sessionKey)).toEqual(["one", "re: one", "two", "re: two"]);
  expect(await api.sessions.get.query({ sessionKey: fork.sessionKey })).toMatchObject({
    incognito: true,
    model: "local/large",
  });
});

test("nobody copies another's words, a hidden session, or what a reset took away", async () => {
  const [other, stranger] = [await issue(gateway), await issue(gateway, { role: "member" })];
  const sessionKey = await chat(["mine"]);
  await turn(other.client, sessionKey, "theirs");
  await turn(client, sessionKey, "mine again");
  const [first, theirs, last] = await Promise.all(["mine", "theirs", "mine again"].map((it) => idOf(sessionKey, it)));
  const fork = (messageId: string, as = client) => as.api.sessions.fork.mutate({ sessionKey, messageId });
  for (const id of [theirs!, last!]) expect((await refusalOf(fork(id))).message).toContain("Someone else wrote");
  expect((await refusalOf(fork(first!, stranger.client))).type).toBe("not_found");
  expect(await finished(client, (await fork(first!)).taskId)).toMatchObject({ result: "re: mine" });

  await api.sessions.reset.mutate({ sessionKey });
  expect((await refusalOf(fork(first!))).type).toBe("not_found");
  await turn(client, sessionKey, "afresh");
  const { taskId } = await fork(await idOf(sessionKey, "afresh"));
  expect(await finished(client, taskId)).toMatchObject({ result: "re: afresh" });
});
