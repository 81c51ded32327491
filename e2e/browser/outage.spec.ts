import { expect } from "@playwright/test";
import { openChat, replies, say, test } from "./fixtures.ts";

test("the chat and the overview say what a run waits for, and a continued reply is one text", async ({
  page,
  fleet,
}) => {
  fleet.script(() => ({ status: 529, text: "Overloaded" }));
  await openChat(page, fleet.gateway);
  await say(page, "Hello");
  await expect(page.getByRole("note").filter({ hasText: "Waiting for the model" })).toContainText("529: Overloaded");
  const chat = page.url();
  await page.goto(fleet.gateway.url);
  await expect(page.getByRole("note").filter({ hasText: "A task waits for local/small" })).toContainText("Overloaded");

  const parts = [
    { text: "Sorry for the de", finishReason: "length" },
    { text: "lay.", usage: null },
  ];
  fleet.script(() => parts.shift() ?? "too many");
  await page.goto(chat);
  await expect(replies(page).last()).toHaveText("Sorry for the delay.");
  await expect(page.getByText("local/small failed, and was asked again")).toBeVisible();
  await expect(page.getByText("Waiting for the model")).toBeHidden();
  await expect(page.getByText(/~\$0\.\d+/)).toBeVisible();
});
