import { basename } from "node:path";
import { Readable } from "node:stream";
import {
  createAutomationInput,
  ERASED_NAME,
  historyInput,
  invokeInput,
  listAuditInput,
  listQuestionsInput,
  startTaskInput,
  textContent,
  textOf,
} from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { obedient, order } from "../../../../e2e/support/access.ts";
import { serve } from "../../../../e2e/support/chat/server.ts";
import { HOOK_SECRET, startReceiver } from "../../../../e2e/support/chat/webhook.ts";
import { configFor } from "../../../../e2e/support/config.ts";
import { columnsWith, filesWith } from "../../../../e2e/support/find-phrase.ts";
import { startModel } from "../../../../e2e/support/model.ts";
import { until } from "../../../../e2e/support/waiting.ts";
import * as core from "../../src/index.ts";
import { FATES } from "../../src/leaving/tables.ts";
import { startCore } from "./harness.ts";

const [PHRASE, KEPT] = ["zq7planted", "zq7kept"];
/** It says again whatever it is told, so that replies, results and summaries hold the phrase too. */
const model = await startModel((request) => {
  if (request.lastUser.includes("refuse this")) return { status: 400, text: `refused ${PHRASE}` };
  if (request.lastUser.includes("refuse mine")) return { status: 400, text: "refused" };
  const reply = obedient(request);
  return reply === "ok" ? `You said: ${request.lastUser.replaceAll("CALL", "call")}` : reply;
});
const [chat, hooks] = [await startReceiver(), await serve(() => ({}))];
afterAll(() => (hooks.close(), chat.close(), model.stop()));
const { app, admin, asPerson, newKey, newPerson, newTeam } = await startCore({
  worker: true,
  config: configFor(model, {
    agents: { list: [{ id: "main" }, { id: "ops" }, { id: "guarded", tools: { ask: ["write"] } }] },
    channels: { webhook: { secret: HOOK_SECRET, url: chat.url, allowFrom: ["ann", "bob"], groups: { "*": {} } } },
    callbacks: { allowedHosts: [new URL(hooks.url).host] },
    notifications: [{ on: ["task.failed", "approval.requested"], url: hooks.url, secret: HOOK_SECRET }],
  }),
});
const [members, operators] = [await newTeam("Members", ["main"]), await newTeam("Operators", ["ops", "guarded"])];
const ann = await newPerson(`Ann ${PHRASE}`, [members, "member"], [operators, "operator"]);
const bob = await newPerson("Bob", [members, "member"], [operators, "operator"]);

const quiet = () =>
  until(async () => {
    const busy = `select from tasks where (finished_at is null and coalesce(parked ->> 'on', '') not in ('approval', 'question'))
      or delivery_status = 'pending'`;
    return (await app.db.pool.query(busy)).rowCount === 0;
  });
async function say(ctx: core.Ctx, sessionKey: string, message: string, more = {}) {
  const sent = await core.sendMessage(ctx, { sessionKey, message, ...more });
  await quiet();
  return sent.taskId;
}
const open = async (ctx: core.Ctx, agentId: string, more = {}) =>
  (await core.createSession(ctx, { agentId, incognito: false, ...more })).sessionKey;
const write = (path: string, content = PHRASE) => order("write", { path, content });
const waiting = async (sessionKey: string) =>
  (await core.listApprovals(admin, { status: "pending", sessionKey, limit: 1 })).items[0]!.id;
const transcript = async (sessionKey: string) =>
  (await core.getHistory(admin, historyInput.parse({ sessionKey }))).items.map(({ content }) => textOf(content));

async function chatAs(sender: string, kind: "direct" | "group", text: string) {
  await core.receiveFromChat(app, app.config.current.channels[0]!, {
    id: crypto.randomUUID(),
    address: { kind, peerId: kind === "direct" ? sender : "room", threadId: "" },
    label: null,
    sender: { id: sender, name: sender === "ann" ? PHRASE : sender },
    groupKeys: kind === "group" ? ["room"] : [],
    mentioned: true,
    text,
  });
  await quiet();
}

async function exported(ctx: core.Ctx) {
  const records = (await Array.fromAsync(await core.exportPerson(ctx, ann))).flat() as any[];
  const text = records.map((each) => (each.base64 ? atob(each.base64) : JSON.stringify(each))).join("\n");
  return { records, text };
}

const places = { shared: "", main: "agent:ops:main", steered: "", denied: "", bobs: "" };

test("a person's words get in by every way", { timeout: 180_000 }, async () => {
  await core.updatePerson(admin, { id: ann.id, email: `${PHRASE}@example.test` });
  const key = await newKey({ name: `${PHRASE} script`, personId: ann.id });
  const own = await open(ann, "main", { label: PHRASE });
  await say(ann, own, `With NUL \0 ${PHRASE}${write(`${PHRASE}.txt`)}${write("MEMORY.md")}`);
  await say(ann, await open(ann, "main"), order("memory_save", { text: `Saved ${PHRASE}`, daily: true }));
  await say(key, own, order("sessions_spawn", { message: `Child ${PHRASE}` }));
  await say(ann, own, `${PHRASE} refuse this`);
  await say(ann, own, "/new");
  await say(ann, await open(ann, "main", { incognito: true }), `Unseen ${PHRASE}${write("secret.txt")}`);

  places.shared = await open(bob, "main");
  await core.shareSession(bob, { sessionKey: places.shared, with: `person:${ann.id}`, level: "write" });
  await say(bob, places.shared, `Before ${KEPT}`);
  await say(ann, places.shared, `Between \0 ${PHRASE}${write("ours.txt")}`);
  await say(bob, places.shared, "/compact");
  await say(bob, places.shared, `After ${KEPT}`);

  await say(ann, await open(ann, "ops"), order("memory_save", { text: `For all owners ${PHRASE}` }));
  await core.addMemory(ann, { agentId: "ops", text: `By hand ${PHRASE}` });
  await core.addMemory(bob, { agentId: "ops", text: `By hand ${KEPT}` });
  await say(admin, places.main, `Main ${KEPT}`);
  await say(ann, places.main, order("canvas.push", { html: PHRASE }));
  await core.patchSession(ann, { sessionKey: places.main, label: PHRASE });
  const message = (role: "user" | "assistant") =>
    ({ role, content: textContent(`Brought ${PHRASE}`), stopReason: "stop" }) as const;
  const messages = [message("user"), message("assistant"), message("user")];
  await core.takeTurn(ann, { agentId: "ops", session: "agent:ops:seeded", messages, settings: {} });
  await quiet();
  await say(admin, "agent:ops:seeded", `Seeded ${KEPT}`);
  await core.invokeTool(
    ann,
    invokeInput.parse({
      tool: "sessions_search",
      sessionKey: places.main,
      parameters: { query: PHRASE },
      idempotencyKey: PHRASE,
    }),
  );

  const { fileId } = await core.uploadFile(ann, Readable.from([Buffer.from(`Uploaded ${PHRASE}`)]));
  await core.uploadFile(ann, Readable.from([Buffer.from(`Unused ${PHRASE}`)]));
  const files = [
    { path: "in.txt", fileId },
    { path: `${PHRASE}.md`, text: PHRASE },
  ];
  const started = { agentId: "main", files, metadata: { note: PHRASE }, callbackUrl: hooks.url, instructions: PHRASE };
  await core.startTask(ann, startTaskInput.parse({ ...started, message: write("outputs/out.txt") }));

  const schedule = { kind: "interval", everySeconds: 86_400 };
  const automation = createAutomationInput.parse({ name: PHRASE, agentId: "ops", message: PHRASE, schedule });
  const made = await core.createAutomation(ann, automation);
  await core.runAutomation(ann, made);
  await quiet();

  // These two sessions outlast her, since Bob writes in them, and her work gave them their labels.
  const fired = await core.getTask(admin, { id: (await core.runAutomation(bob, made)).taskId });
  await say(bob, fired.sessionKey, "And then?");
  const parent = await open(bob, "ops");
  await say(ann, parent, order("sessions_spawn", { message: "Look", label: PHRASE }));
  const { rows: children } = await app.db.pool.query("select key from sessions where parent_key = $1", [parent]);
  await say(bob, children[0].key, "And then?");

  await chatAs("ann", "direct", `Not yet linked ${PHRASE}${write("chat.txt")}`);
  await core.linkSender(admin, { personId: ann.id, channel: "webhook", account: "default", senderId: "ann" });
  await chatAs("ann", "direct", `Linked ${PHRASE}`);
  await chatAs("bob", "group", `Group ${KEPT}`);
  await chatAs("ann", "group", `Group ${PHRASE}${write("room.txt")}`);

  places.denied = await open(bob, "guarded");
  await say(bob, places.denied, `Denied ${KEPT}${write("no.txt", "no")}`);
  await core.decideApproval(ann, { id: await waiting(places.denied), decision: "deny", reason: PHRASE });
  places.steered = "agent:guarded:main";
  await say(bob, places.steered, `Steered ${KEPT}${write("yes.txt", "yes")}`);
  await core.sendMessage(ann, { sessionKey: places.steered, message: `Also ${PHRASE}`, mode: "steer" });
  await core.decideApproval(admin, { id: await waiting(places.steered), decision: "allow-once" });
  const allowed = await open(bob, "guarded");
  await say(bob, allowed, write("allowed.txt", "yes"));
  await core.decideApproval(ann, { id: await waiting(allowed), decision: "allow-once" });
  const questions = [{ id: "which", header: "Which", question: "Which?", options: [{ label: "A" }, { label: "B" }] }];
  const taskId = await say(admin, await open(admin, "ops"), order("ask_user", { questions }), { interactive: true });
  await core.updatePerson(admin, { id: ann.id, admin: true });
  const promoted = await asPerson(ann.id);
  const [question] = (await core.listQuestions(promoted, listQuestionsInput.parse({ taskId }))).items;
  await core.answerQuestion(promoted, { id: question!.id, answers: { which: [PHRASE] } });
  await core.dismissFailure(ann, { id: await say(bob, await open(bob, "ops"), "refuse mine") });
  await core.setSecret(promoted, { name: "TOKEN", value: "a-value-for-the-table" });
  await say(ann, await open(ann, "guarded"), write("waits.txt"));
  places.bobs = await open(bob, "main");
  await say(bob, places.bobs, write("bobs.txt", KEPT));

  expect(await columnsWith(PHRASE, app.db.pool)).toEqual(
    expect.arrayContaining(
      `api_keys.name approvals.reason approvals.subject audit_entries.actor audit_entries.arguments automations.message
      canvases.html conversations.label file_chunks.data files.name notifications.body outbox.text people.email
      search_entries.terms session_events.body sessions.label sessions.last_line sessions.summary task_folders.source
      questions.answers secrets.updated_by tasks.failure_dismissed_by
      tasks.error tasks.input tasks.metadata tasks.result tasks.title_terms webhooks.event`.split(/\s+/),
    ),
  );
  expect((await filesWith(PHRASE, app.homePath)).length).toBeGreaterThanOrEqual(9);
});

test("an export has their turns and files, nobody else's, and their incognito session only for themselves", async () => {
  const [theirs, admins] = [await exported(ann), await exported(admin)];
  for (const word of ["Between", "Brought", "Child", "Linked", "Not yet linked", "Uploaded", "MEMORY.md", "chat.txt"])
    expect(admins.text).toContain(word);
  expect(admins.text).not.toContain(KEPT);
  expect([theirs, admins].map(({ text }) => text.includes("Unseen"))).toEqual([true, false]);
  const kinds = "person key automation session task event file bytes memory audit end".split(" ");
  expect(new Set(admins.records.map(({ record }) => record))).toEqual(new Set(kinds));
  await expect(core.exportPerson(bob, ann)).rejects.toMatchObject({ type: "forbidden" });
});

test("after an erasure the phrase is in no column and no file", { timeout: 90_000 }, async () => {
  await expect(core.erasePerson(admin, ann)).rejects.toMatchObject({ type: "conflict" });
  const count = async () => Number((await app.db.pool.query("select count(*) from audit_entries")).rows[0].count);
  const before = await count();
  await core.leavePerson(admin, { id: ann.id });
  expect(await core.erasePerson(admin, ann)).toMatchObject({ status: "under_way" });
  await until(async () => (await core.erasePerson(admin, ann)).status === "done", 60_000);
  expect(await columnsWith(PHRASE, app.db.pool)).toEqual([]);
  expect(await filesWith(PHRASE, app.homePath)).toEqual([]);

  expect(await count()).toBeGreaterThan(before);
  const trail = await core.listAudit(admin, listAuditInput.parse({ principal: `person:${ann.id}`, limit: 200 }));
  expect(trail.items).toContainEqual(expect.objectContaining({ action: "approval.decide", actor: ERASED_NAME }));
  expect(trail.items).toContainEqual(expect.objectContaining({ action: "tool.call", target: "write", outcome: "ok" }));
});

test("others keep their words, their files and their sessions, which go on working", async () => {
  const shared = await transcript(places.shared);
  expect(shared.slice(0, 3)).toEqual([
    `Before ${KEPT}`,
    `You said: Before ${KEPT}`,
    "[A message and its replies were erased here.]",
  ]);
  expect(await transcript(places.denied)).toEqual([expect.stringContaining(KEPT), "[A reply was erased here.]"]);
  expect((await filesWith(KEPT, app.homePath)).map((path) => basename(path)).toSorted()).toEqual([
    "MEMORY.md",
    "bobs.txt",
  ]);
  for (const sessionKey of [...Object.values(places), "agent:ops:seeded"]) {
    const id = await say(sessionKey.includes("seeded") ? admin : bob, sessionKey, "Still there?");
    expect(await core.getTask(admin, { id })).toMatchObject({ status: "succeeded" });
    const sent = JSON.stringify(model.requests.at(-1)?.body);
    expect([sessionKey, sent.includes(KEPT), sent.includes(PHRASE)]).toEqual([sessionKey, true, false]);
  }
});

test("every table is erased, or says what it holds instead of anyone's words", async () => {
  const { rows } = await app.db.pool.query<{ name: string; parents: string[] }>(`
    select relname::text as name,
      array(select confrelid::regclass::text from pg_constraint where conrelid = c.oid and confdeltype = 'c') as parents
    from pg_class c where relnamespace = 'public'::regnamespace and relkind = 'r' and relname !~ 'migrations$'`);
  const inSql = (name: string) => name.replaceAll(/[A-Z]/g, "_$&").toLowerCase();
  expect(rows.map(({ name }) => name).toSorted()).toEqual(Object.keys(FATES).map(inSql).toSorted());
  const cascades = rows.flatMap(({ name, parents }) => parents.map((parent) => [name, parent]));
  const relied = Object.entries(FATES).flatMap(([table, fate]) =>
    "goesWith" in fate ? [[inSql(table), inSql(fate.goesWith)]] : [],
  );
  expect(cascades).toEqual(expect.arrayContaining(relied));
});
