import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { invoke, obedient, order, trail } from "../support/access.ts";
import { hook, HOOK_SECRET } from "../support/chat/webhook.ts";
import { configFor, gate, startGateway, startModel, turn, until } from "../support/index.ts";

const held = gate();
const model = await startModel(async (request) => {
  if (request.lastUser.startsWith("hold")) await held.wait();
  return obedient(request);
});
const gateway = await startGateway();
const db = new pg.Client(gateway.databaseUrl);
await db.connect();
afterAll(() => Promise.all([db.end(), gateway.stop(), model.stop()]));
const { api } = gateway.client;
const document = configFor(model, {
  tools: { alsoAllow: ["gateway.config"], exec: { ask: "always" } },
  channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, dmPolicy: "disabled" } } } },
});
await api.config.set.mutate({ baseRevision: "0", document });

const isBlocked = async () =>
  (await db.query("SELECT FROM pg_locks WHERE relation = 'config_revisions'::regclass AND NOT granted")).rowCount;

test("a run that is cancelled while its gateway.config patch is under way changes nothing", async () => {
  const patch = { agents: { entries: { main: { name: "Changed" } } } };
  const message = `hold${order("gateway_config", { action: "patch", patch })}`;
  const { taskId } = await api.sessions.send.mutate({ sessionKey: "agent:main:patch", message });
  await held.reached;
  await db.query("BEGIN; LOCK config_revisions");
  held.open();
  await until(isBlocked);
  await api.tasks.cancel.mutate({ id: taskId });
  await db.query("COMMIT");
  await turn(gateway.client, "agent:main:patch", "Anything else?");
  expect((await api.config.get.query()).revision).toBe("1");
});

test("an audit row with text that Postgres refuses is stored, and so are those beside it", async () => {
  // The first is cut in the middle of a pair.
  const senders = ["😀".repeat(122), "a\ud83d", "b\0", "ann", "bob"];
  const answers = await Promise.all(senders.map((sender) => hook(gateway, { conversation: "c", sender, text: "hi" })));
  const refused = answers.filter(({ httpStatus }) => httpStatus !== 400);
  expect(refused.map(({ httpStatus }) => httpStatus)).toEqual(refused.map(() => 403));
  expect(await trail(gateway, { action: "sender.refused" })).toHaveLength(refused.length);
});

test("an approved direct write reaches its process", async () => {
  async function approved(tool: string, parameters: object) {
    const answer = invoke(gateway, { tool, parameters });
    const { id } = await until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
    await api.approvals.decide.mutate({ id, decision: "allow-once" });
    return answer;
  }
  const { sessionId } = (await approved("bash", { command: "cat", background: true })).result!.details as {
    sessionId: string;
  };
  expect(await approved("process", { action: "write", sessionId, data: "hi\n" })).toMatchObject({ status: 200 });
});
