import { expect } from "@playwright/test";
import { has, READS } from "../row-helpers.ts";
import type { Rows, World } from "../world.ts";

/** A setting that no other row reads, for the rows that replace the whole config. */
function dailyUsd({ api }: World) {
  const read = async () => ((await api.config.get.query()).document.budget as any)?.dailyUsd;
  const set = (dollars: number) => api.config.patch.mutate({ patch: { budget: { dailyUsd: dollars } } });
  const dollars = 1000 + (Date.now() % 1e6);
  return { read, set, dollars, theirs: { save: () => set(777), shows: "777", kept: has(read, 777) } };
}

export const rows: Rows = {
  async "config.edit"(given) {
    const { read, dollars, theirs } = dailyUsd(given);
    const document = { ...(await given.api.config.get.query()).document, budget: { dailyUsd: dollars } };
    const type = { document: JSON.stringify(document, null, 2) };
    return {
      at: "/config",
      unstored: true,
      type,
      bad: { document: '{budget: {dailyUsd: "a lot"}}' },
      theirs,
      done: has(read, dollars),
    };
  },
  "config.preview": async ({ page }) => ({
    at: "/config?view=import",
    unstored: true,
    type: { text: '{agents: {list: [{id: "ops", workspace: "work"}]}}', directory: "/srv/moved" },
    bad: { directory: "relative" },
    preview: true,
    theirs: READS,
    done: () => expect(page.getByRole("region", { name: "Taken" })).toContainText("ops"),
  }),
  async "config.import"(given) {
    const { read, dollars, theirs } = dailyUsd(given);
    const text = JSON.stringify({ ...given.config, budget: { dailyUsd: dollars } });
    return {
      at: "/config?view=import",
      via: [() => given.page.getByLabel("OpenClaw config").fill(text), "Preview"],
      theirs,
      done: has(read, dollars),
    };
  },
  async "config.rollback"(given) {
    const { read, set, dollars, theirs } = dailyUsd(given);
    const { revision } = await set(dollars);
    const latest = (await set(dollars + 1)).revision;
    const { page } = given;
    const via = [
      () => page.getByText(`revision ${latest}`, { exact: true }).waitFor(),
      () => page.locator(`a[href$="revision=${revision}"]`).click(),
    ];
    return { at: "/config?view=revisions", via, theirs, done: has(read, dollars) };
  },
};
