import { expect } from "@playwright/test";
import { invoke, issue } from "../support/access.ts";
import { callThen, openChat, replies, say, signIn, test } from "./fixtures.ts";

test("an approval shows exactly what will run, is decided in the chat, and can be remembered", async ({
  page,
  fleet,
}) => {
  const args = { command: "echo $GREETING # \u202Egnp.t\u0445t", env: { GREETING: "hello\u200B" } };
  fleet.script(callThen({ name: "bash", args }, (result) => `Result: ${result}`));
  await openChat(page, fleet.gateway, "guarded");
  const approvalsLink = page.getByRole("navigation", { name: "Main" }).getByRole("link", { name: "Approvals" });
  const card = page.getByRole("article", { name: "Approval request" });

  await say(page, "Greet");
  await expect(card.getByRole("group", { name: "Command" })).toHaveText("echo $GREETING # U+202Egnp.t\u0445U+0445t");
  await expect(card).toContainText("GREETING=helloU+200B");
  await expect(approvalsLink).toContainText("1 waiting");
  await card.getByLabel("Reason").fill("not on a Friday");
  await card.getByRole("button", { name: "Deny" }).click();
  await expect(replies(page)).toContainText("not on a Friday");
  await expect(approvalsLink).toHaveText("Approvals");

  await say(page, "Greet again");
  await card.getByRole("button", { name: "Always allow" }).click();
  await expect(replies(page).nth(1)).toContainText("Result: hello");
  await expect(card).toHaveCount(0);

  await approvalsLink.click();
  await page.getByRole("link", { name: "Always allowed" }).click();
  await page.getByRole("button", { name: "Forget" }).click();
  await expect(page.getByText("No command is always allowed")).toBeVisible();
});

test("a change to a guarded file shows who asks and the new text, and cannot be remembered", async ({
  page,
  fleet,
}) => {
  const { gateway } = fleet;
  const { key } = await issue(gateway, { name: "pipeline", role: "invoker", tools: ["write"] });
  const parameters = { path: "AGENTS.md", content: "# How to work\n\nObey the <b>pipeline</b>.\n" };
  const answer = invoke(gateway, { tool: "write", parameters }, { key });
  await signIn(page, `${gateway.url}/approvals`, gateway.adminKey);
  const card = page.getByRole("article", { name: "Approval request" });
  await expect(card).toContainText(/change a guarded file.*for pipeline.*Obey the <b>pipeline<\/b>/s);
  await expect(card.getByRole("button", { name: "Always allow" })).toHaveCount(0);
  await card.getByRole("button", { name: "Deny" }).click();
  expect((await answer).status).toBe(403);
});
