// Titles, last lines and search, on transcripts that are written as runs write them.
import { createSessionInput, listSessionsInput, type Message, textContent, textOf } from "@muster/protocol";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import * as core from "../../src/index.ts";
import { SYSTEM } from "../../src/kernel/context.ts";
import { readContext } from "../../src/sessions/context.ts";
import { appendMessage, lockSession } from "../../src/sessions/journal.ts";
import { insertSession } from "../../src/sessions/records.ts";
import { startCore } from "./harness.ts";

const { app, admin, newKey } = await startCore({ config: { agents: { list: [{ id: "main" }, { id: "other" }] } } });
const TOKEN = `ghp_${"a1B2".repeat(9)}`;

const user = (text: string): Message => ({ role: "user", content: textContent(text) });
const reply = (text: string): Message => ({ role: "assistant", content: textContent(text), stopReason: "stop" });
const create = async (ctx = admin, input = {}) =>
  (await core.createSession(ctx, createSessionInput.parse({ agentId: "main", ...input }))).sessionKey;
const get = (sessionKey: string, ctx = admin) => core.getSession(ctx, { sessionKey });
const append = (key: string, ...messages: Message[]) =>
  app.db.transaction(SYSTEM, async (tx) => {
    await lockSession(tx, key);
    for (const message of messages) appendMessage(app, tx, key, null, message);
  });

describe("a title and a last line", () => {
  test("come from the first message and the latest thing said, until a reset", async () => {
    const sessionKey = await create();
    expect(await get(sessionKey)).toMatchObject({ title: "Session with main", lastLine: null });
    const tasks = [];
    for (const message of ["/model default", "Fix the login form\nIt is broken", "And the logout"])
      tasks.unshift(await core.sendMessage(admin, { sessionKey, message }));
    await append(sessionKey, user("hi"), reply("<think>hm</think>Done.\n\nAll\0 green"));
    await append(sessionKey, {
      role: "toolResult",
      toolCallId: "1",
      toolName: "bash",
      content: textContent("x"),
      isError: false,
    });
    expect(await get(sessionKey)).toMatchObject({ title: "Fix the login form", lastLine: "Done. All green" });
    const found = await core.listSessions(admin, listSessionsInput.parse({ search: "LOGIN f" }));
    expect(found.items).toMatchObject([{ sessionKey }]);

    expect(await core.resetSession(admin, { sessionKey })).toMatchObject({ resetPending: true });
    for (const { taskId } of tasks) await core.cancelTask(admin, { id: taskId });
    expect(await get(sessionKey)).toMatchObject({ title: "Session with main", lastLine: null, resetPending: false });
  });

  test("hold no part of a secret, wherever it is cut and however long the message", async () => {
    const lengths = fc.tuple(fc.integer({ min: 0, max: 170 }), fc.constantFrom(0, 70_000));
    const property = fc.asyncProperty(lengths, async ([before, after]) => {
      const sessionKey = await create();
      const message = `${"x".repeat(before)} ${TOKEN} ${"y ".repeat(after / 2)}`;
      await core.sendMessage(admin, { sessionKey, message });
      await append(sessionKey, reply(message));
      const { title, lastLine } = await get(sessionKey);
      expect(lastLine).toMatch(/./);
      expect(`${title} ${lastLine}`).not.toMatch(/ghp|a1B2/);
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });

  test("tell nobody what an incognito session is about", async () => {
    const owner = await newKey();
    const sessionKey = await create(owner, { incognito: true });
    await core.sendMessage(owner, { sessionKey, message: "private matter" });
    await append(sessionKey, reply("private answer"));
    expect(await get(sessionKey)).toMatchObject({ title: "Session with main", lastLine: null });
    expect((await core.listSessions(admin, listSessionsInput.parse({ search: "private" }))).items).toEqual([]);
  });
});

test("details that were changed since they were read are not overwritten", async () => {
  const sessionKey = await create();
  const base = { label: null, ownerId: null };
  await core.patchSession(admin, { sessionKey, ownerId: "finance", base });
  await expect(core.patchSession(admin, { sessionKey, label: "Late", ownerId: null, base })).rejects.toMatchObject({
    type: "conflict",
  });
  expect(await get(sessionKey)).toMatchObject({ label: null, ownerId: "finance" });
});

test("a parent shows only the children's work that the caller may read", async () => {
  const sessionKey = await create();
  for (const [agentId, key] of [
    ["main", "agent:main:child"],
    ["other", "agent:other:child"],
  ] as const) {
    const parent = { key: sessionKey, ancestors: [], guest: false };
    await app.db.transaction(SYSTEM, async (tx) =>
      insertSession(tx, { key, agentId, kind: "subagent", createdBy: null, parent }),
    );
    await core.sendMessage(admin, { sessionKey: key, message: `Work of ${agentId}` });
  }
  const titles = async (ctx: typeof admin) =>
    (await core.getDelegated(ctx, { sessionKey })).runs.map((run) => run.title);
  expect(await titles(admin)).toEqual(["Work of main", "Work of other"]);
  expect(await titles(await newKey({ agents: ["main"] }))).toEqual(["Work of main"]);
  await expect(titles(await newKey({ agents: ["other"] }))).rejects.toMatchObject({ type: "not_found" });
});

test("the note of a stop keeps the roles of a context alternating, also after a reply", async () => {
  const stopped: Message = { role: "assistant", content: [], stopReason: "aborted" };
  const sessionKey = await create();
  await append(sessionKey, user("a"), stopped, user("b"), reply("I wait for my children."), stopped, user("c"));
  const { entries } = await readContext(app.db, sessionKey);
  expect(entries.map(({ message }) => `${message.role}: ${textOf(message.content)}`)).toEqual([
    "user: a",
    expect.stringMatching(/^assistant: \[.*stopped/),
    "user: b",
    expect.stringMatching(/^assistant: I wait for my children.\n\[.*stopped/),
    "user: c",
  ]);
});

describe("search", () => {
  const snippets = async (sessionKey: string, query: string) =>
    (await core.searchSessions(admin, { sessionKey, query })).results.map((hit) => hit.snippet);

  test("finds a word by each of its starts of three letters or more", async () => {
    const words =
      "running deploying deployment configuration happiness studies Kubernetes generalization relational Überprüfung";
    const sessionKey = await create();
    await append(sessionKey, ...words.split(" ").map(user));
    for (const word of words.split(" "))
      for (let length = 3; length <= word.length; length++)
        expect(await snippets(sessionKey, word.slice(0, length)), word.slice(0, length)).toContain(word);
  });

  test("puts whole words first, and finds neither a middle nor a shorter word", async () => {
    const sessionKey = await create();
    await append(sessionKey, user("a long note on the port of it"), user("portal"), user("report"), user("plug"));
    expect(await snippets(sessionKey, "port")).toEqual(["a long note on the port of it", "portal"]);
    expect(await snippets(sessionKey, "plugin")).toEqual([]);
  });

  test("gives every hit once over its pages, while more is written", async () => {
    const sessionKey = await create(admin, { label: "Many" });
    await append(sessionKey, ...Array.from({ length: 425 }, (_, n) => user(`zebra ${"pad ".repeat(n % 7)}`)));
    const seen: string[] = [];
    let cursor: string | null = null;
    do {
      const page = await core.searchSessions(admin, { query: "zebr", limit: 25, cursor });
      expect(page.results.map((hit) => hit.title)).toEqual(Array(25).fill("Many"));
      seen.push(...page.results.map((hit) => hit.messageId));
      cursor = page.nextCursor;
      await append(sessionKey, user("zebra"));
    } while (cursor);
    expect([seen.length, new Set(seen).size]).toEqual([425, 425]);
    await expect(core.searchSessions(admin, { query: "zebr", cursor: "x" })).rejects.toThrow("cursor:");
  });
});
