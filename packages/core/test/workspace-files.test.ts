import { readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  ensureStarters,
  readWorkspaceFiles,
  WORKSPACE_FILES,
  writeWorkspaceFile,
} from "../src/agents/workspace-files.ts";
import { loadSkills } from "../src/skills/load.ts";
import { agentIn, folderWith, put, skillFile, workspaceText } from "./workspace-fixture.ts";

test("only a new or empty workspace gets starters", async () => {
  const fresh = join(folderWith(), "a/b");
  await Promise.all([ensureStarters(fresh), ensureStarters(fresh)]);
  expect(readdirSync(fresh)).toEqual(WORKSPACE_FILES);
  const used = folderWith({ "SOUL.md": "mine" });
  await ensureStarters(used);
  expect((await readWorkspaceFiles(used)).map((file) => file.text)).toEqual([null, "mine", null]);
});

test("a file is read and saved under the name it has, and a stale edit is refused", async () => {
  const root = folderWith({ "agents.md": "\uFEFFone\r\ntwo\r\n" });
  const [file] = await readWorkspaceFiles(root);
  expect(file).toMatchObject({ name: "AGENTS.md", text: "one\ntwo\n" });
  const edit = { name: "AGENTS.md", text: "three", baseRevision: file!.revision };
  const revision = await writeWorkspaceFile(root, edit);
  expect((await readWorkspaceFiles(root))[0]).toEqual({ name: "AGENTS.md", text: "three", revision });
  expect(readdirSync(root)).toEqual(["agents.md"]);
  for (const stale of [edit, { ...edit, baseRevision: null }, { ...edit, name: "SOUL.md" }]) {
    await expect(writeWorkspaceFile(root, stale)).rejects.toMatchObject({ type: "conflict" });
  }
  await expect(writeWorkspaceFile(root, { ...edit, name: "../x" })).rejects.toMatchObject({ type: "invalid_request" });
});

test("of edits made at once from one revision, one wins", async () => {
  const root = folderWith();
  for (const round of ["create", "replace"]) {
    const baseRevision = (await readWorkspaceFiles(root))[1]!.revision;
    const edits = [1, 2, 3].map((n) => writeWorkspaceFile(root, { name: "SOUL.md", text: round + n, baseRevision }));
    expect((await Promise.allSettled(edits)).filter(({ status }) => status === "fulfilled")).toHaveLength(1);
  }
});

test("links to outside or protected files are not followed, and a long file is cut and cannot be saved over", async () => {
  const outside = join(folderWith({ key: "secret" }), "key");
  const root = folderWith({ "home/key": "secret", "TOOLS.md": `a${"é".repeat(50_000)}` });
  symlinkSync(outside, join(root, "AGENTS.md"));
  symlinkSync("home/key", join(root, "SOUL.md"));
  const prompt = await workspaceText(agentIn(root), {}, { canRead: true, protectedPaths: [join(root, "home")] });
  expect(prompt).not.toMatch(/secret|\uFFFD/);
  expect(prompt).toMatch(/outside the workspace.*is protected.*é\n\[TOOLS.md is over the limit of 65536 bytes/s);
  const save = (name: string) => writeWorkspaceFile(root, { name, text: "x", baseRevision: null });
  await expect(save("AGENTS.md")).rejects.toMatchObject({ type: "forbidden" });
  await expect(save("TOOLS.md")).rejects.toThrow("over the limit");
  expect(readFileSync(outside, "utf8")).toBe("secret");
});

test("the prompt has the files, then the usable skills without their bodies", async () => {
  const agent = agentIn(
    folderWith({
      "TOOLS.md": "Third",
      "AGENTS.md": "First",
      "skills/git/SKILL.md": skillFile("description: Merges"),
      "skills/manual/SKILL.md": skillFile("disable-model-invocation: true"),
      "skills/unmet/SKILL.md": skillFile("metadata: {openclaw: {os: [win32]}}"),
    }),
  );
  const prompt = await workspaceText(agent, {}, { canRead: true });
  expect(prompt).toMatch(/First.*Third.*`read`.*- git \(skills\/git\/SKILL.md\): Merges\n<\/skills>$/s);
  expect(prompt).not.toMatch(/body|manual|unmet/);
  expect(await workspaceText(agent, {}, { canRead: false })).not.toContain("git");
});

test.each([2, 30])("with %i skills nothing is read twice, and each edit shows at once", async (count) => {
  const root = folderWith({ "AGENTS.md": "rule 0" });
  for (let n = 0; n < count; n++) put(root, { [`skills/s${n}/SKILL.md`]: "about 0" });
  const agent = agentIn(root);
  const prompt = () => workspaceText(agent, {}, { canRead: true });
  const edits: [() => void, RegExp][] = [
    [() => put(root, { "skills/s1/SKILL.md": "about 1" }), /about 1/],
    [() => put(root, { "AGENTS.md": "rule 1" }), /rule 1/],
    [() => put(root, { "skills/new/SKILL.md": "added" }), /added/],
    [() => renameSync(join(root, "skills/new"), join(root, "skills/moved")), /- moved/],
    [() => rmSync(join(root, "skills"), { recursive: true }), /<\/file>$/],
  ];
  for (const [edit, shown] of edits) {
    await expect
      .poll(async () => (await loadSkills(agent, {})) === (await loadSkills(agent, {})), { timeout: 10_000 })
      .toBe(true);
    expect(await prompt()).toBe(await prompt());
    edit();
    expect(await prompt()).toMatch(shown);
  }
});
