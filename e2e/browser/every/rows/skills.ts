import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { has, ONE_WAY, READS } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

const installed =
  ({ api, id }: Given) =>
  async () =>
    (await api.skills.installed.query()).items.find(({ name }) => name === id);

export const rows: Rows = {
  async "skill.preview"({ api, id, page, repository }) {
    await repository.commit(id, { [`${id}/SKILL.md`]: "Draw the tides." });
    await api.secrets.set.mutate({ name: "SKILLS", value: "a-private-value", hosts: [repository.host], agents: ["*"] });
    return {
      at: "/skills",
      via: ["Install a skill"],
      type: { url: repository.url, ref: id, secret: "SKILLS", skill: id },
      bad: { url: "ftp://localhost/skills.git" },
      unstored: true,
      theirs: READS,
      done: () => expect(page.getByRole("list", { name: "Files" })).toContainText("Draw the tides."),
    };
  },
  async "skill.install"(given) {
    const { id, page, gateway } = given;
    const folder = join(gateway.home, "uploads", id);
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, "SKILL.md"), "Draw the tides.");
    return {
      at: "/skills",
      via: ["Install a skill", () => page.locator("input[type=file]").setInputFiles(folder), "Show it"],
      type: { agents: "main" },
      bad: { agents: "not/an/agent" },
      theirs: "It names the version that it replaces, and the gateway refuses it over any other.",
      done: has(installed(given), { agents: ["main"], description: "Draw the tides." }),
    };
  },
  async "skill.remove"(given) {
    const { api, id } = given;
    const folder = { path: id, files: [{ path: "SKILL.md", data: btoa("Draw the tides.") }] };
    const { preview } = await api.skills.preview.mutate({ folder });
    await api.skills.install.mutate({ folder, digest: preview!.digest });
    const via = [`Actions for ${id}`, "Remove…"];
    return { at: "/skills", via, theirs: ONE_WAY, done: has(installed(given), undefined) };
  },
};
