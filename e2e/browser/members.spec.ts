import { expect } from "@playwright/test";
import { addPerson } from "../support/people.ts";
import { replies, say, signIn, test } from "./fixtures.ts";

test("a member chats from a plain home and shares the chat, which the other can read and not write in", async ({
  page,
  fleet,
}) => {
  const { gateway } = fleet;
  fleet.script(() => "Noted.");
  const team = await gateway.client.api.teams.create.mutate({ name: "Front desk", agents: ["main"] });
  const ann = await addPerson(gateway, "Ann", [team, "member"]);
  const bo = await addPerson(gateway, "Bo", [team, "member"]);

  await signIn(page, gateway.url, ann.key);
  await expect(page.getByRole("navigation", { name: "Main" }).getByRole("link")).toHaveText([
    "Home",
    "Sessions",
    "Tasks",
    "Approvals",
    "Memory",
  ]);
  await page.getByRole("link", { name: "Talk to main" }).click();
  await say(page, "My review is on Friday");
  await expect(replies(page)).toHaveText("Noted.");
  await page.getByRole("button", { name: "Share" }).click();
  await page.getByLabel("With", { exact: true }).selectOption({ label: "Bo" });
  await page.getByRole("dialog").getByRole("button", { name: "Share" }).click();
  await expect(page.getByRole("button", { name: "Shared (1)" })).toBeVisible();

  await page.context().clearCookies();
  await signIn(page, gateway.url, bo.key);
  await expect(page.getByRole("region", { name: "Your chats" })).toContainText("Ann");
  await page.getByRole("link", { name: "My review is on Friday" }).click();
  await expect(page.getByRole("article", { name: "User" })).toHaveText("AnnMy review is on Friday");
  await expect(page.getByText("You can read this session, but not write in it.")).toBeVisible();
  await expect(page.getByRole("textbox", { name: "Message" })).toBeHidden();
});
