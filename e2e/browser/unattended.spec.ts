import { expect } from "@playwright/test";
import { invoke } from "../support/access.ts";
import { startGuardedMcpServer } from "../support/guarded-mcp-server.ts";
import { callThen, openChat, replies, say, signIn, test } from "./fixtures.ts";

test("allowing similar commands covers the next one, and a denied task is not shown as a success", async ({
  page,
  fleet,
}) => {
  const run = async (command: string) => {
    fleet.script(callThen({ name: "bash", args: { command } }, (result) => `Result: ${result}`));
    await say(page, "Go");
  };
  const sessionKey = await openChat(page, fleet.gateway, "guarded");
  await run("echo alike one");
  await page.getByRole("button", { name: "Allow similar" }).click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByLabel("Prefix")).toHaveValue("echo alike *");
  await dialog.getByRole("button", { name: "Allow" }).click();
  await expect(replies(page)).toContainText("alike one");
  await run("echo alike two");
  await expect(replies(page).nth(1)).toContainText("alike two");
  await run("echo alike; echo three");
  await page.getByRole("button", { name: "Deny" }).click();
  await expect(replies(page).nth(2)).toContainText("Denied");

  await page.goto(`${fleet.gateway.url}/tasks?sessionKey=${sessionKey}`);
  await expect(page.getByText("approval denied")).toHaveCount(1);
  await page.goto(`${fleet.gateway.url}/approvals?view=standing`);
  const standing = page.getByRole("article").filter({ hasText: "echo alike *" });
  await expect(standing).toContainText("expires");
  await standing.getByRole("button", { name: "Forget" }).click();
  await expect(standing).toHaveCount(0);
});

test("an admin signs Muster in to an MCP server at its provider, and out again", async ({ page, managed }) => {
  const server = await startGuardedMcpServer();
  const { gateway } = managed;
  await managed.configure({ mcp: { servers: { tracker: { url: server.url } } } });
  await signIn(page, gateway.url, gateway.adminKey);
  await page.getByRole("link", { name: /tracker needs a sign-in/ }).click();
  const card = page.getByRole("article", { name: "tracker" });
  await card.getByRole("button", { name: "Sign in" }).click();
  await expect(page.getByText("Signed in to tracker.")).toBeVisible();
  await expect(card).toContainText(/connected.*tracker__echo/s);
  await expect(page).toHaveURL(`${gateway.url}/mcp-servers`);
  const echo = () => invoke(gateway, { tool: "tracker__echo", parameters: { text: "hi" } });
  expect((await echo()).status).toBe(200);

  await card.getByRole("button", { name: "Sign out" }).click();
  await expect(card).toContainText("needs a sign-in");
  expect((await echo()).status).toBe(503);
  server.stop();
});
