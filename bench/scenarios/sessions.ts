import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type InvokeOutput, type SearchHit, VISIBILITY_SCOPES } from "@muster/protocol";
import { type Gateway, privateDatabaseUrl } from "../../e2e/support/index.ts";
import { type Bench, latency, type Scenario } from "../measure.ts";
import { MESSAGES_PER_SESSION, seedSessions, untilIndexed } from "../seed-sessions.ts";

interface Caller {
  name: string;
  sessionKey: string;
  /** A seeded session that it can see. */
  target: string;
  rows: number;
  /** Limits the key to this agent, which has one session in a hundred. */
  agent?: string;
}

const CALLERS: Caller[] = [
  { name: "self", sessionKey: "agent:self:s25", target: "agent:self:s25", rows: 1 },
  { name: "tree of 2", sessionKey: "agent:tree:s8", target: "agent:tree:s8", rows: 2 },
  { name: "tree of 2,001", sessionKey: "agent:tree:main", target: "agent:tree:main", rows: 100 },
  { name: "agent", sessionKey: "agent:agent:main", target: "agent:agent:s10", rows: 100 },
  { name: "all", sessionKey: "agent:all:main", target: "agent:main:s20", rows: 100 },
  { name: "one-agent key", sessionKey: "agent:small:main", target: "agent:small:s100", rows: 100, agent: "small" },
];

const QUERIES: Record<string, (id: number) => string> = {
  common: (id) => `w${1 + (id % 5)}`,
  middling: (id) => `w${100 + ((id * 37) % 1900)}`,
  rare: (id) => `w${50_000 + (id % 100_000)}`,
  "seldom meet": () => "east1 west1",
};

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();
  await addAgents(gateway);
  await seedSessions(privateDatabaseUrl(gateway));
  await untilIndexed(gateway);
  await reportSessionSearch(gateway, report);

  for (const { name, sessionKey, target, rows, agent } of CALLERS) {
    const limited = agent && { name, role: "operator" as const, agents: [agent] };
    const key = limited ? (await gateway.client.api.keys.create.mutate(limited)).key : gateway.adminKey;

    async function invoke<Details>(tool: string, parameters: object): Promise<Details> {
      const response = await gateway.fetch("/v1/tools/invoke", { key, body: { tool, sessionKey, parameters } });
      const text = await response.text();
      assert.equal(response.status, 200, text);
      return (JSON.parse(text) as InvokeOutput).result.details as Details;
    }

    async function list(): Promise<void> {
      assert.equal((await invoke<{ count: number }>("sessions_list", {})).count, rows);
    }

    async function status(): Promise<void> {
      assert.ok((await invoke<{ tasks: unknown[] }>("session_status", { sessionKey: target })).tasks.length > 0);
    }

    const { sessions } = await invoke<{ sessions: { key: string }[] }>("sessions_list", {});
    const seeded = sessions.map((session) => session.key).filter((each) => !each.endsWith(":main"));
    async function history(id: number): Promise<void> {
      const parameters = { sessionKey: seeded[id % seeded.length] };
      const { messages } = await invoke<{ messages: unknown[] }>("sessions_history", parameters);
      assert.equal(messages.length, MESSAGES_PER_SESSION);
    }

    report(`List, ${name}`, await latency(list));
    report(`Status, ${name}`, await latency(status));
    report(`History, ${name}`, await latency(history));
    for (const [kind, queryFor] of Object.entries(QUERIES)) {
      let hits = 0;
      const figure = await latency(async (id) => {
        const query = queryFor(id);
        const { results } = await invoke<{ results: SearchHit[] }>("sessions_search", { query });
        for (const { snippet } of results)
          assert.ok(query.split(" ").every((word) => snippet.split(" ").some((each) => each.startsWith(word))));
        hits += results.length;
      });
      assert.ok(hits > 0 || (name !== "all" && kind !== "common"), `No ${kind} word was found`);
      report(`Search, ${name}, ${kind}`, figure);
    }
  }
};

/** The list's `search`, for a part of a key or a title. */
export async function reportSessionSearch({ client }: Gateway, report: Bench["report"]): Promise<void> {
  const searches = { common: "w1", middling: "w150 ", rare: ":s12345", absent: "nothing like it" };
  for (const [kind, search] of Object.entries(searches)) {
    const figure = await latency(async () => {
      const { items } = await client.api.sessions.list.query({ search });
      assert.equal(items.length > 0, kind !== "absent");
      for (const { sessionKey, title } of items) assert.ok(`${sessionKey} ${title}`.includes(search.trim()));
    });
    report(`Session list's search, ${kind}`, figure);
  }
}

/** An agent for each scope, named after it. The limited key must not be measured against its own rate limit. */
async function addAgents(gateway: Gateway): Promise<void> {
  const config = JSON.parse(await readFile(join(gateway.home, "muster.json5"), "utf8")) as { agents: object };
  const scopes = [...VISIBILITY_SCOPES.map((scope) => [scope, scope]), ["small", "all"]];
  const list = [{ id: "main" }, ...scopes.map(([id, visibility]) => ({ id, tools: { sessions: { visibility } } }))];
  await gateway.writeConfig({ ...config, agents: { ...config.agents, list }, limits: { keyCallsPerSecond: 100_000 } });
  await gateway.restart();
}
