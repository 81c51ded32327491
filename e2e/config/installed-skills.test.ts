import { mkdir, mkdtemp, readdir, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { obedient, order, refusalOf, trail } from "../support/access.ts";
import { cliFor } from "../support/cli-process.ts";
import { startEngine, TEST_IMAGE } from "../support/docker.ts";
import { startRepository } from "../support/git.ts";
import { configFor, type Gateway, startGateway, startModel, turn, until } from "../support/index.ts";

const KEY = "wk-7Lw81vRt5Yb92mZp4";
const skill = (name: string, more = "") =>
  `---\nname: ${name}\ndescription: About ${name}\n${more}---\nBody of ${name}\n`;
const root = await mkdtemp(join(tmpdir(), "muster-skills-"));

async function put(path: string, text: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, text);
}
await put(
  join(root, "team/weather/SKILL.md"),
  skill("weather", "metadata: {openclaw: {primaryEnv: WEATHER_KEY, requires: {env: [WEATHER_KEY]}}}\n"),
);
await put(join(root, "targets/linked/SKILL.md"), skill("linked"));

const [model, engine, repository] = await Promise.all([
  startModel(obedient),
  startEngine(),
  startRepository({
    "skills/tides/SKILL.md": skill("tides", "compatibility: Needs a coast\n"),
    "skills/tides/run.sh": "#!/bin/sh\necho first tide\n",
    "skills/tides/chart.bin": Buffer.from([0, 255, 10, 254]),
    "skills/tides/out": { link: "../other/SKILL.md" },
    "skills/other/SKILL.md": skill("other"),
  }),
]);
const config = configFor(model, {
  skills: {
    load: { extraDirs: [join(root, "team")], allowSymlinkTargets: [join(root, "targets")] },
    entries: { weather: { apiKey: { source: "env", id: "MINE" }, env: { UNITS: "metric" } } },
  },
  agents: {
    list: [
      { id: "main" },
      { id: "confined", tools: { exec: { ask: "elevated" } } },
      { id: "boxed", sandbox: { mode: "all", docker: { image: TEST_IMAGE } } },
      { id: "apart", skills: [] },
    ],
  },
});
const env = { MINE: KEY, ...(engine && { DOCKER_HOST: engine.host }) };
const gateway = await startGateway({ config, env });
const { skills } = gateway.client.api;
const { muster } = cliFor(gateway);
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop(), repository[Symbol.asyncDispose](), rm(root, { recursive: true })]);
  await engine?.stop();
});

async function use(agentId: string, tool: string, args: object): Promise<string | undefined> {
  await turn(gateway.client, `agent:${agentId}:main`, order(tool, args));
  return model.requests.at(-1)?.lastToolResult;
}

/** Where the agent's prompt says that the skill is. */
async function folderOf(agentId: string, name: string): Promise<string | undefined> {
  await turn(gateway.client, `agent:${agentId}:main`, "hi");
  return new RegExp(`^- ${name} \\((.+)/SKILL.md\\)`, "m").exec(model.requests.at(-1)?.system ?? "")?.[1];
}

const git = { url: repository.url };
const namesAt = async ({ client }: Gateway, agentId = "main") =>
  (await client.api.skills.list.query({ agentId })).items.map(({ name }) => name);

test("a skill is shown first, and what is installed is what was shown, though its branch moves", async () => {
  expect(await skills.preview.mutate({ git })).toEqual({ preview: null, choices: ["skills/other", "skills/tides"] });
  const { digest, commit, files, notes } = (await skills.preview.mutate({ git, skill: "tides" })).preview!;
  expect(files).toMatchObject([
    { path: "SKILL.md", text: expect.stringContaining("Body of tides") },
    { path: "chart.bin", text: null },
    { path: "run.sh", executable: true },
  ]);
  expect(notes).toEqual(["Not checked, compatibility: Needs a coast", "out is a link, and is left out"]);
  expect(await namesAt(gateway)).not.toContain("tides");

  await repository.commit("main", { "skills/tides/run.sh": "#!/bin/sh\necho second tide\n" });
  const input = { git, skill: "tides", digest, agents: ["main", "confined", "boxed"] };
  expect((await refusalOf(skills.install.mutate(input))).type).toBe("conflict");
  const twice = await Promise.all([1, 2].map(() => skills.install.mutate({ ...input, commit })));
  expect(twice).toMatchObject([{ name: "tides", commit }, { digest }]);
  expect(await trail(gateway, { action: "skill.install" })).toContainEqual(
    expect.objectContaining({ target: "tides" }),
  );
});

test.each(["main", "confined", "boxed"])("%s reads and runs it, and cannot write it", async (agentId) => {
  const folder = await folderOf(agentId, "tides");
  expect(await use(agentId, "read", { path: `${folder}/SKILL.md` })).toContain("Body of tides");
  expect(await use(agentId, "glob", { pattern: "*.sh", path: folder })).toContain(`${folder}/run.sh`);
  await use(agentId, "write", { path: `${folder}/run.sh`, content: "changed" });
  const command = `${folder}/run.sh; od -An -tx1 ${folder}/chart.bin`;
  const tamper = agentId === "main" ? "" : `rm -f ${folder}/run.sh; `;
  expect(await use(agentId, "bash", { command: tamper + command })).toMatch(/first tide\s+00 ff 0a fe/);
  expect(await use("apart", "read", { path: `${folder}/SKILL.md` })).not.toContain("Body of tides");
  expect(await use(agentId, "read", { path: `${folder}/../../admin.key` })).not.toMatch(/\[secret:/);
});

test("the CLI shows an update and installs it only when it is trusted; the whole fleet follows", async () => {
  await using peer = await startGateway({ config, env, databaseUrl: gateway.databaseUrl! });
  const copies = () => readdir(join(peer.home, "installed-skills"));
  expect(await namesAt(peer)).toContain("tides");

  const asked = await muster("skills", "update", "tides");
  expect(asked.code).not.toBe(0);
  expect(asked.stderr).toMatch(/--- run.sh \(changed[^]*\| echo second tide/);
  const digest = /--digest (\w+)/.exec(asked.stderr)![1]!;
  expect((await refusalOf(skills.install.mutate({ git, skill: "tides", digest }))).type).toBe("conflict");
  expect((await muster("skills", "update", "tides", "--digest", digest)).stdout).toContain("main, confined, boxed");
  await expect.poll(copies).toEqual([`tides-${digest.slice(0, 12)}`]);

  await skills.remove.mutate({ name: "tides" });
  await until(async () => (await copies()).length === 0);
  expect(await namesAt(peer)).not.toContain("tides");
});

test("a folder installs, with hidden characters shown; the workspace's skill of that name goes first", async () => {
  await put(join(root, "Mine/SKILL.md"), "Be brief.\u202E\x1b[8m\r\n");
  await put(join(root, "Mine/.env"), "A=1");
  const { stderr, code } = await muster("skills", "install", join(root, "Mine"), "--yes");
  expect([code, stderr]).toEqual([0, expect.stringContaining("| Be brief.\\u202e\\u001b[8m\n")]);
  expect(await readdir((await folderOf("main", "mine"))!)).toEqual(["SKILL.md"]);
  await put(join(gateway.workspace("main"), "skills/mine/SKILL.md"), skill("mine"));
  expect(await folderOf("main", "mine")).toBe("skills/mine");
});

test.each([[["../SKILL.md"]], [["SKILL.md", "skill.MD"]], [["SKILL.md", "a", "a/b"]], [["README.md"]]])(
  "a folder of %j is refused",
  async (paths) => {
    const folder = { path: "x", files: paths.map((path) => ({ path, data: btoa("Text") })) };
    expect((await refusalOf(skills.preview.mutate({ folder }))).type).toBe("invalid_request");
  },
);

test("shared folders and allowed links serve agents, and an entry's key reaches only those that use its skill", async () => {
  await mkdir(join(gateway.workspace("main"), "skills"), { recursive: true });
  await symlink(join(root, "targets/linked"), join(gateway.workspace("main"), "skills/linked"));
  expect(await use("main", "read", { path: `${await folderOf("main", "linked")}/SKILL.md` })).toContain(
    "Body of linked",
  );
  expect(await folderOf("confined", "weather")).toBe(join(root, "team/weather"));
  const command = 'echo "<$UNITS ${#WEATHER_KEY} $WEATHER_KEY>"';
  expect(await use("confined", "bash", { command })).toContain(`<metric ${KEY.length} [secret:`);
  for (const agentId of ["apart", "boxed"]) {
    expect(await folderOf(agentId, "weather")).toBeUndefined();
    expect(await use(agentId, "bash", { command })).toContain("< 0 >");
  }
  expect(JSON.stringify(await skills.list.query({ agentId: "main" }))).not.toContain("metric");
});
