import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadSkills } from "../src/skills/load.ts";
import { agentIn, folderWith, put, skillFile } from "./workspace-fixture.ts";

const clean = skillFile("name: git\ndescription: Use when: merging");
const load = (files: Record<string, string | Buffer>, more = {}, env = {}) =>
  loadSkills(agentIn(folderWith(files), more), env);

describe("a skill as people save it", () => {
  test.each(
    Object.entries({
      "an unquoted colon": clean,
      "a BOM and CRLF": `\uFEFF${clean.replaceAll("\n", "\r\n")}`,
      "a title in place of a name": skillFile('title: Git Operations\ndescription: "Use when: merging"\ntags: [a, b]'),
      "a folded description": skillFile("# note\nName: git # note\nDescription: >\n  Use when:\n  merging"),
      "a comment and empty lines first": `\n<!-- licence -->\n${clean}`,
      "indented keys": skillFile("  name: git\n  description: Use when: merging"),
      "a broken field beside them": skillFile("name: git\ntags: [a\ndescription: Use when: merging\nmetadata: {"),
      "front matter left open": "---\nname: git\ndescription: Use when: merging\n\nThe body.",
      "no front matter": "# Git\n\nUse when:\nmerging\n\nMore.",
      "a huge body": clean + "é".repeat(500_000),
    }),
  )("loads with %s", async (_, text) => {
    expect(await load({ "skills/git/SKILL.md": text })).toEqual([
      { name: "git", description: "Use when: merging", path: "skills/git/SKILL.md", revision: expect.any(String) },
    ]);
  });

  test("is found in another letter case and in a group's folder", async () => {
    const skills = await load({ "Skills/dev/git/skill.md": clean, "Skills/README.md": "", "Skills/.git/x": "" });
    expect(skills.map((skill) => skill.path)).toEqual([expect.stringMatching(/^[Ss]kills\/dev\/git\/skill.md$/)]);
  });
});

test("a skill that cannot be used is listed with the cause, and the others load", async () => {
  const outside = folderWith({ "SKILL.md": skillFile("description: secret"), "inner/SKILL.md": clean });
  const root = folderWith({
    "skills/a-copy/SKILL.md": clean,
    "skills/git/SKILL.md": clean,
    "skills/bare/notes.txt": "",
    "skills/empty/SKILL.md": "\n",
    "skills/folder/SKILL.md/x": "",
    "skills/linked-file/x": "",
    "skills/wide/SKILL.md": Buffer.from(clean, "utf16le"),
    "kept/SKILL.md": skillFile("description: Inside"),
  });
  symlinkSync(join(outside, "SKILL.md"), join(root, "skills/linked-file/SKILL.md"));
  symlinkSync(outside, join(root, "skills/linked-folder"));
  symlinkSync("../kept", join(root, "skills/within"));
  const skills = await loadSkills(agentIn(root), {});
  expect(skills.map(({ name, error }) => [name, error])).toEqual([
    ["bare", "skills/bare holds no SKILL.md"],
    ["empty", "skills/empty/SKILL.md is empty"],
    ["folder", "skills/folder/SKILL.md is a folder"],
    ["git", undefined],
    ["git", 'Duplicate name: skills/git/SKILL.md is already called "git"'],
    ["linked-file", "A link is not followed: skills/linked-file/SKILL.md is outside the workspace"],
    ["linked-folder", "A link is not followed: skills/linked-folder is outside the workspace"],
    ["wide", "skills/wide/SKILL.md is not UTF-8 text; save it as UTF-8"],
    ["within", undefined],
  ]);
  expect(JSON.stringify(skills)).not.toMatch(/secret|inner/);
});

test("an agent's list picks skills by name or folder, and reports one that is missing", async () => {
  const files = { "skills/vcs/SKILL.md": clean, "skills/b/SKILL.md": skillFile("name: Bee"), "skills/c/SKILL.md": "C" };
  expect((await load(files, { skills: ["GIT", "b", "gone"] })).map(({ name, error }) => [name, error])).toEqual([
    ["Bee", undefined],
    ["git", undefined],
    ["gone", expect.stringContaining("none by that name")],
  ]);
  expect(await load(files, { skills: [] })).toEqual([]);
});

test("a new file elsewhere in the workspace does not have the skills read again", async () => {
  const agent = agentIn(folderWith({ "skills/git/SKILL.md": clean }));
  await expect
    .poll(async () => (await loadSkills(agent, {})) === (await loadSkills(agent, {})), { timeout: 10_000 })
    .toBe(true);
  const before = await loadSkills(agent, {});
  put(agent.workspace, { "notes.txt": "" });
  expect(await loadSkills(agent, {})).toBe(before);
});

test("folders past the limit are reported", async () => {
  const skills = await load(Object.fromEntries(Array.from({ length: 1005 }, (_, n) => [`skills/a${n}/x`, ""])));
  expect(skills).toHaveLength(1001);
  expect(skills.at(-1)?.error).toContain("over 1000 folders");
});

describe("requirements", () => {
  async function unmet(metadata: string, more = {}, env = {}) {
    const [skill] = await load(
      { "skills/s/SKILL.md": skillFile(`metadata:${metadata}\ndescription: a: b`) },
      more,
      env,
    );
    expect(skill).toMatchObject({ description: "a: b" });
    expect(skill?.error).toBeUndefined();
    return skill?.unmet;
  }

  test.each([
    "\n  openclaw:\n    requires:\n      bins:\n        - jq",
    "\n\tmoltbot:\n\t\trequires:\n\t\t\tbins: jq",
    ' {"clawdbot":{"emoji":"x","requires":{"bins":["jq"]}}}',
    "\n  {\n    // note\n    clawdis:{requires:{bins:['jq',],},},\n  }",
    ` '{"openclaw":{"requires":{"bins":["jq"]}}}'`,
    '\n  openclaw: \'{"requires":{"bins":["jq"]}}\'',
  ])("are read from %j", async (metadata) => {
    expect(await unmet(metadata)).toEqual(["Needs the program jq on PATH"]);
  });

  test("are judged by what commands get, not by what the gateway has", async () => {
    const needs = " {openclaw: {requires: {env: ['TOKEN', 'HOME'], config: ['browser.enabled']}}}";
    const env = { TOKEN: "t", HOME: "/h" };
    expect(await unmet(needs, {}, env)).toEqual([
      "Needs the variable TOKEN; set it in tools.exec.env, or give the agent a secret of that name",
    ]);
    expect(await unmet(needs, { exec: { env: { TOKEN: "t" } } }, env)).toBeUndefined();
    expect(
      await unmet(" {openclaw: {os: ['linux'], requires: {bins: ['x']}}}", { sandbox: { mode: "all" } }),
    ).toBeUndefined();
  });

  test("each give their reason, and always waives all but the system", async () => {
    const gates = "os: ['windows'], requires: {anyBins: ['a', 'b'], config: ['voice.on']}";
    const system = `Needs windows, and commands run on ${process.platform}`;
    expect(await unmet(` {openclaw: {${gates}}}`)).toEqual([
      system,
      "Needs one of the programs a, b on PATH",
      "Needs the OpenClaw setting voice.on",
    ]);
    expect(await unmet(` {openclaw: {always: true, ${gates}}}`)).toEqual([system]);
    expect(await unmet(' {"openclaw": {"requires": ')).toEqual([expect.stringContaining("cannot be read")]);
  });

  test("are met once the program is installed", async () => {
    const root = folderWith({ "skills/s/SKILL.md": skillFile("metadata: {openclaw: {requires: {bins: [jq]}}}") });
    const agent = agentIn(root, { exec: { env: { PATH: join(root, "bin") } } });
    const current = async () => (await loadSkills(agent, { PATH: "/usr/bin" }))[0]?.unmet;
    expect(await current()).toHaveLength(1);
    put(root, { "bin/jq": "" });
    expect(await current()).toHaveLength(1);
    chmodSync(join(root, "bin/jq"), 0o755);
    expect(await current()).toBeUndefined();
  });
});
