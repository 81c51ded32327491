// No worker runs here, so the tests move the tasks themselves.
import { randomUUID } from "node:crypto";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { cancelTask, sendMessage } from "../../src/index.ts";
import { SYSTEM } from "../../src/kernel/context.ts";
import { q, sql } from "../../src/kernel/sql.ts";
import { LEASE_LOST } from "../../src/kernel/transaction.ts";
import { finishTask } from "../../src/runs/finish.ts";
import { lockSession } from "../../src/sessions/journal.ts";
import { allows, inState, stateIn, stateOf, TRANSITIONS } from "../../src/sessions/run-states.ts";
import * as ledger from "../../src/tasks/ledger.ts";
import { TASKS } from "../../src/tasks/records.ts";
import { startCore } from "./harness.ts";

const ROOT = join(import.meta.dirname, "../../../..");
const STATES = [...TRANSITIONS.end.from, "ended"] as const;

const { app, admin } = await startCore();

/** `promote` is missing, since it follows from the end of a head. */
const MOVES = {
  join: (tx, task) => ledger.joinTask(tx, task),
  awaitSlot: (tx, task) => ledger.awaitSlot(tx, task),
  suspect: (tx, task) => ledger.recordDeath(tx, { ...task, strikes: 0 }, true),
  start: (tx, task) => ledger.startTask(app, tx, task, null),
  park: (tx, task) => ledger.parkTask(tx, task, { on: "model" }),
  resume: (tx, task) => ledger.resumeTask(tx, task),
  disown: (tx, task) => ledger.disownTask(tx, task, "released"),
  end: (tx, task) => finishTask(app, tx, task, { status: "succeeded", result: "done" }),
};
const KEEP_LEASE = ["awaitSlot", "suspect"];

function move(name, task) {
  return app.db.transaction(SYSTEM, async (tx) => {
    await lockSession(tx, task.sessionKey);
    await MOVES[name](tx, task);
  });
}

/** A session's tasks, oldest first. Each is in one state, whichever way it is asked. */
async function read(sessionKey) {
  const rows = await app.db.query(
    TASKS.select([stateIn("t").as("state"), ...STATES.map((state) => inState("t", state).as(`is${state}`))])
      .where("t.sessionKey", "=", sessionKey)
      .orderBy("t.position"),
  );
  for (const row of rows) {
    expect(stateOf(row)).toBe(row.state);
    expect(STATES.filter((state) => row[`is${state}`])).toEqual([row.state]);
  }
  return rows;
}

/** The states after `task` has gone to `state`. An end takes along what joined it, and lets the next run go. */
function statesAfter(tasks, task, state) {
  const ends = state === "ended" && task.state !== "ended";
  const next = ends && task.head && tasks.find((each) => each.state === "behind");
  return tasks.map((each) => {
    if (each === task) return state;
    if (ends && each.state === "joined" && each.steersTaskId === task.id) return "ended";
    return each === next ? "ready" : each.state;
  });
}

const steps = fc.array(
  fc.record({
    name: fc.constantFrom("send", "steer", "cancel", "start", "start", ...Object.keys(MOVES)),
    pick: fc.nat(3),
    stale: fc.nat(5).map((roll) => roll === 5),
  }),
  { minLength: 10, maxLength: 30, size: "max" },
);

test(
  "a task makes the transitions of the table and no others, and none under an old lease",
  { timeout: 120_000 },
  async () => {
    const made = new Set<string>();
    await fc.assert(
      fc.asyncProperty(steps, async (all) => {
        const sessionKey = `agent:main:${randomUUID()}`;
        for (const mode of [undefined, "steer"] as const) await sendMessage(admin, { sessionKey, message: "hi", mode });
        let tasks = await read(sessionKey);
        for (const { name, pick, stale } of all) {
          // Mostly an open task, and now and then one that has ended.
          const task = tasks.filter(({ state }) => state !== "ended")[pick % 3] ?? tasks[pick % tasks.length];
          let expected = tasks.map(({ state }) => state);
          let untouched = false;
          let refusal, expectedRefusal;
          if (name === "send" || name === "steer") {
            await sendMessage(admin, { sessionKey, message: "hi", ...(name === "steer" && { mode: name }) });
            expected.push(tasks.some(({ head }) => head) ? "behind" : "ready");
          } else if (name === "cancel") {
            await cancelTask(admin, task);
            expected = statesAfter(tasks, task, "ended");
          } else if (KEEP_LEASE.includes(name)) {
            // Only a head needs a slot.
            if (name === "awaitSlot" && task.state === "ready" && !task.head) continue;
            await move(name, task);
            if (allows(name, task)) expected = statesAfter(tasks, task, TRANSITIONS[name].to);
            else untouched = true;
          } else if (stale || !allows(name, task)) {
            refusal = await move(name, { ...task, lease: task.lease - Number(stale) }).catch((error) => error);
            const why = `Task ${task.id} is ${task.state}, which does not allow "${name}"`;
            expectedRefusal = stale || task.state === "ended" ? LEASE_LOST : new Error(why);
            untouched = true;
          } else {
            await move(name, task);
            expected = statesAfter(tasks, task, TRANSITIONS[name].to);
          }
          expect(refusal).toEqual(expectedRefusal);
          const after = await read(sessionKey);
          expect(after.map(({ state }) => state)).toEqual(expected);
          expect(untouched ? after : tasks).toEqual(tasks);
          for (const [index, { state, lease }] of tasks.entries()) {
            const now = after[index];
            if (now.state !== state) made.add(`${state} --> ${now.state}`);
            const unowned = ["behind", "ready", "awaitingSlot"];
            const keepsLease = now.state === state || (unowned.includes(state) && unowned.includes(now.state));
            expect(now.lease).toBe(keepsLease ? lease : lease + 1);
          }
          // Nothing waits behind a head that is not there.
          const waits = after.some(({ state }) => state === "behind");
          expect(after.filter(({ head }) => head).length).toBeGreaterThanOrEqual(Number(waits));
          tasks = after;
        }
      }),
      { seed: 17, numRuns: 40 },
    );
    const table = Object.values(TRANSITIONS).flatMap(({ from, to }) => from.map((state) => `${state} --> ${to}`));
    expect(made).toEqual(new Set(table));
  },
);

test("a query and TypeScript give every mix of the six columns the same name", async () => {
  const mixes = sql`(
    SELECT * FROM unnest(ARRAY['queued', 'running', 'succeeded', 'failed', 'timed_out', 'cancelled', 'lost']) status,
      unnest(ARRAY[NULL, 'gateway']) gateway_id, unnest(ARRAY[NULL, '{"on": "reply"}']::json[]) parked,
      unnest(ARRAY[false, true]) awaits_slot, unnest(ARRAY[false, true]) head, unnest(ARRAY[0, 1, 2]) attempts)`;
  const rows = await app.db.query(q.selectFrom(mixes.as("t")).selectAll().select(stateIn("t").as("state")));
  expect(rows.map(stateOf)).toEqual(rows.map(({ state }) => state));
  expect(new Set(rows.map(stateOf))).toEqual(new Set(STATES));
});

test("the diagram in the docs has the transitions of the table", () => {
  const drawn = readFileSync(join(ROOT, "docs/concepts/architecture.md"), "utf8").match(/\w+ --> \w+: \w+/g);
  const table = Object.entries(TRANSITIONS).flatMap(([name, { from, to }]) =>
    from.map((state) => `${state} --> ${to}: ${name}`),
  );
  expect(new Set(drawn)).toEqual(new Set(table));
});

test("only the ledger inserts or updates a task", () => {
  const writes =
    /\b(updateTable|insertInto|mergeInto)\(\s*"tasks\b|\b(UPDATE|INTO)\s+"?tasks\b|\.task\s*\.(create|update|upsert)/;
  const writers = globSync("{apps,packages}/*/src/**/*.ts", { cwd: ROOT, exclude: ["**/generated"] }).filter((path) =>
    writes.test(readFileSync(join(ROOT, path), "utf8")),
  );
  expect(writers).toEqual(["packages/core/src/tasks/ledger.ts"]);
});
