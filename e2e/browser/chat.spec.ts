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
  await expect(replies(page).first()).toContainText(/Halfway\s*Stopped before the end\s*Cancelled by/);
  await expect(replies(page).last()).toHaveText("Second answer");
  await expect(page.getByRole("article", { name: "Queued message" })).toHaveCount(0);
  await expect(page.getByRole("article", { name: "User" })).toHaveText(["First", "Second"]);
});

test("two clicks on Stop end the run that was shown, whose output stays", async ({ page, fleet }) => {
  const { client } = fleet.gateway;
  const calls = [{ name: "bash", args: { command: "echo $((6 * 7)) so far; sleep 600" } }];
  fleet.script(({ lastUser }) => (lastUser === "First" ? { calls } : { text: "Going on", hang: true }));
  const sessionKey = await openChat(page, fleet.gateway);
  await say(page, "First");
  await expect(page.getByRole("log")).toHaveText("42 so far");
  const { taskId } = await client.api.sessions.send.mutate({ sessionKey, message: "Second" });
  await page.getByRole("button", { name: "Stop" }).click();
  await page.waitForTimeout(300);
  await page.mouse.down();
  await page.mouse.up();
  await page.reload();
  await expect(page.getByRole("log")).toContainText("42 so far");
  await expect(replies(page)).toHaveText([/^Stopped\s*Cancelled by/, "Going on"]);
  expect((await client.api.tasks.get.query({ id: taskId })).status).toBe("running");
  await client.api.tasks.cancel.mutate({ id: taskId });
});

test("a model or a reset that must wait for the run says so", async ({ page, fleet }) => {
  const end = gate();
  fleet.script(() => ({ text: "One\ntwo three", pause: { afterWords: 2, until: end.wait() } }));
  const sessionKey = await openChat(page, fleet.gateway);
  await say(page, "Go");
  await expect.poll(() => replies(page).innerText()).toBe("One\ntwo");
  await fleet.gateway.client.api.sessions.patch.mutate({ sessionKey, model: "local/large" });
  await expect(page.getByText("local/small now, local/large next")).toBeVisible();
  await expect(page.getByText("This run keeps local/small.")).toBeVisible();
  await fleet.gateway.client.api.sessions.reset.mutate({ sessionKey });
  await expect(page.getByText("This session is reset when its run ends")).toBeVisible();
  end.open();
  await expect(page.getByText("No messages yet")).toBeVisible();
  await expect(page.getByText(/is reset when|local\/small now|This run keeps/)).toHaveCount(0);
});

test("a draft with files outlives a link and a reload, and is in sight once sent", async ({ page, fleet }) => {
  fleet.script(({ lastUser }) => (lastUser === "Long" ? "Line\n\n".repeat(100) : "Read."));
  const sessionKey = await openChat(page, fleet.gateway);
  await turn(fleet.gateway.client, sessionKey, "Long");
  const box = page.getByRole("textbox", { name: "Message" });
  const files = page.getByRole("list", { name: "Attachments" });
  await box.fill("Half a thought");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("port 443") });
  await expect(files).toHaveText("a.txt");
  await page
    .getByRole("navigation", { name: "Sessions" })
    .getByRole("link", { name: /^guarded/ })
    .click();
  await expect(box).toHaveValue("");
  await page.goBack();
  await page.getByRole("link", { name: "Tasks", exact: true }).click();
  await expect(box).toBeHidden();
  await page.goBack();
  await page.reload();
  await expect(box).toHaveValue("Half a thought");
  await expect(files).toHaveText("a.txt");

  const sent = page.getByRole("article", { name: "User" });
  await sent.scrollIntoViewIfNeeded();
  await expect(page.getByRole("button", { name: "Newest" })).toBeVisible();
  await box.press("Enter");
  await expect(sent.filter({ hasText: /Half a thought[^]*port 443/ })).toBeInViewport();
  await page.reload();
  await expect(box).toHaveValue("");
  await expect(files).toBeHidden();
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
