import { type Client, errorOf } from "@muster/client";
import { VISIBILITY_SCOPES, type VisibilityScope } from "@muster/protocol";
import * as fc from "fast-check";
import pg from "pg";
import { expect, test } from "vitest";
import { failure, Fleet } from "../support/session-fleet.ts";
import { turn, until } from "../support/index.ts";

/** An agent for each scope, named after it, and a sandboxed one that is set to see everything. */
const AGENTS = [...VISIBILITY_SCOPES, "boxed"] as const;
type AgentId = (typeof AGENTS)[number];

const fleet = new Fleet({
  agents: {
    defaults: { subagents: { allowAgents: ["*"] } },
    list: [
      { id: "tree", default: true },
      ...["self", "agent", "all"].map((id) => ({ id, tools: { sessions: { visibility: id } } })),
      {
        id: "boxed",
        sandbox: { mode: "all" },
        tools: { sessions: { visibility: "all" }, sandbox: { tools: { allow: ["group:sessions"] } } },
      },
    ],
  },
  limits: { keyCallsPerSecond: 100_000, subagentDepth: 10 },
});

interface Node {
  key: string;
  agent: AgentId;
  parent: Node | null;
  incognito: boolean;
  taskId: string;
}

interface Key {
  role: "admin" | "operator" | "viewer";
  agents?: AgentId[] | undefined;
  roots?: Node[] | undefined;
  /** It made the forest's incognito sessions. */
  creator?: boolean;
}

// The reference model.
const lineage = (node: Node | null): Node[] => (node ? [node, ...lineage(node.parent)] : []);

function withinLimits({ agents, roots }: Key, node: Node): boolean {
  return (agents?.includes(node.agent) ?? true) && (!roots || lineage(node).some((each) => roots.includes(each)));
}

function keyReads(key: Key, node: Node): boolean {
  return withinLimits(key, node) && (!node.incognito || !!key.creator);
}

function scopeOf(node: Node): VisibilityScope {
  if (node.agent === "self") return "self";
  return node.agent === "boxed" || lineage(node).some(({ agent }) => agent === "boxed") ? "tree" : node.agent;
}

function sessionSees(key: Key, caller: Node, node: Node): boolean {
  if (node === caller) return true;
  if (node.incognito || !withinLimits(key, node)) return false;
  const beneath = lineage(node).includes(caller);
  return { self: false, tree: beneath, agent: beneath || node.agent === caller.agent, all: true }[scopeOf(caller)];
}

const agentId = fc.constantFrom(...AGENTS);
const plans = fc.array(
  fc.record({
    agent: agentId,
    parent: fc.option(fc.nat(), { freq: 3 }),
    incognito: fc.boolean(),
  }),
  { minLength: 7, maxLength: 7 },
);
type Plan = { agent: AgentId; parent: number | null; incognito: boolean };

/** Every session of the forest is labelled with `word`, and has said it once. */
async function grow(creator: Client, plan: Plan[], word: string): Promise<Node[]> {
  const nodes: Node[] = [];
  for (const { agent, parent: pick, incognito } of plan) {
    const parents = nodes.filter((node) => !node.incognito);
    const parent = pick === null ? undefined : parents[pick % parents.length];
    if (parent) {
      const input = { sessionKey: parent.key, agentId: agent, message: word, label: word };
      const { childSessionKey: key, taskId } = await creator.api.sessions.spawn.mutate(input);
      nodes.push({ key, agent, parent, incognito: false, taskId });
    } else {
      const { sessionKey: key } = await creator.api.sessions.create.mutate({ agentId: agent, incognito, label: word });
      const { taskId } = await creator.api.sessions.send.mutate({ sessionKey: key, message: word });
      nodes.push({ key, agent, parent: null, incognito, taskId });
    }
  }
  await fleet.settled();
  return nodes;
}

/** Any refusal must be the one that a missing session or task gets. */
function works(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    (error: unknown) => {
      expect(errorOf(error)).toMatchObject({ type: "not_found", message: expect.stringMatching(/^There is no /) });
      return false;
    },
  );
}

/** A hidden session with a name that anyone could create stays silent, as a missing one does. */
function subscribe(client: Client, sessionKey: string) {
  const seen = { frames: 0 };
  const subscription = client.api.sessions.events.subscribe({ sessionKey }, { onData: () => seen.frames++ });
  return Object.assign(seen, { stop: () => subscription.unsubscribe() });
}

const keysOf = (rows: { sessionKey: string }[]) => new Set(rows.map(({ sessionKey }) => sessionKey));
const where = (nodes: Node[], test: (node: Node) => boolean) => new Set(nodes.filter(test).map(({ key }) => key));

async function checkKey(client: Client, key: Key, nodes: Node[], word: string): Promise<void> {
  const { sessions, tasks } = client.api;
  const reads = (node: Node) => keyReads(key, node);
  const knows = (node: Node) => key.role === "admin" || reads(node);
  const streams = nodes.map((node) => subscribe(client, node.key));

  expect(keysOf((await sessions.list.query({ label: word })).items)).toEqual(where(nodes, knows));
  expect(keysOf((await sessions.list.query({ label: word, parentSessionKey: null })).items)).toEqual(
    where(nodes, (node) => knows(node) && !(node.parent && knows(node.parent))),
  );
  expect(keysOf((await sessions.search.query({ query: word, limit: 25 })).results)).toEqual(
    where(nodes, (node) => reads(node) && !node.incognito),
  );
  const withTasks = keysOf((await tasks.list.query({ limit: 200 })).items);
  expect(where(nodes, (node) => withTasks.has(node.key))).toEqual(where(nodes, knows));
  await Promise.all(
    nodes.map(async (node) => {
      const input = { sessionKey: node.key };
      const attempts = [
        sessions.status.query(input),
        tasks.get.query({ id: node.taskId }),
        sessions.history.query(input),
      ];
      expect(await Promise.all(attempts.map(works))).toEqual([knows(node), knows(node), reads(node)]);
    }),
  );
  await until(() => nodes.every((node, index) => !reads(node) || streams[index]!.frames > 0));
  expect(streams.map(({ frames }) => frames > 0)).toEqual(nodes.map(reads));
  for (const stream of streams) stream.stop();
}

async function checkTools(client: Client, key: Key, caller: Node, nodes: Node[], word: string): Promise<void> {
  const tool = (name: string, parameters: object) => fleet.tool(caller.key, name, parameters, client);
  expect(await works(tool("session_status", {}))).toBe(keyReads(key, caller));
  if (!keyReads(key, caller)) return;
  const sees = (node: Node) => sessionSees(key, caller, node);

  const list = await tool("sessions_list", { label: word });
  expect([list.visibility, keysOf(list.sessions)]).toEqual([scopeOf(caller), where(nodes, sees)]);
  expect(keysOf((await tool("sessions_search", { query: word, limit: 25 })).results)).toEqual(
    where(nodes, (node) => sees(node) && !node.incognito),
  );
  expect(keysOf((await tool("subagents", {})).tasks)).toEqual(
    where(nodes, (node) => sees(node) && lineage(node.parent).includes(caller)),
  );
  await Promise.all(
    nodes.map(async (node, index) => {
      const sessionKey = node.key;
      const probes = [
        () => tool("session_status", { sessionKey }),
        () => tool("sessions_history", { sessionKey }),
        () => tool("sessions_search", { sessionKey, query: word }),
        () => tool("sessions", { action: "patch", sessionKey, pinned: false }),
        () => tool("sessions_send", { sessionKey, message: "hello", timeoutSeconds: 0 }),
      ].slice(0, caller.incognito ? -1 : undefined);
      // The tools take turns, which keeps the test quick and still gives each one every kind of pair.
      const probe = probes[(index + nodes.indexOf(caller)) % probes.length]!;
      expect(await works(probe()), `${caller.key}: ${probe.toString()} on ${sessionKey}`).toBe(sees(node));
      if (!key.creator) return;
      const input = { sessionKey: caller.key, targetSessionKey: sessionKey };
      const explanation = await client.api.sessions.explainVisibility.query(input);
      expect(explanation).toMatchObject({ visible: sees(node), scope: scopeOf(caller) });
    }),
  );
}

test("tools, lists and subscriptions agree with the reference model, in random forests", async () => {
  const creator = await fleet.clientWith({ role: "operator" });
  const limits = fc.record({
    agents: fc.option(fc.subarray([...AGENTS], { minLength: 2 }), { nil: undefined, freq: 3 }),
    roots: fc.option(fc.subarray([0, 1, 2, 3], { minLength: 1 }), { nil: undefined, freq: 2 }),
  });
  let forests = 0;
  const property = fc.asyncProperty(plans, limits, async (plan, { agents, roots: picks }) => {
    const word = `forest${++forests}`;
    const nodes = await grow(creator, plan, word);
    const roots = picks?.map((index) => nodes[index]!);
    const grant = { agents, sessions: roots?.map(({ key }) => key) };
    const operators: [Client, Key][] = [
      [creator, { role: "operator", creator: true }],
      [await fleet.clientWith({ role: "operator", ...grant }), { role: "operator", agents, roots }],
    ];
    const viewer = await fleet.clientWith({ role: "viewer", ...grant });
    await checkKey(fleet.client, { role: "admin" }, nodes, word);
    await checkKey(viewer, { role: "viewer", agents, roots }, nodes, word);
    for (const [client, key] of operators) {
      await checkKey(client, key, nodes, word);
      await Promise.all(nodes.map((caller) => checkTools(client, key, caller, nodes, word)));
    }
  });
  await expect(fc.assert(property, { seed: 20_270_102, numRuns: 6, endOnFailure: true })).resolves.toBeUndefined();
});

test("a child that ran under another agent an hour ago is shown to its parent, and to no unrelated session", async () => {
  const [parent, unrelated] = [await fleet.session("tree"), await fleet.session("tree")];
  const child = await fleet.tool(parent, "sessions_spawn", { agentId: "all", message: "count the puffins" });
  const sessionKey = child.childSessionKey;
  await fleet.settled();
  const database = new pg.Client(fleet.gateway.databaseUrl);
  await database.connect();
  await database.query("UPDATE sessions SET last_active_at = now() - interval '1 hour' WHERE key = $1", [sessionKey]);
  await database.query("UPDATE tasks SET finished_at = now() - interval '1 hour' WHERE id = $1", [child.taskId]);
  await database.end();

  const views = async (caller: string) => [
    keysOf((await fleet.tool(caller, "sessions_list")).sessions).has(sessionKey),
    keysOf((await fleet.tool(caller, "sessions_search", { query: "puffins" })).results).has(sessionKey),
    await works(fleet.tool(caller, "session_status", { sessionKey })),
    await works(fleet.tool(caller, "sessions_history", { sessionKey })),
  ];
  expect(await views(parent)).toEqual([true, true, true, true]);
  expect(await views(unrelated)).toEqual([false, false, false, false]);
});

test("a hidden session answers as a missing one does, and a key's spelling grants nothing", async () => {
  const caller = await fleet.session("tree");
  const hidden = `${caller}:child`;
  const answers = () =>
    Promise.all([
      failure(fleet.tool(caller, "sessions_history", { sessionKey: hidden })),
      failure(fleet.tool(caller, "sessions", { action: "reset", sessionKey: hidden })),
      failure(fleet.tool(caller, "sessions_send", { sessionKey: hidden, message: "hello" })),
    ]).then((errors) => errors.map(({ type, message }) => ({ type, message })));
  const whenMissing = await answers();
  await turn(fleet.client, hidden, "hello");
  expect(await answers()).toEqual(whenMissing);
  expect(whenMissing[0]?.message).toContain('scope "tree"');
  expect((await failure(fleet.send("agent:tree:subagent:all:made-up", "hello"))).type).toBe("not_found");
});

test("an explanation names the rule that hides a session", async () => {
  const why = async (sessionKey: string, targetSessionKey: string) =>
    (await fleet.api.sessions.explainVisibility.query({ sessionKey, targetSessionKey })).reason;
  const incognito = await fleet.api.sessions.create.mutate({ agentId: "all", incognito: true });
  expect(await why("agent:tree:main", "agent:all:main")).toContain('At scope "tree"');
  expect(await why("agent:boxed:main", "agent:all:main")).toContain("sandboxed");
  expect(await why("agent:all:main", incognito.sessionKey)).toContain("incognito");
});

test("the activity stream is silent about sessions that a key cannot see", async () => {
  await fleet.settled();
  const follow = (client: Client) => {
    const topics: string[] = [];
    client.api.system.activity.subscribe(undefined, { onData: ({ changed }) => topics.push(...changed) });
    return topics;
  };
  const limited = follow(await fleet.clientWith({ role: "viewer", agents: ["self"] }));
  const unlimited = follow(await fleet.clientWith({ role: "viewer" }));
  await until(() => limited.length > 0 && unlimited.length > 0);
  limited.length = unlimited.length = 0;

  await turn(fleet.client, "agent:all:main", "hello");
  await until(() => unlimited.includes("tasks"));
  await fleet.api.sessions.patch.mutate({ sessionKey: "agent:self:main", pinned: true });
  await until(() => limited.length > 0);
  expect(limited).toEqual(["sessions"]);
});
