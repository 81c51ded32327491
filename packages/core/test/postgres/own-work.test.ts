// Keys that see only their own tasks, or only the sessions that their patterns match.
import { listSessionsInput, listTasksInput } from "@muster/protocol";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { configFor } from "../../../../e2e/support/config.ts";
import { senderRights } from "../../src/access/rights.ts";
import { listsSession, markPatterns, sessionsInBoth } from "../../src/access/session-patterns.ts";
import * as core from "../../src/index.ts";
import { startCore } from "./harness.ts";

const config = configFor({ url: "http://127.0.0.1:1/v1" } as never, {
  agents: { list: [{ id: "main" }, { id: "ops" }] },
});
const { app, admin, newKey } = await startCore({ config });

const word = (...letters: string[]) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 3 });
const entry = word("a", "b", "_", "%", "\\", "*").map((name) => `agent:main:p-${name}`);
const matches = (written: string, key: string) =>
  new RegExp(`^${written.replaceAll("\\", "\\\\").replaceAll("*", ".*")}$`).test(key);

const keys = [...new Set(await fc.sample(entry, { seed: 1, numRuns: 40 }))];
const sent = new Map<string, string>();
for (const sessionKey of keys)
  sent.set((await core.sendMessage(admin, { sessionKey, message: "hi" })).taskId, sessionKey);

test("a key sees the tasks that it started and those in the sessions that it lists, and no other", async () => {
  const limits = fc.oneof(
    fc.constant({ role: "runner" as const }),
    fc.record({ sessions: fc.array(entry, { maxLength: 2 }) }),
  );
  const started: string[] = [];
  const property = fc.asyncProperty(limits, fc.constantFrom("main", "ops"), async (limit, agentId) => {
    const ctx = await newKey(limit);
    const { taskId } = await core.startTask(ctx, { message: "hi", agentId });
    const listed = "sessions" in limit ? limit.sessions : [];
    const expected = [
      taskId,
      ...[...sent].filter(([, key]) => listed.some((each) => matches(each, key))).map(([id]) => id),
    ];
    const { items } = await core.listTasks(ctx, listTasksInput.parse({ limit: 200 }));
    expect(items.map(({ id }) => id).toSorted()).toEqual(expected.toSorted());
    for (const id of started.slice(-2))
      await expect(core.cancelTask(ctx, { id })).rejects.toMatchObject({ type: "not_found" });
    started.push(taskId);
  });
  await fc.assert(property, { seed: 2, numRuns: 30 });
});

test("a key creates only sessions that its pattern matches", async () => {
  const ctx = await newKey({ sessions: ["agent:ops:ci-*"] });
  await core.sendMessage(ctx, { sessionKey: "agent:ops:ci-1", message: "hi" });
  await expect(core.sendMessage(ctx, { sessionKey: "agent:ops:cd-1", message: "hi" })).rejects.toMatchObject({
    type: "not_found",
  });
});

test("a * in a session's own key is no pattern", async () => {
  const sessionKey = "agent:main:p-*";
  await core.sendMessage(admin, { sessionKey, message: "hi" });
  const rights = senderRights("sender:webhook:a:*", false, { sessionKey, conversationId: "c" });
  const actor = { kind: "session", sessionKey, agentId: "main", rights, narrowing: () => [], task: null } as never;
  const { items } = await core.listSessions({ app, actor }, listSessionsInput.parse({}));
  expect(items.map((each) => each.sessionKey)).toEqual([sessionKey]);
});

test("two lists together allow nothing that either does not", async () => {
  const list = fc.array(entry, { maxLength: 3 }).map(markPatterns);
  const property = fc.property(list, list, entry, (a, b, key) => {
    expect(!listsSession(sessionsInBoth(a, b) ?? [], key) || (listsSession(a, key) && listsSession(b, key))).toBe(true);
  });
  await fc.assert(property, { seed: 3, numRuns: 2000 });
  expect(sessionsInBoth(markPatterns(["agent:a:*"]), markPatterns(["agent:a:ci-*", "agent:a:x", "agent:b:x"]))).toEqual(
    markPatterns(["agent:a:ci-*", "agent:a:x"]),
  );
});
