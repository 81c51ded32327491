import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { signIn, test } from "./fixtures.ts";

test("the console checks a call, then runs it and streams its output", async ({ page, fleet: { gateway } }) => {
  const file = (name: string) => join(gateway.workspace("main"), name);
  await signIn(page, `${gateway.url}/tools?tool=bash`, gateway.adminKey);
  await page
    .getByRole("textbox", { name: "command" })
    .fill(String.raw`touch ran; printf '\033[32m%s\033[0m\n' $WORD; until [ -e go ]; do sleep 0.05; done; exit 3`);
  await page.getByRole("textbox", { name: "env" }).fill("{WORD");
  await expect(page.getByRole("button", { name: "Run", exact: true })).toBeDisabled();
  await page.getByRole("textbox", { name: "env" }).fill('{"WORD": "green"}');
  await expect(page.getByRole("group", { name: "curl command" })).toContainText('"env":{"WORD":"green"}');

  await page.getByRole("button", { name: "Dry run" }).click();
  await expect(page.getByText("Dry run: nothing was executed")).toBeVisible();
  expect(existsSync(file("ran"))).toBe(false);

  await page.getByRole("button", { name: "Run", exact: true }).click();
  const result = page.getByRole("region", { name: "Result" });
  await expect(result.getByRole("log")).toHaveText("green");
  await expect(result.getByText("green")).toHaveAttribute("style", /color/);
  await writeFile(file("go"), "");
  await expect(result).toContainText("exit 3");
  expect(existsSync(file("ran"))).toBe(true);
});

test("an invoker for one agent gets its tools, and the page closes when the key is revoked", async ({
  page,
  fleet,
}) => {
  const { keys } = fleet.gateway.client.api;
  const { id, key } = await keys.create.mutate({
    name: "one agent",
    role: "invoker",
    agents: ["guarded"],
    tools: ["read"],
  });
  await signIn(page, `${fleet.gateway.url}/tools`, key);
  await expect(page.getByRole("navigation", { name: "Tools" })).toContainText("read");
  await keys.revoke.mutate({ id });
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("the policy table names the rule that denies a tool", async ({ page, fleet: { gateway } }) => {
  await signIn(page, `${gateway.url}/tools?view=explain`, gateway.adminKey);
  const row = page.getByRole("row", { name: /^write/ });
  await expect(row).toContainText("allowed");
  await page.getByLabel("Agent").selectOption("guarded");
  await expect(row).toContainText(/denied.*guarded\.tools\.deny/);
});
