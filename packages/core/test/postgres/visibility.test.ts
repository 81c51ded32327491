import { historyInput, listSessionsInput, listTasksInput, waitForTaskInput } from "@muster/protocol";
import { afterAll, describe, expect, test } from "vitest";
import { configFor } from "../../../../e2e/support/config.ts";
import { startModel } from "../../../../e2e/support/model.ts";
import * as core from "../../src/index.ts";
import { startCore } from "./harness.ts";

const model = await startModel(() => "noted");
afterAll(() => model.stop());
const config = configFor(model, { agents: { list: [{ id: "main" }, { id: "ops" }] } });
const { admin, newKey } = await startCore({ config, worker: true });

const keys = {
  admin,
  operator: await newKey(),
  viewer: await newKey({ role: "viewer" }),
  "key for one agent": await newKey({ agents: ["ops"] }),
  "key for one session": await newKey({ sessions: ["agent:main:plans"] }),
};

async function turn(ctx, sessionKey: string) {
  const { taskId } = await core.sendMessage(ctx, { sessionKey, message: "a pelican" });
  const task = await core.waitForTask(ctx, waitForTaskInput.parse({ id: taskId }));
  if (task.status !== "succeeded") throw new Error(`The turn is ${task.status}: ${task.error}`);
  return task;
}

const incognito = await core.createSession(keys.operator, { agentId: "main", incognito: true });
const tasks = {
  plans: await turn(admin, "agent:main:plans"),
  notes: await turn(admin, "agent:main:notes"),
  ops: await turn(admin, "agent:ops:alerts"),
  incognito: await turn(keys.operator, incognito.sessionKey),
};

/** The names, from `tasks`, of these sessions. */
const named = (sessionKeys: string[]) =>
  Object.keys(tasks).filter((name) => sessionKeys.includes(tasks[name].sessionKey));

/** The names of the tasks for which `call` succeeds. The rest must be refused as missing. */
async function reached(call) {
  const names: string[] = [];
  for (const [name, task] of Object.entries(tasks)) {
    await call(task).then(
      () => names.push(name),
      (error) => expect(error).toMatchObject({ type: "not_found" }),
    );
  }
  return names;
}

describe.for([
  { who: "admin", reads: ["plans", "notes", "ops"], knowsOf: ["incognito"] },
  { who: "operator", reads: ["plans", "notes", "ops", "incognito"] },
  { who: "viewer", reads: ["plans", "notes", "ops"] },
  { who: "key for one agent", reads: ["ops"] },
  { who: "key for one session", reads: ["plans"] },
])("the $who", ({ who, reads, knowsOf = [] }) => {
  const ctx = keys[who];

  test("finds the same sessions and tasks in lists as one by one", async () => {
    const sessions = await core.listSessions(ctx, listSessionsInput.parse({}));
    const ledger = await core.listTasks(ctx, listTasksInput.parse({}));
    const expected = [...reads, ...knowsOf];
    expect(named(sessions.items.map(({ sessionKey }) => sessionKey))).toEqual(expected);
    expect(named(ledger.items.map(({ sessionKey }) => sessionKey))).toEqual(expected);
    expect(await reached((task) => core.getSession(ctx, task))).toEqual(expected);
    expect(await reached((task) => core.getTask(ctx, task))).toEqual(expected);
  });

  test("reads and searches only its own share, and no search finds an incognito session", async () => {
    expect(await reached(({ sessionKey }) => core.getHistory(ctx, historyInput.parse({ sessionKey })))).toEqual(reads);
    const { results } = await core.searchSessions(ctx, { query: "pelican" });
    expect(named(results.map(({ sessionKey }) => sessionKey))).toEqual(reads.filter((name) => name !== "incognito"));
  });
});

test("a hidden session answers in the words of a missing one", async () => {
  const refusal = (sessionKey: string) =>
    core
      .getSession(keys["key for one session"], { sessionKey })
      .catch(({ message }) => message.replace(sessionKey, "KEY"));
  expect(await refusal("agent:main:notes")).toBe(await refusal("agent:main:nothing"));
});
