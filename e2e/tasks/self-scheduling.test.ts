import { afterAll, expect, test } from "vitest";
import { issue, obedient, order, refusalOf } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, gate, startGateway, startModel, turn, until } from "../support/index.ts";
import { addPerson } from "../support/people.ts";

const held = gate();
let beat = "NO_REPLY";
const model = await startModel(async (request) => {
  const { lastUser } = request;
  if (lastUser.endsWith("HOLD")) await held.wait();
  if (lastUser.includes("This is a heartbeat")) return beat;
  return /^SAY (.*)$/m.exec(lastUser)?.[1] ?? obedient(request);
});
const receiver = await startReceiver();
const account = { secret: HOOK_SECRET, url: receiver.url, ownerAllowFrom: ["boss"], dmPolicy: "allowlist" };
const configWith = (heartbeat?: object, allowFrom = ["boss", "ann", "ben", "cy", "dee"]) =>
  configFor(model, {
    agents: { defaults: { userTimezone: "Asia/Tokyo", heartbeat } },
    channels: { webhook: { accounts: { ops: { ...account, allowFrom } } } },
    limits: { automationsPerAsker: 3 },
  });
const gateway = await startGateway();
const { client } = gateway;
const { api } = client;
const setConfig = async (document: ReturnType<typeof configWith>) =>
  api.config.set.mutate({ baseRevision: (await api.config.get.query()).revision, document });
await setConfig(configWith());
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
});

const say = async (sender: string, text: string) =>
  (await finished(client, (await hook(gateway, { conversation: sender, sender, text })).taskId)).result!;
const cron = (sender: string, action: string, more = {}) => say(sender, order("cron", { action, ...more }));
const soon = (message: string, more = {}) => ({
  job: {
    schedule: { kind: "at", at: new Date(Date.now() + 5000).toISOString() },
    payload: { kind: "systemEvent", text: message },
    ...more,
  },
});
const daily = (message: string, more = {}) => ({
  job: { schedule: { kind: "cron", expr: "0 7 * * *" }, payload: { message }, ...more },
});
const sentTo = (chat: string, text: string) =>
  until(() => receiver.received.find((each) => each.conversation === chat && each.text === text), 25_000);
const contextOf = async (sender: string) => {
  await say(sender, "Tell me more");
  return JSON.stringify(model.requests.findLast(({ lastUser }) => lastUser.endsWith("Tell me more"))!.body);
};

test("a reminder comes once, in the chat that asked, across a restart, and then is gone", async () => {
  await cron("ann", "add", soon("SAY Water the fern"));
  await gateway.restart();
  await sentTo("ann", "Water the fern");
  expect(JSON.parse(await cron("ann", "list"))).toEqual({ jobs: [] });
  expect(receiver.received.filter(({ text }) => text === "Water the fern")).toHaveLength(1);
});

test("an asker sees and changes only their own, and a guest's has a guest's rights", async () => {
  const job = JSON.parse(await cron("ann", "add", daily(order("sessions_list", {}))));
  expect(job).toMatchObject({ schedule: { tz: "Asia/Tokyo" }, nextRun: expect.stringContaining("07:00:00 +09:00") });
  const jobId = job.id;
  for (const sender of ["ben", "boss"]) {
    expect(JSON.parse(await cron(sender, "list")).jobs).toEqual([]);
    for (const action of ["get", "runs", "update", "run", "remove"])
      expect(await cron(sender, action, { jobId })).toContain("There is no automation");
  }
  const { result } = await finished(client, JSON.parse(await cron("ann", "run", { jobId })).taskId);
  expect(JSON.parse(result!).sessions.map(({ key }: { key: string }) => key)).toEqual(["agent:main:webhook:ops:ann"]);
  expect(JSON.parse(await cron("ann", "runs", { jobId })).runs).toMatchObject([{ status: "succeeded" }]);
  const paused = JSON.parse(await cron("ann", "update", { id: jobId, patch: { enabled: false } }));
  expect(paused).toMatchObject({ state: "paused", nextRun: null, payload: job.payload });
  expect(await api.automations.get.query({ id: jobId })).toMatchObject({
    origin: "chat",
    keyId: null,
    keyName: "ann on webhook ops",
  });
});

test("a time with no offset is read in its tz, and a changed cron expression keeps its zone", async () => {
  const add = async (schedule: object) => {
    const job = JSON.parse(await cron("dee", "add", daily("x", { schedule })));
    await api.automations.remove.mutate({ id: job.id });
    return [job.schedule.at, ...(job.notes ?? [])];
  };
  expect(await add({ at: "2090-07-01T18:00", tz: "America/Chicago" })).toEqual(["2090-07-01T23:00:00.000Z"]);
  expect(await add({ at: "2090-07-01 18:00:00", tz: "+05:30" })).toEqual(["2090-07-01T12:30:00.000Z"]);
  expect(await add({ at: "2090-07-01T18:00+02:00", tz: "Asia/Tokyo" })).toEqual(["2090-07-01T16:00:00.000Z"]);
  expect(await add({ at: "2090-07-01T18:00" })).toEqual(["2090-07-01T18:00:00.000Z", expect.stringContaining("UTC")]);
  for (const [schedule, why] of [
    [{ at: "2090-07-01T18:00", tz: "Mars/Base" }, "not a time zone"],
    [{ at: "July 1, 2090 18:00" }, "ISO 8601"],
  ] as const)
    expect(await cron("dee", "add", daily("x", { schedule }))).toContain(why);

  const { id } = JSON.parse(
    await cron("dee", "add", daily("x", { schedule: { expr: "0 7 * * *", tz: "Europe/Rome" } })),
  );
  const later = JSON.parse(await cron("dee", "update", { id, job: { schedule: { expr: "0 8 * * *" } } }));
  expect(later.schedule).toEqual({ kind: "cron", expr: "0 8 * * *", tz: "Europe/Rome" });
  await api.automations.remove.mutate({ id });
});

test("what cannot be done as asked is refused or said, and limits hold", async () => {
  expect(await cron("ben", "add", daily("x", { schedule: { everyMs: 60_000 } }))).toContain(
    "limits.guestAutomationSeconds",
  );
  expect(await cron("ben", "add", daily("x", { schedule: { at: "tomorrow" } }))).toContain("ISO 8601");
  expect(await cron("ben", "add", daily("x", { schedule: { at: "2020-01-01T00:00" } }))).toContain("has passed");
  expect(await cron("ben", "add", daily("x", { delivery: { to: "boss" } }))).toContain("goes to the one who asked");
  expect(await cron("ben", "add", daily("x", { trigger: { script: "x" } }))).toContain("no condition scripts");
  for (let count = 0; count < 3; count++)
    expect(JSON.parse(await cron("ben", "add", daily("x", { sessionTarget: "isolated" }))).notes).toEqual([
      "It runs in this session.",
    ]);
  expect(await cron("ben", "add", daily("x"))).toContain("limits.automationsPerAsker");
});

test("a firing cannot multiply itself, and stops when its sender is no longer let in", async () => {
  const { id } = JSON.parse(await cron("cy", "add", daily(order("cron", { action: "add", ...daily("more") }))));
  const { taskId } = await api.automations.run.mutate({ id });
  expect((await finished(client, taskId)).result).toContain("can only remove its own");
  await setConfig(configWith(undefined, ["boss", "ann", "ben", "dee"]));
  expect(await api.automations.get.query({ id })).toMatchObject({
    state: "stopped",
    stoppedReason: expect.stringContaining("no longer let in"),
  });
});

test("a member's is hidden from an operator of another team, and goes with its session", async () => {
  const [crew, other] = await Promise.all(
    ["Crew", "Other"].map((name) => api.teams.create.mutate({ name, agents: ["main"] })),
  );
  const [member, operator] = [
    await addPerson(gateway, "Mia", [crew!, "member"]),
    await addPerson(gateway, "Odo", [other!, "operator"]),
  ];
  const sessionKey = `agent:main:${member.principal}:notes`;
  const { id } = JSON.parse(
    (await turn(member.client, sessionKey, order("automations", { action: "add", ...daily("See the doctor") })))
      .result!,
  );
  expect((await refusalOf(operator.client.api.automations.get.query({ id }))).type).toBe("not_found");
  const elsewhere = await issue(gateway, { sessions: ["agent:main:main"] });
  expect((await elsewhere.client.api.automations.list.query({})).items).toEqual([]);
  await member.client.api.sessions.delete.mutate({ sessionKey });
  expect((await refusalOf(api.automations.get.query({ id }))).type).toBe("not_found");
});

test("a briefing from a fresh session joins the chat's context once, also while the chat is busy, and no other's", async () => {
  const jobId = JSON.parse(await cron("boss", "add", daily("Brief", { sessionTarget: "isolated" }))).id;
  await cron("boss", "update", { jobId, job: { payload: { message: "Brief me" } } });
  const { conversationRef } = await api.automations.get.query({ id: jobId });
  const brief = await api.automations.create.mutate({
    name: "Brief",
    message: "x\nSAY Gold is up",
    schedule: { kind: "interval", everySeconds: 9999 },
    conversationRef,
  });
  const busy = await hook(gateway, { conversation: "boss", sender: "boss", text: "HOLD" });
  await until(() => model.requests.at(-1)?.lastUser.endsWith("HOLD"));
  const { taskId } = await api.automations.run.mutate({ id: brief.id });
  await sentTo("boss", "Gold is up");
  held.open();
  await finished(client, busy.taskId);
  expect((await contextOf("boss")).match(/Gold is up/g)).toHaveLength(1);
  expect(await contextOf("ann")).not.toContain("Gold is up");

  await api.sessions.delete.mutate({ sessionKey: (await finished(client, taskId)).sessionKey });
  expect(await contextOf("boss")).not.toContain("Gold is up");
  expect(JSON.parse(await cron("boss", "list")).jobs).toMatchObject([{ sessionTarget: "isolated" }, { name: "Brief" }]);
});

test("what was sent to a chat that has never written is there when it does", async () => {
  const place = { agentId: "main", channel: "webhook", account: "ops", kind: "direct", peerId: "dee" } as const;
  const { conversationRef } = await api.conversations.open.mutate(place);
  await turn(client, "agent:main:work", order("conversations_send", { conversationRef, message: "The lift is out" }));
  expect(await contextOf("dee")).toContain("The lift is out");
});

test("a heartbeat is quiet unless it has something to say, keeps its hours, and follows the config", async () => {
  const id = "heartbeat-main";
  const firings = async () => (await api.automations.history.query({ id }).catch(() => null))?.items ?? [];
  for (const quiet of ["NO_REPLY", "All is well. HEARTBEAT_OK"]) {
    beat = quiet;
    await setConfig(configWith({ every: "1s", target: "last" }));
    const isQuiet = (result: string | null) => result === quiet.replace("NO_REPLY", "");
    await until(async () =>
      (await firings()).some(({ task }) => task && isQuiet(task.result) && task.deliveryStatus === "not_applicable"),
    );
  }
  expect(receiver.received.filter(({ text }) => /^NO_REPLY|HEARTBEAT_OK|All is well|^$/.test(text))).toEqual([]);
  beat = "The backup failed";
  await sentTo("boss", beat);
  expect((await refusalOf(api.automations.remove.mutate({ id }))).message).toContain("The config sets this heartbeat");

  const hour = (new Date().getUTCHours() + 12) % 24;
  await setConfig(
    configWith({ every: "1s", activeHours: { start: `${hour}:00`, end: `${hour}:30`, timezone: "UTC" } }),
  );
  await until(async () => (await firings())[0]?.reason === "It was outside the active hours.");
  await setConfig(configWith({ every: "0m" }));
  await until(async () => (await firings()).length === 0);
  expect(
    receiver.received.filter(({ text }) => text === beat).every(({ conversation }) => conversation === "boss"),
  ).toBe(true);
});
