import { type ErrorBody, type Role, ROLES, TEAM_ROLES } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { issue, openSocket, trail } from "../support/access.ts";
import { configFor, startGateway, startModel } from "../support/index.ts";
import { addPerson } from "../support/people.ts";

type Who = Role | "nobody";
const ADMIN: Who[] = ["admin"];
const OPERATE: Who[] = ["admin", "operator"];
const READ: Who[] = ["admin", "operator", "viewer", "member"];
const CHAT: Who[] = ["admin", "operator", "member"];
const OVERSEE: Who[] = ["admin", "operator", "viewer"];
const START: Who[] = ["admin", "operator", "runner", "member"];
const FOLLOW: Who[] = [...READ, "runner"];
const INVOKE: Who[] = ["admin", "operator", "invoker"];
const ANY_KEY: Who[] = [...ROLES];
/** Opened by a device's token or a signature, and by no key. */
const NO_KEY: Who[] = [];
const OPEN: Who[] = [...ROLES, "nobody"];

const session = { sessionKey: "agent:main:main" };
const agent = { agentId: "main" };
const automation = { ...agent, name: "n", message: "hi", schedule: { kind: "interval", everySeconds: 86_400 } };
const missing = { id: "missing" };
const call = { tool: "sessions_list" };

/** Who gets past the guard, and a valid input. A procedure goes by its name, and a route by its method and path. */
const MATRIX: Record<string, [allowed: Who[], input?: object]> = {
  "GET /healthz": [OPEN],
  "GET /readyz": [OPEN],
  "GET /openapi.json": [ANY_KEY],
  "POST /auth/sign-in": [OPEN, { key: "replaced below" }],
  "GET /auth/link": [OPEN, { token: "used" }],
  "POST /auth/sign-out": [OPEN],
  "GET /auth/methods": [OPEN],
  "POST /auth/oidc/start": [OPEN],
  "GET /auth/oidc/callback": [OPEN],
  "POST /auth/invitation": [NO_KEY, { token: "used" }],
  "POST /auth/join": [NO_KEY, { token: "used" }],
  "POST /auth/cli": [NO_KEY, { code: "used", verifier: "v".repeat(32), name: "n" }],
  // No key will do: it is for a person's own sign-in.
  "auth.cliCode": [[], { challenge: "0".repeat(64) }],
  "doctor.signIn": [ADMIN],
  "people.invite": [ADMIN, missing],
  "people.signIns": [ADMIN, missing],
  "people.endSignIn": [ADMIN, { personId: "missing" }],
  "GET /v1/tools": [INVOKE],
  "POST /v1/tools/invoke": [INVOKE, call],
  "POST /tools/invoke": [INVOKE, call],
  "POST /mcp": [INVOKE, { jsonrpc: "2.0", id: 1, method: "tools/list" }],
  "GET /mcp": [ANY_KEY],
  "GET /v1/models": [ANY_KEY],
  "GET /v1/models/{id}": [ANY_KEY],
  "GET /v1/models/{family}/{agent}": [ANY_KEY],
  "POST /v1/responses": [CHAT, { model: "muster", input: "hi" }],
  "POST /v1/responses/compact": [CHAT, { model: "muster", input: "hi" }],
  "GET /v1/responses/{id}": [ANY_KEY],
  "GET /v1/tasks/{id}/calls": [START],
  "POST /v1/tasks/{id}/calls/{callId}": [START, { result: "x" }],
  "tasks.calls": [START, missing],
  "tasks.answer": [START, { ...missing, callId: "none", result: "x" }],
  "POST /v1/chat/completions": [CHAT, { model: "muster", messages: [{ role: "user", content: "hi" }] }],
  "GET /v1/audit/export": [ADMIN],
  "GET /v1/sessions/export": [ADMIN, session],
  "GET /v1/canvas": [READ, session],
  "GET /v1/artifacts/{id}": [ANY_KEY],
  "canvas.get": [READ, session],
  "canvas.changes": [READ, session],
  "auth.link": [ANY_KEY, { key: "another" }],
  "doctor.host": [ADMIN, agent],
  "system.info": [ANY_KEY],
  "system.activity": [READ],
  "system.gateways": [OVERSEE],
  "GET /metrics": [OVERSEE],
  "agents.list": [ANY_KEY],
  "models.list": [READ],
  "sessions.list": [READ],
  "sessions.get": [READ, session],
  "sessions.status": [READ, session],
  "sessions.delegated": [READ, session],
  "sessions.history": [READ, session],
  "sessions.output": [READ, { ...session, messageId: "1" }],
  "sessions.search": [READ, { query: "hi" }],
  "sessions.explainVisibility": [READ, { ...session, targetSessionKey: session.sessionKey }],
  "sessions.events": [READ, session],
  "sessions.create": [CHAT, { agentId: "main" }],
  "sessions.send": [CHAT, { ...session, message: "hi" }],
  "sessions.spawn": [OPERATE, { ...session, message: "hi" }],
  "sessions.patch": [CHAT, { ...session, pinned: true }],
  "sessions.fork": [CHAT, { ...session, messageId: "999999" }],
  "sessions.reset": [CHAT, session],
  "sessions.delete": [CHAT, { sessionKey: "agent:main:missing" }],
  "sessions.sharing": [READ, session],
  "sessions.share": [CHAT, { sessionKey: "agent:main:missing", with: "team:missing", level: "read" }],
  "tasks.start": [START, { message: "hi" }],
  "tasks.list": [FOLLOW],
  "tasks.get": [FOLLOW, missing],
  "tasks.detail": [FOLLOW, missing],
  "tasks.wait": [FOLLOW, missing],
  "tasks.cancel": [START, missing],
  "POST /v1/tasks": [START, { message: "hi" }],
  "tasks.callbackSecret": [START],
  "GET /v1/tasks/callback-secret": [START],
  "POST /v1/files": [START],
  "GET /v1/files/{id}": [START],
  "GET /v1/tasks": [FOLLOW],
  "GET /v1/tasks/{id}": [FOLLOW],
  "GET /v1/tasks/{id}/wait": [FOLLOW],
  "POST /v1/tasks/{id}/cancel": [START],
  "tasks.retry": [OPERATE, missing],
  "tasks.replay": [OPERATE, missing],
  "tasks.prompts": [OPERATE, missing],
  "feedback.list": [FOLLOW],
  "feedback.give": [START, { taskId: "missing", rating: "bad" }],
  "versions.list": [OPERATE, agent],
  "versions.get": [OPERATE, missing],
  "versions.draft": [OPERATE, { ...agent, thinking: "low" }],
  "versions.makeCurrent": [ADMIN, { id: "0".repeat(16) }],
  "evals.sets": [OPERATE],
  "evals.cases": [OPERATE, { taskId: "missing" }],
  "evals.addCase": [OPERATE, { taskId: "missing" }],
  "evals.updateCase": [OPERATE, missing],
  "evals.removeCase": [OPERATE, missing],
  "evals.removeSet": [OPERATE, { set: "missing" }],
  "evals.import": [OPERATE, { set: "imported", cases: [{ message: "a" }] }],
  "evals.export": [OPERATE, { set: "missing" }],
  "evals.start": [OPERATE, { set: "missing" }],
  "evals.runs": [OPERATE],
  "evals.report": [OPERATE, missing],
  "evals.cancel": [OPERATE, missing],
  "tasks.redeliver": [OPERATE, missing],
  "tasks.dismiss": [OPERATE, missing],
  "GET /v1/tasks/export": [READ],
  "ledger.counts": [READ],
  "ledger.series": [READ, { since: "2020-01-01T00:00:00Z", stepSeconds: 60, points: 1 }],
  "ledger.waterfall": [READ, missing],
  "ledger.cancel": [OPERATE, { filter: { kind: "acp" } }],
  "ledger.dismissFailures": [OPERATE, { filter: { kind: "acp" } }],
  "ledger.dismissFailure": [OPERATE, missing],
  "ledger.restoreFailure": [OPERATE, missing],
  "outbox.problems": [READ],
  "automations.stopped": [READ],
  "ledger.retry": [OPERATE, { filter: { kind: "acp" } }],
  "tools.list": [INVOKE],
  "tools.explain": [ANY_KEY],
  "tools.invoke": [INVOKE, call],
  "tools.stream": [INVOKE, { ...call, idempotencyKey: "matrix" }],
  "approvals.list": [READ],
  "approvals.standing": [READ],
  "approvals.decide": [OPERATE, { ...missing, decision: "deny" }],
  "approvals.allow": [OPERATE, { prefix: "true *" }],
  "approvals.forget": [OPERATE, missing],
  "questions.list": [FOLLOW],
  "questions.get": [FOLLOW, missing],
  "questions.answer": [START, { ...missing, answers: null }],
  "waiting.list": [READ],
  "mcp.list": [ADMIN],
  "mcp.beginSignIn": [ADMIN, { name: "missing", redirectUrl: "http://127.0.0.1/mcp-servers" }],
  "mcp.finishSignIn": [ADMIN, { state: "missing.1", code: "1" }],
  "mcp.signOut": [ADMIN, { name: "missing" }],
  "memory.list": [CHAT, agent],
  "memory.add": [CHAT, { ...agent, text: "A fact." }],
  "memory.correct": [CHAT, { ...agent, path: "MEMORY.md", revision: "missing", text: "A fact." }],
  "memory.delete": [CHAT, { ...agent, path: "MEMORY.md", revision: "missing" }],
  "secrets.list": [ADMIN],
  "secrets.set": [ADMIN, { name: "TOKEN", value: "a-value-for-the-table" }],
  "secrets.delete": [ADMIN, { name: "MISSING" }],
  "network.reach": [ADMIN, { agentId: "main" }],
  "network.blocked": [ADMIN],
  "network.allow": [ADMIN, { agentId: "main", host: "example.test:443" }],
  "people.list": [ADMIN],
  "people.directory": [READ],
  "people.create": [ADMIN, { name: "New" }],
  "people.update": [ADMIN, missing],
  "people.link": [ADMIN, { personId: "missing", channel: "webhook", account: "ops", senderId: "1" }],
  "people.unlink": [ADMIN, { sender: "missing" }],
  "people.holdings": [ADMIN, missing],
  "people.leave": [ADMIN, missing],
  "people.erase": [ADMIN, missing],
  "people.erasures": [ADMIN],
  "GET /v1/people/export": [ADMIN, missing],
  "teams.list": [ADMIN],
  "teams.create": [ADMIN, { name: "New" }],
  "teams.update": [ADMIN, missing],
  "teams.remove": [ADMIN, missing],
  "teams.setMember": [ADMIN, { teamId: "missing", personId: "missing", role: null }],
  "keys.list": [ADMIN],
  "keys.create": [ADMIN, { name: "new", role: "viewer" }],
  "keys.rotate": [ADMIN, missing],
  "keys.revoke": [ADMIN, missing],
  "audit.list": [ADMIN],
  "sessions.context": [OPERATE, session],
  "agents.settings": [ADMIN, agent],
  "agents.create": [ADMIN, missing],
  "agents.update": [ADMIN, missing],
  "agents.remove": [ADMIN, missing],
  "agents.files": [ADMIN, agent],
  "agents.writeFile": [ADMIN, { ...agent, name: "SOUL.md", text: "", baseRevision: "stale" }],
  "skills.installed": [ADMIN],
  "skills.preview": [ADMIN, { folder: { path: "one", files: [{ path: "SKILL.md", data: btoa("Text") }] } }],
  "skills.install": [
    ADMIN,
    { folder: { path: "one", files: [{ path: "SKILL.md", data: btoa("Text") }] }, digest: "0".repeat(64) },
  ],
  "skills.remove": [ADMIN, { name: "missing" }],
  "skills.list": [READ, agent],
  "skills.read": [ADMIN, { ...agent, path: "skills/none/SKILL.md" }],
  "skills.write": [ADMIN, { ...agent, path: "skills/none/SKILL.md", text: "", baseRevision: "stale" }],
  "providers.list": [ADMIN],
  "providers.save": [ADMIN, { ...missing, settings: {} }],
  "providers.remove": [ADMIN, missing],
  "providers.test": [ADMIN, { id: "local", model: "small" }],
  "config.get": [ADMIN],
  "config.schema": [ANY_KEY],
  "config.set": [ADMIN, { baseRevision: "0", document: {} }],
  "config.patch": [ADMIN, { patch: {} }],
  "config.import": [ADMIN, { text: "{}", dryRun: true }],
  "config.revisions": [ADMIN],
  "imports.openclaw": [ADMIN, { directory: "/nonexistent", dryRun: true }],
  "config.diff": [ADMIN, { revision: "9" }],
  "config.rollback": [ADMIN, { revision: "9" }],
  "usage.summary": [READ],
  "usage.trees": [READ],
  "usage.budgets": [READ],
  "channels.list": [ADMIN],
  "channels.reconnect": [ADMIN, { channel: "telegram", account: "missing" }],
  "channels.names": [ANY_KEY],
  "conversations.list": [READ],
  "conversations.open": [ADMIN, { ...agent, channel: "webhook", account: "ops", kind: "direct", peerId: "1" }],
  "budgets.list": [ADMIN],
  "budgets.set": [ADMIN, { subject: "team:missing" }],
  "notifications.rules": [ADMIN],
  "notifications.save": [ADMIN, { id: "x", on: ["task.failed"] }],
  "notifications.remove": [ADMIN, missing],
  "notifications.test": [ADMIN, missing],
  "notifications.deliveries": [ADMIN],
  "outbox.list": [READ],
  "outbox.redeliver": [OPERATE, missing],
  "outbox.dismiss": [OPERATE, missing],
  "automations.list": [READ],
  "automations.get": [READ, missing],
  "automations.history": [READ, missing],
  "automations.preview": [READ, { schedule: automation.schedule }],
  "automations.create": [OPERATE, automation],
  "automations.update": [OPERATE, { ...missing, ...automation }],
  "automations.remove": [OPERATE, missing],
  "automations.pause": [OPERATE, missing],
  "automations.resume": [OPERATE, missing],
  "automations.run": [OPERATE, missing],
  "devices.list": [ADMIN],
  "devices.invite": [ADMIN, {}],
  "devices.approve": [ADMIN, { ...missing, commands: [] }],
  "devices.grant": [ADMIN, { ...missing, commands: [] }],
  "devices.revoke": [ADMIN, missing],
  "POST /v1/device/pair": [NO_KEY, { code: "wrong", name: "x", commands: [] }],
  "GET /v1/device/stream": [NO_KEY],
  "POST /v1/device/calls/{id}/accept": [NO_KEY],
  "POST /v1/device/calls/{id}/result": [NO_KEY],
  "POST /hooks/{account}": [NO_KEY],
  "POST /hooks/automations/{id}": [NO_KEY],
  "POST /hooks/wake": [NO_KEY],
  "POST /hooks/agent": [NO_KEY],
  "senders.list": [ADMIN],
  "senders.approve": [ADMIN, missing],
  "senders.revoke": [ADMIN, missing],
};

const model = await startModel(() => "ok");
const gateway = await startGateway({
  config: configFor(model, {
    limits: { keyCallsPerSecond: 100_000 },
    hooks: { enabled: true, token: "the-token-of-the-hooks-0123456789" },
    channels: { webhook: { accounts: { ops: { secret: "s".repeat(32), url: model.url } } } },
  }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
MATRIX["POST /auth/sign-in"]![1] = { key: gateway.adminKey };

const { paths } = (await (await gateway.fetch("/openapi.json")).json()) as {
  paths: Record<string, Record<string, { "x-trpc-type"?: string }>>;
};
const operations = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([verb, { "x-trpc-type": type }]) => {
    const method = verb.toUpperCase();
    return { name: type ? path.slice("/trpc/".length) : `${method} ${path}`, method, path, type };
  }),
);
type Operation = (typeof operations)[number];

/** Only a missing object or a read-only config may stop a call that the guard let by. Any other failure shows as itself. */
function verdict(error: ErrorBody | undefined): string {
  // An address that keeps failing to authenticate is throttled, which is the same refusal.
  if (error?.type === "rate_limited" && !error.rule?.startsWith("limits.")) return "unauthorized";
  return !error || error.type === "not_found" || error.type === "conflict" ? "allowed" : (error.rule ?? error.type);
}

async function overHttp({ method, path, type }: Operation, key: string | null, input?: object): Promise<string> {
  const query = new URLSearchParams(
    (type && input ? { input: JSON.stringify(input) } : input) as Record<string, string>,
  );
  const response = await (method === "GET"
    ? gateway.fetch(`${path}?${query.toString()}`, { key })
    : gateway.fetch(path, { key, method, body: input ?? {} }));
  const body = await response.text();
  // The link leads to the dashboard.
  if (response.ok || response.redirected) return "allowed";
  const { error } = JSON.parse(body);
  return verdict(type ? error.data : error);
}

async function overWebSocket({ name, type = "" }: Operation, key: string | null, input?: object): Promise<string> {
  using socket = await openSocket(gateway, key);
  const answer = socket.call(type, name, input);
  const frame = await Promise.race([answer, socket.closed.then(() => undefined)]);
  answer.catch(() => {});
  return frame ? verdict(frame.error?.data) : "unauthorized";
}

test("every procedure and route has a row, and every row has one", () => {
  expect(operations.map(({ name }) => name).toSorted()).toEqual(Object.keys(MATRIX).toSorted());
});

test.each(OPEN)("%s gets what the matrix says, and each refusal of a key is audited", async (who) => {
  const issued =
    who === "nobody"
      ? null
      : await issue(gateway, {
          role: who,
          ...(who === "invoker" && { tools: ["*"] }),
          ...(who === "operator" && { hostExec: true }),
        });
  // A member does not see the main session, and a stream of a hidden session waits for it to be made.
  const own = who === "member" && (await issued?.client.api.sessions.create.mutate(agent));
  const got: Record<string, string> = {};
  const wanted: Record<string, string> = {};
  for (const operation of operations) {
    const { name, type } = operation;
    for (const face of [...(type === "subscription" ? [] : [overHttp]), ...(type ? [overWebSocket] : [])]) {
      const cell = `${name} ${face.name}`;
      const [allowed, input] = MATRIX[name] ?? [];
      got[cell] = await face(operation, issued?.key ?? null, own && input === session ? own : input);
      wanted[cell] = allowed?.includes(who) ? "allowed" : issued && allowed !== NO_KEY ? "key.role" : "unauthorized";
    }
  }
  expect(got).toEqual(wanted);
  const rows = issued ? await trail(gateway, { keyId: issued.id, outcome: "denied" }) : [];
  expect(rows).toHaveLength(Object.values(wanted).filter((each) => each === "key.role").length);
});

test.each([...TEAM_ROLES, null])("a person whose role in a team is %s is refused what that role is", async (role) => {
  const team = await gateway.client.api.teams.create.mutate({ name: `team of ${role}`, agents: ["main"] });
  const { key } = await (role ? addPerson(gateway, role, [team, role]) : addPerson(gateway, "alone"));
  // Someone who is in no team may look, and do nothing.
  const holds = (allowed: Who[]) =>
    (role ? [role] : ["viewer", "member"]).every((each) => allowed.includes(each as Who));
  const refused: string[] = [];
  const wanted: string[] = [];
  for (const operation of operations) {
    const [allowed, input] = MATRIX[operation.name]!;
    if (operation.type === "subscription" || allowed === NO_KEY) continue;
    if ((await overHttp(operation, key, input)) === "key.role") refused.push(operation.name);
    if (!holds(allowed)) wanted.push(operation.name);
  }
  expect(refused).toEqual(wanted);
});
