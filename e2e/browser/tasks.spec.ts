import { readFile } from "node:fs/promises";
import { expect } from "@playwright/test";
import { turn } from "../support/index.ts";
import { signIn, test } from "./fixtures.ts";

test("a failure reaches the open ledger, is explained, and can be retried and cancelled", async ({ page, fleet }) => {
  const { gateway } = fleet;
  fleet.script(() => ({ status: 400, text: "the prompt was refused" }));
  await signIn(page, `${gateway.url}/tasks`, gateway.adminKey);
  await page.getByLabel("Execution").selectOption("failed");
  await expect(page).toHaveURL(/status=failed/);

  const failed = await turn(gateway.client, "agent:main:ledger", "Summarise the incident");
  await page.getByRole("link", { name: "Summarise the incident" }).click();
  await expect(page).toHaveURL(new RegExp(failed.id));
  await page.reload();
  const panel = page.getByRole("dialog", { name: "Summarise the incident" });
  await expect(panel.getByRole("alert")).toContainText("the prompt was refused");
  await expect(panel.getByRole("table", { name: "Attempts" })).toContainText("failed");

  fleet.script(() => ({ text: "Working on it", hang: true }));
  await panel.getByRole("button", { name: "Retry" }).click();
  await expect(panel.getByText("running", { exact: true })).toBeVisible();
  await expect(panel).not.toContainText(failed.id);
  await panel.getByRole("button", { name: "Cancel task" }).click();
  await expect(panel.getByRole("table", { name: "Attempts" })).toContainText("cancelled");

  await page.keyboard.press("Escape");
  await expect(page.getByLabel("Execution")).toHaveValue("failed");
  await expect(page.getByRole("row", { name: "Summarise the incident" })).toHaveCount(1);
});

test("a started task shows its output, and its metadata narrows the ledger and the export", async ({ page, fleet }) => {
  const { gateway } = fleet;
  fleet.script(() => '{"verdict": "<b>pass</b>"}');
  const review = (branch: string) =>
    gateway.client.run({ message: `Review ${branch}`, outputSchema: { type: "object" }, metadata: { branch, pr: 7 } });
  const [{ id }] = [await review("a=1"), await review("b")];
  await signIn(page, `${gateway.url}/tasks?id=${id}`, gateway.adminKey);
  const panel = page.getByRole("dialog", { name: "Review a=1" });
  await expect(panel).toContainText('"verdict": "<b>pass</b>"');
  await panel.getByRole("link", { name: "branch=a=1" }).click();
  await expect(page.getByRole("table", { name: "Tasks" }).getByRole("link")).toHaveText(["Review a=1"]);
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "JSON Lines" }).click();
  expect(JSON.parse(await readFile(await (await download).path(), "utf8"))).toMatchObject({ id });
});

test("a failure is dismissed from the overview, and brought back", async ({ page, fleet }) => {
  fleet.script(() => ({ status: 400, text: "down" }));
  await turn(fleet.gateway.client, "agent:main:dismissed", "A known failure");
  await signIn(page, fleet.gateway.url, fleet.gateway.adminKey);
  const listed = page.locator('[aria-label="Failed or undelivered"] a', { hasText: "A known failure" });
  await listed.click();
  await page.getByRole("button", { name: "Dismiss failure" }).click();
  await expect(page.getByRole("dialog")).toContainText("admin dismissed this failure.");
  await expect(listed).toHaveCount(0);
  await page.getByRole("button", { name: "Undo dismissal" }).click();
  await expect(listed).toHaveCount(1);
});

test("a search narrows a bulk retry and the export, and a viewer gets neither retry nor cancel", async ({
  page,
  fleet,
}) => {
  const { gateway } = fleet;
  fleet.script(() => ({ status: 400, text: "down" }));
  for (const message of ["Invoice one", "Invoices two", "Receipt"])
    await turn(gateway.client, "agent:main:bulk", message);
  await signIn(page, `${gateway.url}/tasks`, gateway.adminKey);
  await page.getByLabel("Search tasks").fill("invoice");
  // Clicked with the search still being typed.
  const typed = page.waitForEvent("download");
  await page.getByRole("link", { name: "CSV" }).click();
  expect((await readFile(await (await typed).path(), "utf8")).trim().split("\n")).toHaveLength(3);
  const rows = page.getByRole("table", { name: "Tasks" }).getByRole("link");
  await expect(rows).toHaveText(["Invoices two", "Invoice one"]);

  await page.getByRole("button", { name: "Retry matching" }).click();
  await expect(page.getByRole("button", { name: "Retry 2 tasks" })).toBeVisible();
  const late = await turn(gateway.client, "agent:main:bulk", "Invoice three");
  fleet.script(() => "Sent");
  await page.getByRole("button", { name: "Retry 2 tasks" }).click();
  await page.getByRole("button", { name: "Done" }).click();
  await expect(page.getByRole("row", { name: "succeeded" })).toHaveCount(2);
  await gateway.client.api.tasks.retry.mutate({ id: late.id });
  await page.getByRole("button", { name: "Retry matching" }).click();
  await expect(page.getByRole("dialog")).toContainText("No task that matches is left to retry.");
  await page.keyboard.press("Escape");

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "JSON Lines" }).click();
  expect((await readFile(await (await download).path(), "utf8")).trim().split("\n")).toHaveLength(6);

  const { key } = await gateway.client.api.keys.create.mutate({ name: "onlooker", role: "viewer" });
  await page.context().clearCookies();
  await signIn(page, page.url(), key);
  await expect(rows).toHaveCount(6);
  await expect(page.getByRole("button", { name: "matching" })).toHaveCount(0);

  await page.keyboard.press("Control+k");
  await expect(page.getByRole("option", { name: "Usage" })).toBeVisible();
  await expect(page.getByRole("option", { name: "Keys" })).toHaveCount(0);
  await page.keyboard.type("receipt");
  await page.getByRole("option", { name: /^Receipt/ }).click();
  await expect(page.getByRole("dialog", { name: "Receipt" }).getByRole("alert")).toContainText("refused the request");
});
