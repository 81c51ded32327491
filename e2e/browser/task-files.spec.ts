import { readFile } from "node:fs/promises";
import { expect } from "@playwright/test";
import { issue, obedient, order } from "../support/access.ts";
import { startRepository } from "../support/git.ts";
import { signIn, test } from "./fixtures.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

test("a task's page shows its diff, text and images, and a viewer only their names", async ({ page, fleet }) => {
  const { gateway } = fleet;
  await using repository = await startRepository({ "a.txt": "one\n" });
  fleet.script(obedient);
  const command =
    "echo two >>a.txt; echo new >b.txt; mv dot.png page.html outputs; yes | head -c 300000 >outputs/long.txt";
  const files = [
    { path: "dot.png", data: Buffer.from(PIXEL, "base64") },
    { path: "page.html", text: "<h1>Not a heading</h1>" },
  ];
  const message = `Make the files${order("bash", { command })}`;
  const task = await gateway.client.run({ message, files, git: { url: repository.url, ref: "main" } });
  await signIn(page, `${gateway.url}/tasks?id=${task.id}`, gateway.adminKey);
  const panel = page.getByRole("dialog");
  await expect(panel).toContainText(`main at ${task.git?.commit?.slice(0, 12)}`);
  for (const { path } of task.files) await panel.getByText(path, { exact: true }).click();
  await expect(panel.locator("ins")).toHaveText(["+two", "+new"]);
  await expect(panel.locator("del")).toHaveCount(0);
  await expect(panel.getByRole("img", { name: "outputs/dot.png" })).toHaveJSProperty("naturalWidth", 1);
  await expect(panel.getByRole("group", { name: "outputs/page.html" })).toHaveText("<h1>Not a heading</h1>");
  await expect(panel.getByText("This is its first 200 KB.")).toBeVisible();
  const downloading = page.waitForEvent("download");
  await panel.getByRole("link", { name: "Download outputs/page.html" }).click();
  const download = await downloading;
  expect(download.suggestedFilename()).toBe("page.html");
  expect(await readFile(await download.path(), "utf8")).toBe("<h1>Not a heading</h1>");

  await page.context().clearCookies();
  await signIn(page, `${gateway.url}/tasks?id=${task.id}`, (await issue(gateway, { role: "viewer" })).key);
  await expect(panel.getByText("outputs/page.html", { exact: true })).toBeVisible();
  await expect(panel.getByRole("link", { name: /^Download/ })).toHaveCount(0);
});
