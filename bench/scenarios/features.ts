// Each feature through each interface that has it, in a usual fleet and in one of ten times the size.
import assert from "node:assert/strict";
import type { Gateway } from "../../e2e/support/index.ts";
import { cliFor } from "../../e2e/support/cli-process.ts";
import { chatWith, get, plainTurn, post } from "../calls.ts";
import { columns, inTurns, median, type Scenario } from "../measure.ts";
import { startFleet } from "../seed-fleet.ts";
import { size } from "../size.ts";
import { overHttp } from "../trpc-calls.ts";

type Use = (gateway: Gateway, id: number, scale: number) => Promise<unknown>;

const ROUNDS = { calls: size(30, 10), seconds: 1 };

/** The answer must hold `text`. */
function trpc(method: "query" | "mutation", path: string, text: string, input: (id: number) => object): Use {
  return async (gateway, id) =>
    assert.ok(JSON.stringify(await overHttp(gateway)(method, path, input(id))).includes(text), path);
}
const query = (path: string, text: string, input: object = {}): Use => trpc("query", path, text, () => input);

function cli(command: string, text: string): Use {
  return async (gateway) => {
    const { code, stdout, stderr } = await cliFor(gateway).muster(...command.split(" "));
    assert.equal(code, 0, stderr);
    assert.ok(stdout.includes(text), command);
  };
}

function download(path: string, text: string): Use {
  return async (gateway) => assert.ok((await (await gateway.fetch(path)).text()).includes(text), path);
}

/** Five files of 10 KB at scale 1. */
function withFiles(id: number, scale: number): object {
  const files = Array.from({ length: 5 * scale }, (_, n) => ({
    path: `src/f${n}.txt`,
    text: `${id} ${n}\n`.padEnd(10_000, "x"),
  }));
  return { message: `ping: ${id}`, agentId: "main", files };
}

const main = { agentId: "main" };
const USES: Record<string, Use> = {
  "A turn, REST": (gateway, id) => plainTurn(chatWith(gateway), id),
  "tasks.start with files": async (gateway, id, scale) => {
    const { taskId } = await overHttp(gateway)<{ taskId: string }>("mutation", "tasks.start", withFiles(id, scale));
    await query("tasks.wait", `heard ${id}`, { id: taskId })(gateway, id, scale);
  },
  "POST /v1/tasks with files": async (gateway, id, scale) => {
    const { taskId } = (await (await gateway.fetch("/v1/tasks", { body: withFiles(id, scale) })).json()) as {
      taskId: string;
    };
    assert.match(JSON.stringify(await get(gateway, `/v1/tasks/${taskId}/wait`)), new RegExp(`heard ${id}`));
  },
  "A command with the secrets, REST": async (gateway) =>
    assert.ok(await post(gateway, "/v1/tools/invoke", { tool: "bash", parameters: { command: 'test -n "$TOKEN_0"' } })),
  "system.info": query("system.info", "admin"),
  "agents.list": query("agents.list", "helper1"),
  "audit.list, search": query("audit.list", "TOKEN_1", { search: "TOKEN_1" }),
  "GET /v1/audit/export": download("/v1/audit/export?action=secret.set", "TOKEN_1"),
  "approvals.standing": query("approvals.standing", "npm", { limit: 50 }),
  "waiting.list": query("waiting.list", "approvals"),
  "secrets.list": query("secrets.list", "TOKEN_1"),
  "secrets.set": trpc("mutation", "secrets.set", "TOKEN_1", () => ({ name: "TOKEN_1", value: crypto.randomUUID() })),
  "network.reach": query("network.reach", "TOKEN_1", main),
  "people.list": query("people.list", "Person 1"),
  "people.list, search": query("people.list", "Person 42", { search: "p42@" }),
  "people.directory": query("people.directory", "Person 1"),
  "people.create": trpc("mutation", "people.create", "Recruit", (id) => ({ name: `Recruit ${id}` })),
  "teams.list": query("teams.list", "Team 1"),
  "keys.list": query("keys.list", "pipeline", { limit: 50 }),
  "usage.budgets": query("usage.budgets", "Person 1"),
  "budgets.list": query("budgets.list", "Person 1"),
  "usage.summary": query("usage.summary", "main"),
  "notifications.rules": query("notifications.rules", "rule1"),
  "memory.list": query("memory.list", "Invoice", main),
  "memory.list, search": query("memory.list", "supplier7", { ...main, query: "supplier7" }),
  "memory.add": (gateway, id) => overHttp(gateway)("mutation", "memory.add", { ...main, text: `Order ${id} is paid.` }),
  "automations.list": query("automations.list", "Digest"),
  "automations.stopped": query("automations.stopped", "items"),
  "versions.list": query("versions.list", "current", main),
  "system.gateways": query("system.gateways", "helper1"),
  "config.get": query("config.get", "helper1"),
  "muster people": cli("people list", "Person 1"),
  "muster teams": cli("teams list", "Team 1"),
  "muster secrets": cli("secrets list", "TOKEN_1"),
  "muster automations": cli("automations list", "Digest"),
  "muster approvals standing": cli("approvals standing", "npm"),
};

export const run: Scenario = async ({ start, report }) => {
  await using usual = await startFleet(start, 1);
  await using large = await startFleet(start, 10);
  report("p50 in ms", columns(["usual", "ten times", "growth"]));
  for (const [name, use] of Object.entries(USES)) {
    if (!new RegExp(process.env.ONLY ?? "").test(name)) continue;
    const both = [usual, large].map((gateway) => async (id: number) => {
      await use(gateway, id, gateway === large ? 10 : 1);
    });
    await inTurns(both, { calls: 2, seconds: 1 });
    const [small = NaN, big = NaN] = (await inTurns(both, ROUNDS)).map(median);
    report(name, columns([small, big, big / small].map((figure) => figure.toFixed(1))));
  }
};
