// Has the release write the fixture of `released.test.ts`. Give it a built checkout of 0.1.0:
//   git worktree add ../muster-0.1.0 1013664 && (cd ../muster-0.1.0 && npm ci && npm run build)
//   node e2e/storage/released/make.ts ../muster-0.1.0
// Use Postgres 15, the oldest that Muster supports, since no older one can read a dump.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { send } from "../../support/run-probes.ts";
import { hook, HOOK_SECRET, startReceiver } from "../../support/chat/webhook.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../../support/index.ts";
import { type Facts, FIXTURE, replyTo } from "./script.ts";

const [checkout] = process.argv.slice(2);
if (!checkout) throw new Error("Usage: node e2e/storage/released/make.ts CHECKOUT");
const program = resolve(checkout, "bin/muster.mjs");
await using model = await startModel((request) => replyTo(request, true));
const receiver = await startReceiver();
const env = { MUSTER_ADMIN_KEY: undefined, MUSTER_SECRET: undefined, MODEL_URL: model.url, HOOK_URL: receiver.url };
await using gateway = await startGateway({ program, env, privatePostgres: true });
const admin = gateway.clientFor(readFileSync(join(gateway.home, "admin.key"), "utf8").trim());
const { api } = admin;

const document = configFor(
  { url: "${MODEL_URL}" },
  {
    // An approval names its command's folder, so that one must be the same on every machine.
    agents: { list: [{ id: "main" }, { id: "ops", workspace: "/tmp" }] },
    tools: { exec: { ask: "on-miss" } },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: "${HOOK_URL}", dmPolicy: "pairing" } } } },
  },
);
const revision = async (): Promise<string> => (await api.config.get.query()).revision;
await api.config.set.mutate({ document, baseRevision: await revision() });
const first = await revision();
await api.config.patch.mutate({ patch: { limits: { queuedRuns: 77 } }, baseRevision: first });
mkdirSync(gateway.workspace("main"), { recursive: true });
writeFileSync(join(gateway.workspace("main"), "AGENTS.md"), "Answer in few words.\n");
writeFileSync(join(gateway.workspace("main"), "note.txt"), "from before the upgrade\n");

const issued = await api.keys.create.mutate({ name: "script", role: "operator", agents: ["main"] });
const revoked = await api.keys.create.mutate({ name: "retired", role: "operator" });
await api.keys.revoke.mutate({ id: revoked.id });
const operator = gateway.clientFor(issued.key);
const pending = () => until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);

const standing = await send(admin, "agent:ops:standing", "run echo always");
await api.approvals.decide.mutate({ id: (await pending()).id, decision: "allow-always" });
await finished(admin, standing);

const say = (text: string) => hook(gateway, { conversation: "c1", sender: "s1", text });
await say("knock");
await api.senders.approve.mutate({ id: (await api.senders.list.query()).items[0]!.id });
await say("hello");
await receiver.texts("c1", 2);

await turn(operator, "agent:main:done", "read note.txt");
const tasks = {
  done: (
    await operator.api.sessions.send.mutate({ sessionKey: "agent:main:done", message: "zebra", idempotencyKey: "k" })
  ).taskId,
  approval: await send(admin, "agent:ops:approval", "run echo once"),
  behind: await send(admin, "agent:ops:approval", "behind"),
  parent: await send(operator, "agent:main:parent", "delegate"),
  running: await send(operator, "agent:main:running", "slow"),
  chat: (await say("slow chat")).taskId,
};
await finished(admin, tasks.done);
await pending();
await until(async () => (await api.tasks.get.query({ id: tasks.parent })).waitingOn === "task");
await until(() => model.requests.filter(({ lastUser }) => lastUser.includes("slow")).length === 3);

// It falls due just after the gateway has stopped.
const automation = await api.automations.create.mutate({
  name: "Digest",
  message: "digest",
  schedule: { kind: "once", at: new Date(Date.now() + 3000).toISOString() },
  conversationRef: (await api.tasks.get.query({ id: tasks.chat })).conversationRef!,
});
const facts: Facts = {
  madeAt: new Date().toISOString(),
  tasks,
  keys: { operator: issued.key, revoked: revoked.key },
  automationId: automation.id,
  revisions: [first, await revision()],
};
process.kill(gateway.pid, "SIGTERM");
await sleep(400);
await gateway.kill("SIGTERM");
receiver.close();

rmSync(FIXTURE, { recursive: true, force: true });
mkdirSync(FIXTURE);
const dump = join(FIXTURE, "muster.dump");
execFileSync(process.execPath, [program, "backup", dump], {
  env: { PATH: process.env.PATH, MUSTER_HOME: gateway.home },
});
// Postgres's own files open only with the version that wrote them. The backup stands for them.
cpSync(gateway.home, join(FIXTURE, "home"), { recursive: true, filter: (path) => !/\/postgres(\.log)?$/.test(path) });
writeFileSync(join(FIXTURE, "facts.json"), `${JSON.stringify(facts, null, 2)}\n`);

const stored = execFileSync("pg_restore", ["--file=-", dump], { encoding: "utf8" });
for (const local of [gateway.home, resolve(checkout), hostname()])
  if (stored.includes(local)) throw new Error(`The fixture holds ${local}`);
