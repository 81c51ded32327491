import { mkdir, readdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import * as protocol from "@muster/protocol";
import { expect, test } from "vitest";
import * as core from "../../src/index.ts";
import { startCore } from "./harness.ts";

const { app, admin, newKey } = await startCore();
const agentId = "main";
const automation = { name: "n", agentId, message: "m", schedule: { kind: "interval", everySeconds: 3600 } };
const configRevision = () => core.getConfig(admin).revision;

/** Each makes a record, and gives its revision and a write that differs for each `n`. */
const RECORDS = {
  async agent() {
    await core.createAgent(admin, { id: "edited", settings: {} });
    return {
      read: configRevision,
      write: (n, baseRevision) => core.updateAgent(admin, { id: "edited", settings: { name: `${n}` }, baseRevision }),
    };
  },
  provider: async () => ({
    read: () => core.listProviders(admin).revision,
    write: (n, baseRevision) =>
      core.saveProvider(admin, { id: "lab", settings: { baseUrl: `http://127.0.0.1:9/${n}` }, baseRevision }),
  }),
  import: async () => ({
    read: async () => (await core.importConfig(admin, { text: "{}", dryRun: true })).baseRevision,
    write: (n, baseRevision) =>
      core.importConfig(admin, { text: `{agents: {list: [{id: "main", name: "${n}"}]}}`, dryRun: false, baseRevision }),
  }),
  rollback: async () => ({
    read: configRevision,
    write: (n, baseRevision) => core.rollBackConfig(admin, { revision: `${n}`, baseRevision }),
  }),
  async automation() {
    const { id } = await core.createAutomation(admin, protocol.createAutomationInput.parse(automation));
    return {
      read: async () => (await core.getAutomation(admin, { id })).revision,
      write: (n, baseRevision) =>
        core.updateAutomation(
          admin,
          protocol.updateAutomationInput.parse({ ...automation, id, message: `${n}`, baseRevision }),
        ),
    };
  },
  async device() {
    const { code } = await core.inviteDevice(admin, {});
    const commands = protocol.DEVICE_COMMANDS.slice(0, 4);
    const { id } = await core.pairDevice(app, "127.0.0.1", { code, name: "tablet", commands });
    return {
      read: async () => (await core.listDevices(admin)).items[0]!.revision,
      write: (n, baseRevision) => core.approveDevice(admin, { id, commands: commands.slice(0, n), baseRevision }),
    };
  },
  async key() {
    const { id } = await core.createKey(admin, { name: "rotated", role: "viewer" });
    return {
      read: async () => (await core.listKeys(admin)).items.find((key) => key.id === id)!.revision,
      write: (_n, baseRevision) => core.rotateKey(admin, { id, graceSeconds: 0, baseRevision }),
    };
  },
  "prompt file": async () => ({
    read: async () => (await core.listWorkspaceFiles(admin, { agentId })).items[0]!.revision,
    write: (n, baseRevision) =>
      core.saveWorkspaceFile(admin, { agentId, name: "AGENTS.md", text: `${n}`, baseRevision }),
  }),
  async "new skill"() {
    const path = "skills/raced/SKILL.md";
    return {
      read: async () => (await core.readSkillFile(admin, { agentId, path })).revision,
      write: (n, baseRevision) => core.saveSkill(admin, { agentId, path, text: `${n}`, baseRevision }),
    };
  },
} satisfies Record<string, () => Promise<{ read(): unknown; write(n: number, base: any): Promise<unknown> }>>;

test.for(Object.entries(RECORDS))("%s: of two saves from one revision, one is refused", async ([, make]) => {
  const { read, write } = await make();
  const base = await read();
  const results = await Promise.allSettled([write(1, base), write(2, base)]);
  expect(results.filter(({ status }) => status === "rejected")).toMatchObject([
    { reason: { type: "conflict", extras: { rule: "baseRevision" } } },
  ]);
  const after = await read();
  await expect(write(3, base)).rejects.toMatchObject({ type: "conflict" });
  expect(await read()).toBe(after);
  await write(3, after);
  expect(await read()).not.toBe(after);
});

test("a repeated idempotency key makes one automation, for each key that uses it", async () => {
  const input = protocol.createAutomationInput.parse({ ...automation, idempotencyKey: "once" });
  const [first, second] = await Promise.all([core.createAutomation(admin, input), core.createAutomation(admin, input)]);
  expect(second.id).toBe(first.id);
  expect((await core.createAutomation(await newKey(), input)).id).not.toBe(first.id);
  await expect(core.createAutomation(admin, { ...input, message: "other" })).rejects.toThrow("has other settings");
});

test("saving a provider's model keeps its other models, and the rest of that model's entry", async () => {
  const settings = { baseUrl: "http://127.0.0.1:9", models: [{ id: "a" }, { id: "b", contextWindow: 9000 }] };
  await core.saveProvider(admin, { id: "many", settings });
  const model = { id: "b", images: true, thinking: false };
  const { document } = await core.saveProvider(admin, { id: "many", settings: {}, model });
  expect(document).toMatchObject({
    models: {
      providers: { many: { models: [{ id: "b", contextWindow: 9000, input: ["text", "image"] }, { id: "a" }] } },
    },
  });
  expect(core.listProviders(admin).items.find(({ id }) => id === "many")?.listed).toEqual([
    model,
    { id: "a", images: null, thinking: null },
  ]);
});

test("a skill is saved only inside the workspace's skills, and its saver learns whether the agent gets it", async () => {
  await core.createAgent(admin, { id: "picky", settings: { skills: ["wanted"] } });
  const save = (path: string) =>
    core.saveSkill(admin, { agentId: "picky", path, text: "Does a thing.", baseRevision: null });
  expect((await save("skills/wanted/SKILL.md")).skill).toMatchObject({ name: "wanted", description: "Does a thing." });
  expect((await save("skills/other/SKILL.md")).skill).toBeNull();

  for (const path of ["skills/../SKILL.md", "/skills/a/SKILL.md", "skills/a/run.sh", "skills/.git/SKILL.md"]) {
    await expect(save(path)).rejects.toMatchObject({ type: "invalid_request" });
  }
  const outside = join(app.homePath, "outside");
  await mkdir(outside);
  await symlink(outside, join(app.config.current.agents.get("picky")!.workspace, "skills/linked"));
  await expect(save("skills/linked/deep/SKILL.md")).rejects.toMatchObject({ type: "forbidden" });
  expect(await readdir(outside)).toEqual([]);
});
