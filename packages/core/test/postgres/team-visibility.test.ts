import { historyInput, listSessionsInput, listTasksInput, TEAM_ROLES, type TeamRole } from "@muster/protocol";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { configFor } from "../../../../e2e/support/config.ts";
import { rightsOf } from "../../src/access/rights.ts";
import * as core from "../../src/index.ts";
import { q } from "../../src/kernel/sql.ts";
import { startCore } from "./harness.ts";

const AGENTS = ["main", "ops"];
const config = configFor(
  { url: "http://127.0.0.1:1" },
  { agents: { list: AGENTS.map((id) => ({ id })) }, tools: { sessions: { visibility: "all" } } },
);
const { app, admin, asPerson, newKey, newPerson, newTeam } = await startCore({ config });

const teams = [await newTeam("red", AGENTS), await newTeam("blue", AGENTS)];
const people = await Promise.all(["Ann", "Bo", "Cy"].map((name) => newPerson(name, [teams[0]!, "member"])));
const memberKey = await newKey({ role: "member" });

/** On each agent: a session of each person's, one of a member key's, and one of the admin's. Each has a task. */
const nodes: { sessionKey: string; taskId: string; agent: string; person: number | undefined; ofKey: boolean }[] = [];
for (const agent of AGENTS) {
  for (const [index, ctx] of [...people, memberKey, admin].entries()) {
    const { sessionKey } = await core.createSession(ctx, { agentId: agent, incognito: false, label: "ours" });
    const { taskId } = await core.sendMessage(ctx, { sessionKey, message: "hello" });
    nodes.push({ sessionKey, taskId, agent, person: people[index] && index, ofKey: ctx === memberKey });
  }
}
type Node = (typeof nodes)[number];
const grantees = [...people.map(({ id }) => `person:${id}`), ...teams.map(({ id }) => `team:${id}`)];

interface World {
  /** By team. */
  agents: string[][];
  /** By person, then by team. */
  roles: (TeamRole | null)[][];
  shares: { node: number; grantee: number; write: boolean }[];
}

const each = <T>(one: fc.Arbitrary<T>, { length }: unknown[]) =>
  fc.array(one, { minLength: length, maxLength: length });
const worlds: fc.Arbitrary<World> = fc.record({
  agents: each(fc.subarray(AGENTS, { minLength: 1 }), teams),
  roles: each(each(fc.constantFrom(null, ...TEAM_ROLES), teams), people),
  shares: fc.uniqueArray(
    fc.record({ node: fc.nat(nodes.length - 1), grantee: fc.nat(grantees.length - 1), write: fc.boolean() }),
    { minLength: 4, maxLength: 10, selector: ({ node, grantee }) => `${node} ${grantee}` },
  ),
});

/** Shares are made while everyone has every agent, so some outlive the right to use them. */
async function arrange({ agents, roles, shares }: World): Promise<void> {
  await app.db.transaction(admin.actor, async (tx) => tx.write(q.deleteFrom("sessionShares")));
  for (const { id } of teams) await core.updateTeam(admin, { id, agents: AGENTS });
  for (const { id } of people) await core.setMember(admin, { teamId: teams[0]!.id, personId: id, role: "member" });
  for (const { node, grantee, write } of shares) {
    const { sessionKey, person } = nodes[node]!;
    if (person !== grantee)
      await core.shareSession(admin, { sessionKey, with: grantees[grantee]!, level: write ? "write" : "read" });
  }
  for (const [team, { id }] of teams.entries()) {
    await core.updateTeam(admin, { id, agents: agents[team]! });
    for (const [person, { id: personId }] of people.entries())
      await core.setMember(admin, { teamId: id, personId, role: roles[person]![team]! });
  }
}

/** The reference model. */
function expected({ agents, roles, shares }: World, me: number, node: Node) {
  const held = teams.flatMap((_, team) => {
    const role = roles[me]![team];
    return role && agents[team]!.includes(node.agent) ? [{ team, role }] : [];
  });
  const mine = shares.filter(
    ({ node: index, grantee }) => nodes[index] === node && (grantee === me || roles[me]![grantee - people.length]),
  );
  const overseenAs = held
    .filter(({ team }) => node.person === undefined || roles[node.person]![team])
    .map(({ role }) => role);
  const [own, chats] = [node.person === me, held.some(({ role }) => role !== "viewer")];
  return {
    reads: held.length > 0 && (own || mine.length > 0 || overseenAs.some((role) => role !== "member")),
    writes: chats && (own || mine.some(({ write }) => write) || overseenAs.includes("operator")),
    ownOrShared: own || mine.length > 0,
    chats,
    operates: held.some(({ role }) => role === "operator"),
  };
}

const works = (attempt: Promise<unknown>, ...refusals: string[]) =>
  attempt.then(
    () => true,
    (error) => (expect(refusals).toContain(error.type), false),
  );
const listed = ({ items }: { items: { sessionKey: string }[] }) =>
  nodes.map((node) => items.some(({ sessionKey }) => sessionKey === node.sessionKey));
const ALL = listSessionsInput.parse({ label: "ours" });

async function check(world: World, me: number): Promise<void> {
  const ctx = await asPerson(people[me]!.id);
  const wanted = nodes.map((node) => expected(world, me, node));
  const reads = wanted.map((each) => each.reads);
  const all = (attempt: (node: Node) => Promise<unknown>, ...refusals: string[]) =>
    Promise.all(nodes.map((node) => works(attempt(node), "not_found", ...refusals)));

  expect(listed(await core.listSessions(ctx, ALL))).toEqual(reads);
  expect(listed(await core.listTasks(ctx, listTasksInput.parse({})))).toEqual(reads);
  expect(await all(({ sessionKey }) => core.getHistory(ctx, historyInput.parse({ sessionKey })))).toEqual(reads);
  expect(await all(({ taskId }) => core.getTask(ctx, { id: taskId }))).toEqual(reads);
  expect(await all(({ sessionKey }) => core.patchSession(ctx, { sessionKey, pinned: false }), "forbidden")).toEqual(
    wanted.map(({ writes }) => writes),
  );

  // What the agent's tools find for them, from their own session.
  const from = nodes.findIndex((node, index) => node.person === me && wanted[index]!.chats);
  if (from < 0) return;
  const { sessionKey, agent: agentId } = nodes[from]!;
  const rights = rightsOf(ctx, agentId);
  const actor = { kind: "session", sessionKey, agentId, rights, narrowing: () => [], task: null } as const;
  expect(listed(await core.listSessions({ app, actor }, ALL))).toEqual(
    wanted.map(({ ownOrShared, chats, operates }, index) =>
      wanted[from]!.operates ? operates && (ownOrShared || nodes[index]!.person === undefined) : chats && ownOrShared,
    ),
  );
}

test("people read, write and find through tools what the reference model says, under random teams and shares", async () => {
  const property = fc.asyncProperty(worlds, async (world) => {
    await arrange(world);
    await Promise.all(people.map((_, me) => check(world, me)));
    expect(listed(await core.listSessions(memberKey, ALL))).toEqual(nodes.map(({ ofKey }) => ofKey));
  });
  await expect(fc.assert(property, { seed: 20_270_103, numRuns: 10, endOnFailure: true })).resolves.toBeUndefined();
});
