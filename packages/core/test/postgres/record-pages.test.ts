import type { Page, RecordPageInput } from "@muster/protocol";
import { expect, test } from "vitest";
import * as core from "../../src/index.ts";
import type { Ctx } from "../../src/kernel/context.ts";
import { everyPage } from "../../src/kernel/paging.ts";
import { startCore } from "./harness.ts";

const { app, admin, newKey, newPerson, newTeam } = await startCore({ config: {} });
const { pool } = app.db;

// Names and times repeat, so that a page ends among equals.
const teams = await Promise.all(["Ops", "50% club", "c", "D", "e"].map((name) => newTeam(name)));
const people = [await newPerson("Ann", [teams[1], "member"])];
for (const name of ["Ann", "Ann", "bob", "Éva_"]) people.push(await newPerson(name));
for (const name of ["A", "B", "C", "D", "E"]) {
  await newKey();
  await core.setSecret(admin, { name, value: `the value of ${name}`, hosts: ["example.com"] });
}
await pool.query(`
  UPDATE api_keys SET created_at = '2025-01-01';
  INSERT INTO erasures (person_id) SELECT id FROM people;
  INSERT INTO senders (id, channel, account, sender_id, code, approved_by)
    SELECT n, 'telegram', 'default', n, n, CASE WHEN n > 2 THEN 'admin' END FROM generate_series(1, 5) n;
  INSERT INTO devices (id, name, token_hash, address, offers, commands)
    SELECT n, (ARRAY['phone', 'Phone'])[n % 2 + 1] || n, n, '', '{}', '{}' FROM generate_series(1, 5) n;
  INSERT INTO standing_approvals (id, agent_id, subject, created_by)
    SELECT n, 'main', json_build_object('command', n), 'admin' FROM generate_series(1, 5) n`);

const LISTS: Record<string, (ctx: Ctx, input?: RecordPageInput) => Promise<Page<unknown>>> = {
  people: core.listPeople,
  teams: core.listTeams,
  keys: core.listKeys,
  secrets: core.listSecrets,
  erasures: core.listErasures,
  senders: core.listSenders,
  devices: core.listDevices,
  standing: core.listStandingApprovals,
};

test.for(Object.entries(LISTS))("the pages of %s make up the whole list", async ([, list]) => {
  const whole = await list(admin);
  expect(whole.nextCursor).toBeNull();
  const pages = [await list(admin, { limit: 2 })];
  for (let cursor; (cursor = pages.at(-1)!.nextCursor);) pages.push(await list(admin, { limit: 2, cursor }));
  expect(pages.map(({ items }) => items.length)).toEqual([2, 2, 1]);
  expect(pages.flatMap(({ items }) => items)).toEqual(whole.items);
});

test("deleting what was listed skips nothing, and another list's cursor is refused", async () => {
  const { nextCursor: cursor } = await core.listSecrets(admin, { limit: 2 });
  await core.deleteSecret(admin, { name: "B" });
  expect((await core.listSecrets(admin, { limit: 1, cursor })).items).toMatchObject([{ name: "C" }]);
  for (const wrong of [cursor, "nonsense"])
    await expect(core.listKeys(admin, { cursor: wrong })).rejects.toMatchObject({ type: "invalid_request" });
});

test("people are found by name or team, with no wildcards, and senders by their state", async () => {
  const found = async (search: string) => (await core.listPeople(admin, { search })).items.map(({ id }) => id);
  expect(await found("BO")).toEqual([people[3].id]);
  expect(await found("%")).toEqual([people[0].id]);
  expect(await found("_")).toEqual([people[4].id]);
  expect((await core.listSenders(admin, { approved: false })).items).toHaveLength(2);
});

test("budgets and their holders come in pages by kind and name, and one that is removed skips nothing", async () => {
  await core.setBudget(admin, { subject: "person:*", monthlyUsd: 5, dailyUsd: 1 });
  await core.setBudget(admin, { subject: `team:${teams[0].id}`, monthlyUsd: 0 });
  for (const list of [core.listBudgets, core.listBudgetHolders] as (typeof LISTS)[string][]) {
    const pages = await Array.fromAsync(everyPage((cursor) => list(admin, { limit: 3, cursor })));
    expect(pages.length).toBeGreaterThan(3);
    expect(pages.flat()).toEqual((await list(admin)).items);
  }
  const { nextCursor: cursor } = await core.listBudgets(admin, { limit: 7 });
  expect((await core.listBudgets(admin, { limit: 2, cursor })).items).toMatchObject([
    { holder: "bob", period: "month" },
    { holder: "Éva_", period: "day" },
  ]);
  await core.setBudget(admin, { subject: "person:*" });
  const rest = [{ holder: "the team Ops" }];
  expect((await core.listBudgets(admin, { cursor })).items).toMatchObject(rest);
  await core.setBudget(admin, { subject: "person:*", monthlyUsd: 5 });
  expect((await core.listBudgets(admin, { nearlySpent: true, limit: 1 })).items).toMatchObject(rest);
});
