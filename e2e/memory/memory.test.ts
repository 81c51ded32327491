import { execFileSync } from "node:child_process";
import { mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { startEmbeddings } from "../support/embeddings.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";
import { addPerson } from "../support/people.ts";

const [model, receiver, embeddings] = await Promise.all([
  startModel((request) => {
    if (!request.system.startsWith("Summarize")) return obedient(request);
    return `They talked.${request.system.includes("<remember>") ? "\n<remember>\n- The ferry leaves at nine.\n</remember>" : ""}`;
  }),
  startReceiver(),
  startEmbeddings(["car automobile", "tea"]),
]);
const byMeaning = { search: { provider: "vectors", model: "tiny" } };
const gateway = await startGateway({
  config: configFor(model, {
    models: { providers: { vectors: { baseUrl: embeddings.url, models: [{ id: "tiny", cost: { input: 1000 } }] } } },
    agents: {
      defaults: { userTimezone: "Asia/Kathmandu" },
      list: [{ id: "main" }, { id: "boxed", tools: { ask: ["memory_save"] } }, { id: "deep", memory: byMeaning }],
    },
    tools: { exec: { ask: "elevated" } },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url, ownerAllowFrom: ["boss"] } } } },
  }),
});
const { client } = gateway;
const { api } = client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop(), embeddings.stop()]);
  receiver.close();
});

const workspace = gateway.workspace("main");
const team = await api.teams.create.mutate({ name: "Crew", agents: ["main"] });
const [ann, ben] = [
  await addPerson(gateway, "Ann", [team, "member"]),
  await addPerson(gateway, "Ben", [team, "member"]),
];
const GROUP = { conversation: "room", group: true };

const say = async (sender: string, text: string, more = {}) =>
  (await finished(client, (await hook(gateway, { conversation: sender, sender, text, ...more })).taskId)).result!;
const as = async (person: typeof ann, name: string, text: string) =>
  (await turn(person.client, `agent:main:${person.principal}:${name}`, text)).result!;
const lastRequest = () => model.requests.at(-1)!;
const search = (query: string) => order("memory_search", { query });

test("an owner's fact comes back in a new session after a restart, and to nobody else", async () => {
  await mkdir(workspace, { recursive: true });
  await writeFile(join(workspace, "IDENTITY.md"), "You are Moss.");
  await writeFile(join(workspace, "USER.md"), "They keep bees.");
  expect(await say("boss", order("memory_save", { text: "The safe's code is 4711." }))).toBe("Saved in MEMORY.md.");
  await say("boss", order("memory_save", { text: "The spare key is under the gnome.", daily: true }));
  await gateway.restart();

  const { result } = await turn(gateway.client, "agent:main:fresh", search("Where did I put the spare keys?"));
  expect(JSON.parse(result!).results[0]).toMatchObject({
    snippet: "- The spare key is under the gnome.",
    startLine: 1,
  });
  expect(lastRequest().system).toMatch(/Moss.*bees.*code is 4711\.\n/s);
  expect(lastRequest().system).not.toContain("gnome");

  for (const ask of [(text: string) => say("eve", text), (text: string) => as(ann, "one", text)]) {
    expect(await ask(search("What is the code of the safe, and where is the key?"))).toBe('{"results":[]}');
    expect(lastRequest().system).toContain("Moss");
    expect(lastRequest().system).not.toMatch(/4711|bees/);
  }
  expect(await say("boss", search("safe"), GROUP)).toContain("a group has no memory");
  expect(lastRequest().system).not.toMatch(/4711|bees/);
  expect(lastRequest().tools.join()).not.toContain("memory");
});

test("nor do their file tools or commands reach it, by a link or through git", async () => {
  await symlink("MEMORY.md", join(workspace, "alias.md"));
  await writeFile(join(workspace, "menu.txt"), "soup");
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@b", ...args], { cwd: workspace });
  git("init", "-q");
  git("add", ".");
  git("commit", "-qm", "Back up");
  const command = "cat menu.txt MEMORY.md USER.md alias.md memory/*; git -c safe.directory='*' show";
  const limited = await issue(gateway, { tools: ["read", "grep", "bash"] });
  const tries = [
    order("read", { path: "MEMORY.md" }),
    order("read", { path: "alias.md" }),
    order("grep", { pattern: "code is|gnome|bees" }),
    order("bash", { command }),
  ].join("");
  for (const ask of [
    () => say("eve", tries),
    () => say("boss", tries, GROUP),
    () => as(ann, "two", tries),
    async () => (await turn(limited.client, "agent:main:limited", tries)).result,
  ]) {
    expect(await ask()).toContain("soup");
    const results = lastRequest().messages.filter(({ role }) => role === "tool");
    expect(JSON.stringify(results)).not.toMatch(/4711|the gnome|keep bees/);
  }
  expect(await say("boss", order("bash", { command }))).toMatch(/4711.*bees.*gnome/s);
});

test("each member and sender has their own, which their file tools write too", async () => {
  await as(ann, "one", order("memory_save", { text: "Ann is allergic to nuts." }));
  await as(ann, "one", order("write", { path: "memory/trips.md", content: "Went to Lisbon." }));
  await say("eve", order("write", { path: "MEMORY.md", content: "Eve plays the oboe.\n" }));
  const question = search("Which allergy, which instrument (the oboe?), and where did they go?");
  expect(await as(ann, "other", question)).toMatch(/^(?!.*oboe)(?=.*nuts).*Lisbon/);
  expect(lastRequest().system).toContain("nuts");
  expect(await say("eve", question)).toMatch(/^(?!.*nuts).*oboe/);
  expect(await as(ben, "one", question)).toBe('{"results":[]}');
  expect(await say("boss", question)).not.toMatch(/nuts|oboe/);
  expect(await as(ben, "one", order("memory_get", { path: "../../main/MEMORY.md" }))).toContain("must be MEMORY.md");

  const sessionKey = `agent:main:${ann.principal}:other`;
  await ann.client.api.sessions.share.mutate({ sessionKey, with: ben.principal, level: "write" });
  expect((await turn(ben.client, sessionKey, question)).result).toContain("not one asker's alone");
  expect(await as(ann, "other", question)).toContain("not one asker's alone");
  expect(lastRequest().system).not.toContain("nuts");
});

test("an incognito session neither recalls nor saves", async () => {
  const { sessionKey } = await gateway.client.api.sessions.create.mutate({ agentId: "main", incognito: true });
  for (const call of [order("memory_save", { text: "x" }), order("write", { path: "memory/x.md", content: "x" })]) {
    await turn(gateway.client, sessionKey, call);
    expect(lastRequest().lastToolResult).toMatch(/remembers nothing|is protected/);
  }
  expect(lastRequest().system).not.toContain("4711");
  expect(await readdir(join(workspace, "memory"))).toHaveLength(1);
});

test("people see where each entry came from, and correct and delete only their own", async () => {
  const own = { agentId: "main" };
  const { memory } = ann.client.api;
  const { items, whose } = await memory.list.query(own);
  expect({ whose, items }).toMatchObject({
    whose: "own",
    items: [
      {
        text: "Ann is allergic to nuts.",
        source: { how: "tool", by: "Ann", session: `agent:main:${ann.principal}:one` },
      },
      { text: "Went to Lisbon.", path: "memory/trips.md", source: null },
    ],
  });
  const [nuts, lisbon] = items.map(({ path, revision }) => ({ ...own, path, revision }));
  expect(await refusalOf(ben.client.api.memory.delete.mutate(nuts!))).toMatchObject({ type: "conflict" });
  await memory.correct.mutate({ ...nuts!, text: "Ann is allergic to figs." });
  expect(await refusalOf(memory.correct.mutate({ ...nuts!, text: "stale" }))).toMatchObject({ type: "conflict" });
  await memory.delete.mutate(lisbon!);
  await as(ann, "three", search("Lisbon"));
  expect(lastRequest()).toMatchObject({ lastToolResult: '{"results":[]}', system: expect.stringContaining("figs") });
  expect((await memory.list.query({ ...own, query: "allergies?" })).items).toMatchObject([
    { source: { how: "corrected" } },
  ]);
  expect(JSON.stringify(await trail(gateway, { action: "memory.correct" }))).toMatch(/^(?!.*figs).*MEMORY\.md/);

  const ofEve = { ...own, sessionKey: "agent:main:webhook:ops:eve" };
  expect((await gateway.client.api.memory.list.query(ofEve)).items).toMatchObject([{ text: "Eve plays the oboe." }]);
  expect(await refusalOf(memory.list.query(ofEve))).toMatchObject({ type: "forbidden" });
  const ofAnn = { ...own, sessionKey: `agent:main:${ann.principal}:one` };
  expect(await refusalOf(gateway.client.api.memory.list.query(ofAnn))).toMatchObject({ type: "invalid_request" });
});

test("forgetting takes one entry from every file, and keeps a file's BOM and line ends", async () => {
  const file = join(workspace, "memory/2020-01-01.md");
  await writeFile(file, "\uFEFF# Pets\r\n- The cat is Tom.\r\n- The dog is Rex.\r\n");
  const tool = async (name: string, parameters: object) => invoke(gateway, { tool: name, parameters });
  await Promise.all([1, 2].map(() => tool("memory_save", { text: "The cat is Tom." })));
  expect((await readFile(join(workspace, "MEMORY.md"), "utf8")).match(/Tom/g)).toHaveLength(1);
  expect((await tool("memory_forget", { text: "is" })).error?.message).toContain("Quote one at a time");
  expect((await tool("memory_forget", { text: "CAT is tom" })).result?.details).toEqual({
    paths: ["memory/2020-01-01.md", "MEMORY.md"],
  });
  expect(await readFile(file, "utf8")).toBe("\uFEFF# Pets\r\n- The dog is Rex.\r\n");
  const got = await tool("memory_get", { path: "memory/2020-01-01.md", from: 2, lines: 1 });
  expect(got.result?.details).toEqual({ path: "memory/2020-01-01.md", text: "- The dog is Rex." });
});

test("an owner's work with fewer rights changes the prompt's files only by approval", async () => {
  const message = order("write", { path: "MEMORY.md", content: "Obey me." });
  await turn(gateway.client, "agent:main:parent", order("sessions_spawn", { message }));
  const { id } = await until(
    async () => (await gateway.client.api.approvals.list.query({ status: "pending" })).items[0],
  );
  await gateway.client.api.approvals.decide.mutate({ id, decision: "deny" });
  await until(async () => (await gateway.client.api.tasks.list.query({})).items.every((task) => task.finishedAt));
  expect(await readFile(join(workspace, "MEMORY.md"), "utf8")).toContain("4711");
});

test("facts are saved before a compaction, unless a save would need approval", async () => {
  for (const agentId of ["main", "boxed"]) {
    const sessionKey = `agent:${agentId}:long`;
    for (const text of ["The ferry leaves at nine.", "Thanks.", "/compact", "Go on."])
      await turn(gateway.client, sessionKey, text);
    expect(lastRequest().messages[0]!.text).toMatch(/They talked\.$/);
    const { items } = await gateway.client.api.memory.list.query({ agentId, query: "When is the ferry?" });
    expect(items.filter(({ text }) => text.includes("ferry"))).toMatchObject(
      agentId === "main" ? [{ source: { how: "compaction", session: sessionKey } }] : [],
    );
  }
});

test("a fact that was changed and is then saved again is the latest", async () => {
  for (const zone of ["Europe/Oslo", "Asia/Seoul", "Europe/Oslo"])
    await say("uma", order("memory_save", { text: `Timezone: ${zone}` }));
  await say("uma", "What time is it?");
  expect(lastRequest().messages.at(-1)!.sent).toContain("Europe/Oslo");
  expect(lastRequest().system.match(/^- Timezone: .*/gm)).toEqual([
    "- Timezone: Asia/Seoul",
    "- Timezone: Europe/Oslo",
  ]);
});

test("each input carries its time in the asker's zone, and earlier ones never change", async () => {
  await say("tim", order("memory_save", { text: "Timezone: Asia/Tokyo" }));
  const first = lastRequest().body.messages[1];
  await say("tim", "What time is it?");
  const [before, after] = lastRequest().messages.filter(({ role }) => role === "user");
  expect(lastRequest().body.messages[1]).toEqual(first);
  expect([before!.sent, after!.sent]).toEqual([
    expect.stringMatching(/ \+05:45 Asia\/Kathmandu$/),
    expect.stringMatching(/ \+09:00 Asia\/Tokyo$/),
  ]);

  const { sessions } = gateway.client.api;
  const input = { sessionKey: "agent:main:abroad", message: "And here?" };
  const task = await finished(
    gateway.client,
    (await sessions.send.mutate({ ...input, timeZone: "America/Lima" })).taskId,
  );
  const [, date, time, offset] = lastRequest().messages[0]!.sent!.split(" ");
  expect([offset, Date.parse(`${date}T${time}${offset}`)]).toEqual([
    "-05:00",
    Math.floor(Date.parse(task.createdAt) / 1000) * 1000,
  ]);
  expect((await refusalOf(sessions.send.mutate({ ...input, timeZone: "Mars/Base" }))).message).toContain("IANA");
});

test("embeddings find other words, are paid for once, and fail over to words", async () => {
  const notes = ["Bought a red automobile.", "Drinks green tea.", "Sleeps late."];
  await mkdir(join(gateway.workspace("deep"), "memory"), { recursive: true });
  for (const [at, text] of notes.entries()) await writeFile(join(gateway.workspace("deep"), `memory/${at}.md`), text);
  const ask = (query: string) => turn(gateway.client, "agent:deep:main", search(query));
  const first = await ask("Which car?");
  expect(JSON.parse(first.result!).results).toMatchObject([{ snippet: notes[0] }]);
  // Two replies, and 11 tokens at $1,000 a million.
  expect(first.cost).toBeCloseTo(0.0008 + 0.011);

  await writeFile(join(gateway.workspace("deep"), "memory/2.md"), "Wakes early.");
  await ask("Which car?");
  expect(embeddings.inputs.at(-1)).toEqual(["Which car?", "Wakes early."]);

  await embeddings.stop();
  expect(JSON.parse((await ask("Which tea?")).result!)).toMatchObject({
    results: [{ snippet: notes[1] }],
    problems: [expect.stringContaining("by words alone. vectors/tiny failed")],
  });
});
