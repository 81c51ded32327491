import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { startTelegram, TELEGRAM_TOKEN } from "../support/chat/telegram.ts";
import { cliFor } from "../support/cli-process.ts";
import { finished, type ModelRequest, startGateway, startModel, until } from "../support/index.ts";
import { entriesOf, snapshotOf, writeFiles, writeSessions, writeTables } from "../support/openclaw-home.ts";

const model = await startModel(({ lastUser }) => `echo ${lastUser}`);
const telegram = await startTelegram();
const gateway = await startGateway();
const { api } = gateway.client;
const { muster } = cliFor(gateway);
const root = mkdtempSync(join(tmpdir(), "muster-"));
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  telegram.close();
  rmSync(root, { recursive: true });
});

const [OWNER, GUEST, GROUP] = [41, 42, -100];
const DAY_MS = 86_400_000;
const home = join(root, "home");
const skill = (name: string): string => `---\nname: ${name}\ndescription: About ${name}.\n---\nSteps.`;
const job = (name: string, more: object = {}) => ({
  id: name,
  name,
  enabled: true,
  schedule: { kind: "at", at: "2090-01-01T09:00:00.000Z" },
  sessionTarget: "isolated",
  payload: { kind: "agentTurn", message: `do ${name}` },
  delivery: { mode: "none", channel: "last" },
  ...more,
});
/** The minutes at which these turns are under way. */
const DURING = { ownersTurn: 6, guestsTurn: 10, groupsTurn: 1, noTurn: 30 };
/** OpenClaw names as its creator whoever began the session. */
const askedIn = (session: string, minute: number, to: number) => ({
  createdAtMs: Date.UTC(2026, 2, 1, 9, minute),
  sessionTarget: "current",
  owner: { sessionKey: `agent:main:${session}`, accountId: "default" },
  createdActor: { type: "human", source: "channel", id: String(OWNER) },
  delivery: { mode: "announce", channel: "telegram", to: `telegram:${to}`, accountId: "default" },
});
const jobs = [
  job("digest", {
    schedule: { kind: "cron", expr: "0 7 29 2 *", tz: "Europe/Berlin" },
    payload: { kind: "agentTurn", message: "do digest", toolsAllow: ["read", "exec"] },
    delivery: { mode: "announce", channel: "telegram", to: String(OWNER) },
  }),
  job("beat", { schedule: { kind: "every", everyMs: 300 * DAY_MS, anchorMs: 1000 } }),
  job("off", { enabled: false, sessionTarget: "main", payload: { kind: "systemEvent", text: "do off" } }),
  job("guest's", askedIn("main", DURING.guestsTurn, GUEST)),
  job("owner's", askedIn("main", DURING.ownersTurn, OWNER)),
  job("nobody's", askedIn("main", DURING.noTurn, GUEST)),
  job("group's", askedIn(`telegram:group:${GROUP}`, DURING.groupsTurn, GROUP)),
  job("elsewhere", askedIn("main", DURING.guestsTurn, OWNER)),
  job("whatsapp", { delivery: { mode: "announce", channel: "whatsapp", to: "+15550100" } }),
  job("past", { schedule: { kind: "at", at: "2020-01-01T09:00:00Z" } }),
  job("command", { payload: { kind: "command", argv: ["true"] } }),
  job("conditional", { trigger: { script: "return false" } }),
  job("dreaming", { declarationKey: "memory-core:memory-dreaming-promotion" }),
  job("heartbeat", { declarationKey: "heartbeat:main", payload: { kind: "heartbeat" } }),
];
writeFiles(home, {
  "openclaw.json": {
    models: { $include: "./models.json5" },
    agents: {
      defaults: { model: "local/small" },
      entries: { main: { workspace: "/home/node/.openclaw/workspace" }, work: { name: "" } },
    },
    commands: { ownerAllowFrom: [`telegram:${OWNER}`] },
    channels: { telegram: { apiRoot: telegram.url, allowFrom: [OWNER], groups: { [GROUP]: {} } }, whatsapp: {} },
  },
  "models.json5": {
    providers: { local: { baseUrl: model.url, api: "openai-completions", models: [{ id: "small" }] } },
  },
  ".env": `\uFEFFTELEGRAM_BOT_TOKEN=${TELEGRAM_TOKEN}\rTIDES_KEY=a-key-for-a-skill\r\n`,
  "workspace/SOUL.md": "Speak plainly.",
  "workspace/MEMORY.md": "- The boat is called Heron.",
  "workspace/memory/2026-03-01.md": "- The mooring is number nine.",
  "workspace/memory/2026-03-01-crew.md": `- **Session Key**: agent:main:telegram:group:${GROUP}\n\nA group's note.`,
  "workspace/skills/knots/SKILL.md": skill("knots"),
  "workspace-work/SOUL.md": "Be formal.",
  "skills/tides/SKILL.md": skill("tides"),
});
writeTables(join(home, "state/openclaw.sqlite"), {
  channel_pairing_allow_entries: [
    { channel_key: "telegram", account_id: "default", entry: String(GUEST) },
    { channel_key: "whatsapp", account_id: "default", entry: "+15550100" },
  ],
  cron_jobs: jobs.map((each) => ({ job_id: each.id, job_json: JSON.stringify(each) })),
  cron_job_scratch: [{ job_id: "heartbeat", content: "- Check the tide." }],
  config_machine_state: [
    {
      state_key: "authProfiles.store",
      value_json: JSON.stringify({ profiles: { one: { type: "api_key", provider: "local", key: "the-model-key" } } }),
    },
  ],
});
writeSessions(home, "main", {
  "agent:main:main": [
    { text: "before the reset", from: OWNER, isOwner: true },
    "reset",
    { text: "the owner's plum", from: OWNER, isOwner: true },
    { text: "the guest's quince", from: GUEST },
    { text: "from a terminal" },
  ],
  [`agent:main:telegram:group:${GROUP}`]: [
    { text: "the owner in the group", from: OWNER, isOwner: true },
    { text: "the guest in the group", from: GUEST },
  ],
  "agent:main:cron:digest": [{ text: "do digest" }],
});
const untouched = snapshotOf(home);

const sessionKeys = async () =>
  (await api.sessions.list.query({})).items.map(({ sessionKey }) => sessionKey).toSorted();
const automations = async () =>
  Object.fromEntries((await api.automations.list.query({})).items.map((each) => [each.name, each]));
const wholeOf = ({ body }: ModelRequest): string => JSON.stringify(body.messages);
const requestFor = (text: string): ModelRequest => model.requests.findLast(({ lastUser }) => lastUser.endsWith(text))!;

async function fire(name: string): Promise<ModelRequest> {
  const { taskId } = await api.automations.run.mutate({ id: (await automations())[name]!.id });
  await finished(gateway.client, taskId);
  return requestFor(`do ${name}`);
}

test("a folder that is no home, or a config that is refused, changes nothing", async () => {
  const folder = join(root, "refused");
  expect(await muster("import", "openclaw", folder)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("there is no openclaw.json"),
  });
  writeFiles(folder, { "openclaw.json": { tools: { profile: "all" } }, "workspace/SOUL.md": "Not brought." });
  await expect(api.imports.openclaw.mutate({ directory: folder })).rejects.toThrow("tools.profile");
  writeFiles(folder, { "openclaw.json": { $include: "../home/models.json5" } });
  await expect(api.imports.openclaw.mutate({ directory: folder })).rejects.toThrow("is outside");
  expect(existsSync(join(gateway.workspace("main"), "SOUL.md"))).toBe(false);
});

test("a dry run changes nothing, and says what the import then does", async () => {
  const [{ revision }, keys] = [await api.config.get.query(), await sessionKeys()];
  const { stdout } = await muster("import", "openclaw", home, "--dry-run");
  expect(stdout).toMatch(/^Would be brought:[^]*Dry run: nothing was changed.\n$/);
  expect(stdout).not.toMatch(/the-model-key|mock-telegram-token|a-key-for-a-skill/);
  const dry = await api.imports.openclaw.mutate({ directory: home, dryRun: true });
  expect([await sessionKeys(), await automations(), (await api.config.get.query()).revision]).toEqual([
    keys,
    {},
    revision,
  ]);
  expect(existsSync(join(gateway.workspace("main"), "SOUL.md"))).toBe(false);

  const { brought, left, todo } = await api.imports.openclaw.mutate({ directory: home });
  expect(dry).toMatchObject({ brought, left, todo });
  const named = ["TIDES_KEY", "on whatsapp", "2026-03-01-crew.md", '"past"', '"command"', '"conditional"', "dreaming"];
  for (const each of named) expect(left.join("\n")).toContain(each);
  expect(snapshotOf(home)).toEqual(untouched);
});

test("the owner and a paired guest each go on with their own turns, and only the owner has the memory", async () => {
  telegram.say(OWNER, "owner again");
  telegram.say(GUEST, "guest again");
  expect([await telegram.texts(OWNER), await telegram.texts(GUEST)]).toEqual([
    ["echo owner again"],
    ["echo guest again"],
  ]);
  const [owner, guest] = [requestFor("owner again"), requestFor("guest again")];
  expect(owner.headers.authorization).toBe("Bearer the-model-key");
  expect(owner.messages[0]).toMatchObject({ text: "the owner's plum", sent: expect.stringContaining("2026-03-01") });
  for (const each of ["re the owner's plum", "Heron", "Speak plainly.", "About knots.", "About tides."])
    expect(wholeOf(owner)).toContain(each);
  expect(wholeOf(owner)).not.toMatch(/quince|before the reset|what a tool saw/);
  expect(wholeOf(guest)).toContain("re the guest's quince");
  expect(wholeOf(guest)).not.toMatch(/plum|Heron|terminal/);
  const read = (agentId: string, path: string) => readFileSync(join(gateway.workspace(agentId), path), "utf8");
  expect(read("main", "memory/2026-03-01.md")).toContain("mooring");
  expect(read("main", "HEARTBEAT.md")).toBe("- Check the tide.");
  expect(read("work", "SOUL.md")).toBe("Be formal.");
});

test("a schedule keeps its time, its chat, its tools and its asker's rights", async () => {
  const all = await automations();
  expect(Object.fromEntries(Object.values(all).map(({ name, state }) => [name, state]))).toEqual({
    digest: "active",
    beat: "active",
    "guest's": "active",
    "group's": "active",
    "owner's": "active",
    "nobody's": "paused",
    off: "paused",
    elsewhere: "paused",
    whatsapp: "paused",
  });
  expect(all.digest?.schedule).toEqual({ kind: "cron", expression: "0 7 29 2 *", timeZone: "Europe/Berlin" });
  expect(Date.parse(all.beat?.nextAt ?? "") % (300 * DAY_MS)).toBe(1000);
  expect((await fire("digest")).tools.toSorted()).toEqual(["bash", "read"]);
  expect((await telegram.texts(OWNER, 2))[1]).toBe("echo do digest");
  expect(wholeOf(await fire("guest's"))).not.toMatch(/Heron|plum/);
  expect((await telegram.texts(GUEST, 2))[1]).toContain("do guest's");
  expect(wholeOf(await fire("owner's"))).toContain("Heron");
  const inGroup = wholeOf(await fire("group's"));
  expect(inGroup).toContain("the guest in the group");
  expect(inGroup).not.toContain("Heron");
  expect((await telegram.texts(GROUP))[0]).toContain("do group's");
});

test("a repeat brings nothing twice, and nothing that was changed or removed since", async () => {
  writeFiles(gateway.workspace("main"), { "SOUL.md": "Edited." });
  rmSync(join(gateway.workspace("main"), "HEARTBEAT.md"));
  await api.automations.remove.mutate({ id: (await automations()).beat!.id });
  const state = async () => [
    await sessionKeys(),
    Object.keys(await automations()),
    (await api.config.get.query()).revision,
    snapshotOf(gateway.workspace("main")),
  ];
  const before = await state();
  const { stdout } = await muster("import", "openclaw", home);
  expect(stdout).toMatch(/^Brought by an earlier import/);
  expect(await state()).toEqual(before);
  expect(snapshotOf(home)).toEqual(untouched);
});

test("an erasure takes a sender's imported turns and schedules, and a repeat does not bring them back", async () => {
  const { id } = await api.people.create.mutate({ name: "Guest" });
  await api.people.link.mutate({ personId: id, channel: "telegram", senderId: String(GUEST) });
  const exported = await (await gateway.fetch(`/v1/people/export?id=${id}`)).text();
  expect(exported).toContain("the guest in the group");
  expect(exported).not.toContain("the owner in the group");
  await api.people.leave.mutate({ id });
  await api.people.erase.mutate({ id });
  await until(async () => (await api.people.erasures.query()).items[0]?.status === "done");
  await api.imports.openclaw.mutate({ directory: home });
  const texts = await Promise.all(
    (await sessionKeys()).map((sessionKey) => api.sessions.history.query({ sessionKey })),
  );
  expect(JSON.stringify(texts)).toContain("the owner in the group");
  expect(JSON.stringify(texts)).not.toMatch(/quince|the guest in the group/);
  expect(Object.keys(await automations())).not.toContain("guest's");
});

test("the files of earlier releases are read, and two imports at once bring each thing once", async () => {
  const old = join(root, "old");
  const asked = {
    type: "message",
    id: "a",
    timestamp: "2026-02-01T09:00:00Z",
    message: { role: "user", content: "hi" },
  };
  writeFiles(old, {
    "openclaw.json": {},
    "credentials/telegram-allowFrom.json": { version: 1, allowFrom: ["43"] },
    "cron/jobs.json": {
      jobs: [job("old", { schedule: { kind: "at", atMs: Date.UTC(2090, 0) }, delivery: undefined }), "damaged"],
    },
    "agents/main/sessions/sessions.json": {
      "agent:main:telegram:dm:43": { sessionId: "one" },
      "agent:main:notes": { sessionId: "two" },
      "agent:main:gone": { sessionId: "three" },
    },
    "agents/main/sessions/one.jsonl": `${JSON.stringify(asked)}\r\n{"type":"mess`,
    "agents/main/sessions/two.jsonl": entriesOf([{ text: "a note" }])
      .map((entry) => JSON.stringify(entry))
      .join("\n"),
  });
  const { left } = await api.imports.openclaw.mutate({ directory: old, dryRun: true });
  expect(left.join("\n")).toMatch(/1 transcript of[^]*1 transcript line[^]*Schedule 2/);
  await Promise.allSettled([1, 2].map(() => api.imports.openclaw.mutate({ directory: old })));
  expect((await api.automations.list.query({})).items.filter(({ name }) => name === "old")).toHaveLength(1);
  expect((await sessionKeys()).filter((key) => key.includes(":openclaw:"))).toEqual(["agent:main:openclaw:notes"]);
  telegram.say(43, "back again");
  await telegram.texts(43);
  expect(requestFor("back again").messages[0]?.text).toBe("hi");
});
