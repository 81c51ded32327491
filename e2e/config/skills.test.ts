import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { issue, obedient, order, refusalOf } from "../support/access.ts";
import { configFor, type Gateway, type Model, startGateway, startModel, turn } from "../support/index.ts";

let model: Model;
let gateway: Gateway;

beforeAll(async () => {
  model = await startModel(obedient);
  const list = [
    ...["main", "kept", "edited", "f2", "f3", "needs", "user"].map((id) => ({ id })),
    { id: "picky", skills: ["a"] },
  ];
  gateway = await startGateway({ config: configFor(model, { agents: { list } }) });
});

afterAll(() => Promise.all([gateway?.stop(), model?.stop()]));

async function put(agentId: string, files: Record<string, string | Buffer>) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(gateway.workspace(agentId), name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
  }
}

async function promptOf(agentId: string) {
  await turn(gateway.client, `agent:${agentId}:main`, "hi");
  return model.requests.at(-1)!.system;
}

const skill = (name: string, more = "") =>
  `---\nname: ${name}\ndescription: About ${name}\n${more}---\nBody of ${name}\n`;
const skillsOf = async (agentId: string) => (await gateway.client.api.skills.list.query({ agentId })).items;

test("the default request is under 15 KB, and its prefix is the same bytes across turns, sessions and restarts", async () => {
  await turn(gateway.client, "agent:main:one", order("glob", { pattern: "*.md" }));
  await gateway.restart();
  await turn(gateway.client, "agent:main:one", "hi");
  await turn(gateway.client, "agent:main:two", "hi");
  const [first, second, third, other] = model.requests.map(({ body }) => body);
  expect(model.requests[0]?.tools).toEqual(expect.arrayContaining(["bash", "read", "sessions_spawn"]));
  expect(Buffer.byteLength(JSON.stringify(first))).toBeLessThan(15_000);

  const prefix = (body: typeof first, count: number) => JSON.stringify([body?.tools, body?.messages.slice(0, count)]);
  expect(prefix(second, 2)).toBe(prefix(first, 2));
  expect(prefix(third, 4)).toBe(prefix(second, 4));
  expect(prefix(other, 1)).toBe(prefix(first, 1));
});

test("a new workspace gets starters, and an existing file is never overwritten", async () => {
  expect(await promptOf("main")).toMatch(/"AGENTS\.md"[^]*"SOUL\.md"[^]*"TOOLS\.md"/);
  await put("kept", { "SOUL.md": "Speak in haiku." });
  expect(await promptOf("kept")).toContain("Speak in haiku.");
  expect(await readFile(join(gateway.workspace("kept"), "SOUL.md"), "utf8")).toBe("Speak in haiku.");
});

test("an edited file is in the next prompt; a stale edit, or an operator's, is refused", async () => {
  const { agents } = gateway.client.api;
  const [file] = (await agents.files.query({ agentId: "edited" })).items;
  const edit = { agentId: "edited", name: "AGENTS.md" as const, text: "Count twice.", baseRevision: file!.revision };
  const operator = await issue(gateway);
  expect((await refusalOf(operator.client.api.agents.writeFile.mutate(edit))).type).toBe("forbidden");
  await agents.writeFile.mutate(edit);
  expect((await refusalOf(agents.writeFile.mutate({ ...edit, text: "Lost." }))).type).toBe("conflict");
  expect(await promptOf("edited")).toContain("Count twice.");
});

test("a skill's description is in the prompt, and its body and scripts are there on demand", async () => {
  await put("user", {
    "skills/greet/SKILL.md": skill("greet"),
    "skills/greet/scripts/run.sh": "echo hello from a script",
  });
  const prompt = await promptOf("user");
  expect(prompt).toContain("- greet (skills/greet/SKILL.md): About greet");
  expect(prompt).not.toContain("Body of greet");
  const use = async (message: string) => (await turn(gateway.client, "agent:user:main", message)).result;
  expect(await use(order("read", { path: "skills/greet/SKILL.md" }))).toContain("Body of greet");
  expect(await use(order("bash", { command: "sh skills/greet/scripts/run.sh" }))).toContain("hello from a script");
});

test("an agent's list picks its skills", async () => {
  await put("picky", { "skills/a/SKILL.md": skill("a"), "skills/b/SKILL.md": skill("b") });
  expect((await promptOf("picky")).match(/About \w/g)).toEqual(["About a"]);
});

test("F2: skills load as people really write them", async () => {
  await put("f2", {
    "skills/bare/SKILL.md": "# Bare\n\nAbout bare\n",
    "skills/bom/SKILL.md": `\uFEFF${skill("bom")}`,
    "skills/colon/SKILL.md": "---\nname: colon\ndescription: About colon: and more\n---\n",
    "skills/crlf/SKILL.md": skill("crlf").replaceAll("\n", "\r\n"),
    "skills/lower/skill.md": skill("lower"),
    "skills/titled/SKILL.md": skill("titled").replace("name:", "title:"),
  });
  const descriptions = ["bare", "bom", "colon: and more", "crlf", "lower", "titled"].map((text) => `About ${text}`);
  expect((await skillsOf("f2")).map(({ description, error }) => error ?? description)).toEqual(descriptions);
  expect((await promptOf("f2")).match(/About .*/g)).toEqual(descriptions);
});

test("F3: an unreadable skill and a duplicate are listed with the cause, and the others load", async () => {
  await put("f3", {
    "skills/binary/SKILL.md": Buffer.from([0x89, 0x50, 0, 0, 0xff]),
    "skills/copy/SKILL.md": skill("good"),
    "skills/good/SKILL.md": skill("good"),
  });
  expect((await skillsOf("f3")).map(({ path, error }) => [path, error])).toEqual([
    ["skills/binary/SKILL.md", expect.stringContaining("skills/binary/SKILL.md")],
    ["skills/good/SKILL.md", undefined],
    ["skills/copy/SKILL.md", expect.stringContaining("Duplicate name")],
  ]);
  expect((await promptOf("f3")).match(/skills\/\w+/g)).toEqual(["skills/good"]);
});

test("an unmet requirement, under any of its names, has a reason and is not an error", async () => {
  const spaces = ["clawdbot", "clawdis", "moltbot", "openclaw"];
  for (const space of spaces) {
    const metadata = `metadata: {"${space}": {"requires": {"bins": ["sh", "absent-program"]}}}\n`;
    await put("needs", { [`skills/${space}/SKILL.md`]: skill(space, metadata) });
  }
  expect((await skillsOf("needs")).map(({ error, unmet }) => error ?? unmet)).toEqual(
    spaces.map(() => ["Needs the program absent-program on PATH"]),
  );
  expect(await promptOf("needs")).not.toContain("About");
});

test("a key learns nothing of another agent's skills or context", async () => {
  const { api } = (await issue(gateway, { agents: ["kept"] })).client;
  expect((await refusalOf(api.skills.list.query({ agentId: "main" }))).type).toBe("forbidden");
  expect((await refusalOf(api.sessions.context.query({ sessionKey: "agent:main:main" }))).type).toBe("not_found");
});
