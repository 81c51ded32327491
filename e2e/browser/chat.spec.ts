import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { gate, turn } from "../support/index.ts";
import { startProxy } from "../support/proxy.ts";
import { callThen, openChat, replies, say, signIn, test } from "./fixtures.ts";

test("a command streams line by line, the task succeeds, and all of it survives kill -9", async ({ page, fleet }) => {
  const { gateway } = fleet;
  // Each line waits until the test has seen the one before, so a busy machine cannot merge two.
  const command = 'for n in 1 2 3; do echo "line $n"; sleep 1; until [ -e seen-$n ]; do sleep 0.05; done; done';
  fleet.script(callThen({ name: "bash", args: { command } }, () => "I counted to **three**."));
  await signIn(page, `${gateway.url}/sessions`, gateway.adminKey);
  await say(page, "Count to three");

  const output = page.getByRole("log", { name: "Output" });
  for (const [index, lines] of ["line 1", "line 1 line 2", "line 1 line 2 line 3"].entries()) {
    await expect(output).toHaveText(lines);
    await expect(replies(page)).toHaveCount(0);
    await writeFile(join(gateway.workspace("main"), `seen-${index + 1}`), "");
  }

  async function expectChatAndLedger() {
    await expect(page.getByRole("article", { name: "User" })).toHaveText(["Count to three"]);
    await expect(replies(page)).toHaveText(["I counted to three."]);
    await expect(output).toHaveText("line 1 line 2 line 3");
    await page.getByRole("link", { name: "Tasks", exact: true }).click();
    await expect(page.getByRole("row", { name: "Count to three" })).toContainText("succeeded");
  }
  await expectChatAndLedger();

  await gateway.kill("SIGKILL");
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await gateway.restart();
  await expect(page.getByText("Reconnecting")).toBeHidden();
  await page.goto(`${gateway.url}/sessions`);
  await expectChatAndLedger();
});

test("two tabs each show the reply once after the socket drops in the middle of it", async ({
  page,
  context,
  fleet,
}) => {
  const { gateway } = fleet;
  const text = Array.from({ length: 120 }, (_, index) => `word${index}`).join(" ");
  const cut = gate();
  fleet.script(() => ({ text, chunkDelayMs: 40, pause: { afterWords: 30, until: cut.wait() } }));
  using proxy = await startProxy(gateway.url);
  const { sessionKey } = await gateway.client.api.sessions.create.mutate({ agentId: "main" });
  await signIn(page, `${proxy.url}/sessions?key=${sessionKey}`, gateway.adminKey);
  const tabs = [page, await context.newPage()] as const;
  await tabs[1].goto(page.url());
  let loads = 0;
  for (const tab of tabs) {
    await expect(tab.getByText("No messages yet")).toBeVisible();
    tab.on("load", () => loads++);
  }

  await say(page, "Recite");
  for (const tab of tabs) await expect(replies(tab)).toContainText("word0 word1");
  proxy.cut();
  cut.open();
  for (const tab of tabs) await expect(tab.getByText("Reconnecting")).toBeVisible();
  for (const tab of tabs) await expect(replies(tab)).not.toContainText("word119");
  await expect(page.getByRole("main").getByRole("alert")).toHaveCount(0);
  proxy.restore();

  for (const tab of tabs) {
    await expect(tab.getByRole("button", { name: "Stop" })).toBeHidden();
    await expect(replies(tab)).toHaveText([text]);
    await expect(tab.getByRole("article", { name: "User" })).toHaveText(["Recite"]);
  }
  expect(loads).toBe(0);
});

test("a message queues behind a run, also after a reload, and runs once that is stopped", async ({ page, fleet }) => {
  fleet.script(({ lastUser }) =>
    lastUser === "First" ? { thinking: "Let me see", text: "Halfway", hang: true } : "Second answer",
  );
  await openChat(page, fleet.gateway);
  await say(page, "First");
  await expect(replies(page)).toContainText("Halfway");
  await say(page, "Second");
  await expect(page.getByRole("article", { name: "Queued message" })).toContainText("Second");

  await page.reload();
  await expect(page.getByRole("article", { name: "Queued message" })).toContainText("Second");
  await expect(replies(page)).toContainText("Halfway");
  await expect(page.getByText("Let me see")).toBeHidden();
  await replies(page).getByText("Thinking").click();
  await expect(page.getByText("Let me see")).toBeVisible();

  await page.getByRole("button", { name: "Stop" }).click();
  await expect(replies(page).last()).toHaveText("Second answer");
  await expect(page.getByRole("article", { name: "Queued message" })).toHaveCount(0);
  await expect(page.getByRole("article", { name: "User" })).toHaveText(["First", "Second"]);
});

test("an edit is shown as a diff", async ({ page, fleet }) => {
  const { gateway } = fleet;
  await gateway.client.api.tools.invoke.mutate({
    tool: "write",
    parameters: { path: "port.txt", content: "port 80\n" },
  });
  const edits = [{ oldText: "80", newText: "443" }];
  fleet.script(callThen({ name: "edit", args: { path: "port.txt", edits } }, () => "Changed."));
  await openChat(page, gateway);
  await say(page, "Change the port");
  await expect(page.getByRole("deletion")).toHaveText("-port 80");
  await expect(page.getByRole("insertion")).toHaveText("+port 443");
});

test("a model's Markdown runs no script, loads nothing, and links only outwards", async ({ page, fleet }) => {
  const { gateway, modelUrl } = fleet;
  const lines = [
    `<script>document.title = "changed"</script>`,
    `<img src="${modelUrl}/a.png" onerror="document.title = 'changed'">`,
    `![chart](${modelUrl}/b.png)`,
    `[script](javascript:document.title='changed') [relative](/v1/audit/export) [own](${gateway.url}/keys)`,
    `[outside](${modelUrl}/page)`,
  ];
  fleet.script(() => lines.join("\n\n"));
  const sessionKey = await openChat(page, gateway);
  await turn(gateway.client, sessionKey, "<b>Hello</b>");

  await expect(replies(page).getByRole("link")).toHaveText(["[image: chart]", "outside"]);
  await expect(replies(page).getByRole("link").last()).toHaveAttribute("rel", /noreferrer/);
  await expect(replies(page)).toContainText(lines[0]!);
  await expect(page.getByRole("article", { name: "User" })).toHaveText("<b>Hello</b>");
  await expect(page.getByRole("region", { name: "Transcript" }).locator("img, script, b")).toHaveCount(0);
  await expect(page).toHaveTitle("Sessions · Muster");
});

test("reasoning in a reply folds under Thinking, and silence is said in words", async ({ page, fleet }) => {
  const { gateway } = fleet;
  fleet.script(({ lastUser }) => (lastUser === "Hush" ? "NO_REPLY." : "<think>I ponder.</think>Use `<think>`."));
  await signIn(page, `${gateway.url}/sessions`, gateway.adminKey);
  await say(page, "Which tag?");
  await expect(replies(page).getByText("Use <think>.")).toBeVisible();
  await expect(page.getByText("I ponder.")).toBeHidden();
  await replies(page).getByText("Thinking").click();
  await expect(page.getByText("I ponder.")).toBeVisible();
  await say(page, "Hush");
  await expect(replies(page).last()).toHaveText("The agent chose not to reply.");
});
