import { expect } from "@playwright/test";
import { turn, until } from "../support/index.ts";
import { callThen, choose, openChat, replies, say, signIn, test } from "./fixtures.ts";

test("a sub-agent appears in the tree, its result is delivered, and its visibility is explained", async ({
  page,
  fleet,
}) => {
  const { gateway } = fleet;
  fleet.script(({ lastUser }) => (lastUser.includes("Forty owls") ? "Noted." : "Forty owls"));
  await openChat(page, gateway);
  await choose(page, "Session actions", "Start a sub-agent");
  await page.getByRole("textbox", { name: "Task" }).fill("Count the owls");
  await page.getByLabel("Label").fill("Owl census");
  await page.getByRole("button", { name: "Start" }).click();
  await expect(page.getByRole("article", { name: "Another session" })).toContainText("Forty owls");

  await page
    .getByRole("navigation", { name: "Sessions" })
    .getByRole("link", { name: /^Owl census/ })
    .click();
  await expect(replies(page)).toHaveText(["Forty owls"]);
  await choose(page, "Session actions", "Explain visibility");
  await page.getByLabel("The session that it looks for").fill("agent:guarded:main");
  await page.getByRole("button", { name: "Explain" }).click();
  await expect(page.getByText("Hidden at scope “tree”")).toBeVisible();
  await page.keyboard.press("Escape");

  await page.goto(`${gateway.url}/tasks?kind=subagent`);
  await expect(page.getByRole("row", { name: "Count the owls" })).toContainText(/succeeded\s*delivered/);
});

test("search highlights a match and opens it, however far back it is", async ({ page, fleet }) => {
  const { gateway } = fleet;
  const { sessions } = gateway.client.api;
  fleet.script(() => "Fine.");
  const { sessionKey } = await sessions.create.mutate({ agentId: "main" });
  await sessions.send.mutate({ sessionKey, message: "Where does the quokka live?" });
  for (let count = 0; count < 55; count++) await sessions.send.mutate({ sessionKey, message: `Filler ${count}` });
  await turn(gateway.client, sessionKey, "The end");

  await signIn(page, `${gateway.url}/sessions?key=${sessionKey}`, gateway.adminKey);
  await expect(page.getByRole("article").getByText("The end")).toBeInViewport();
  await expect(page.getByRole("button", { name: "Show older messages" })).toBeVisible();
  await page.getByRole("searchbox").fill("quok");
  await expect(page.getByRole("mark")).toHaveText("quokka");
  await page.getByRole("mark").click();
  await expect(page.getByRole("article", { name: "User" }).filter({ hasText: "quokka" })).toBeInViewport();

  await page.getByRole("searchbox").fill("fill");
  await expect(page.getByRole("mark")).toHaveCount(10);
  await page.getByRole("button", { name: "Show more" }).click();
  await expect(page.getByRole("mark")).toHaveCount(20);
});

test("a hit deep in a folded message or in a command's output opens in sight", async ({ page, fleet }) => {
  const command = "seq 200; echo numb''at; seq 200";
  fleet.script(callThen({ name: "bash", args: { command } }, () => "Line\n\n".repeat(60)));
  const sessionKey = await openChat(page, fleet.gateway);
  await turn(fleet.gateway.client, sessionKey, `${"Padding\n".repeat(200)}a wombat\n${"Padding\n".repeat(200)}`);
  await page.getByRole("button", { name: "bash" }).click();
  for (const word of ["wombat", "numbat"]) {
    await page.getByRole("searchbox").fill(word);
    await page.getByRole("mark").filter({ hasText: word }).click();
    const selectedIfInSight = `(() => {
      const range = getSelection().getRangeAt(0), { x, y, height } = range.getBoundingClientRect();
      return document.elementFromPoint(x + 2, y + height / 2)?.contains(range.startContainer) && String(range);
    })()`;
    await expect.poll(() => page.evaluate(selectedIfInSight).catch(() => false)).toBe(word);
  }
});

test("after its turn, a parent shows its children by title, with their approvals and a Stop", async ({
  page,
  fleet,
}) => {
  const spawns = ["Weigh the herons", "Ring the storks", "Feed the storks"].map((message) => ({
    name: "sessions_spawn",
    args: { message },
  }));
  fleet.script(({ lastUser, lastToolResult }) => {
    if (lastUser.includes(" ended: ")) return "Noted.";
    if (lastUser.includes("storks")) return { hang: true };
    if (lastUser.includes("herons"))
      return lastToolResult ?? { calls: [{ name: "bash", args: { command: "echo 2 kg" } }] };
    return lastToolResult === undefined ? { calls: spawns } : "They are under way.";
  });
  await openChat(page, fleet.gateway, "guarded");
  await say(page, "Survey the birds");
  await expect(replies(page)).toHaveText(["They are under way."]);
  const list = page.getByRole("navigation", { name: "Sessions" });
  await expect(list.getByRole("link", { name: /^Survey the birds/ })).toContainText("They are under way.");
  await expect(
    list.getByRole("link", { name: /^Weigh the herons/ }).getByRole("img", { name: "Waiting" }),
  ).toBeVisible();
  const mark = list
    .getByRole("link", { name: /^Survey the birds/ })
    .getByRole("img", { name: "A sub-agent is waiting" });
  const fold = list.getByRole("button", { name: "Children of Survey the birds" });
  await fold.click();
  await expect(mark).toBeVisible();
  await fold.click();
  await expect(mark).toBeHidden();

  const work = page.getByRole("region", { name: "Work in other sessions" });
  await expect(work.getByRole("link")).toHaveText(["Weigh the herons", "Ring the storks", "Feed the storks"]);
  await page.getByRole("button", { name: "Allow once" }).click();
  const results = page.getByRole("article", { name: "Another session" }).filter({ hasText: "Result from" });
  await expect(results).toHaveText([/^Result from Weigh the herons\s*\$[\d.]+\s*succeeded\s*2 kg$/]);
  await work.getByRole("button", { name: "Stop Ring the storks" }).click();
  await expect(results.last()).toContainText(/Ring the storks.*cancelled/);
  await expect(replies(page)).toHaveText(["They are under way.", "Noted.", "Noted."]);
  await work.getByRole("button", { name: "Stop all" }).click();
  await expect(work).toBeHidden();
  await expect(list.getByRole("link", { name: /^Feed the storks/ })).toContainText("Cancelled with the task");
  await expect(results).toHaveCount(2);
  expect(await page.getByRole("main").innerText()).not.toMatch(/agent:\w+:|[\da-f]{8}-[\da-f]{4}-/);
});

test("a child's result shows what it cost with its own child", async ({ page, fleet }) => {
  const spawn = (message: string) => ({ calls: [{ name: "sessions_spawn", args: { message } }] });
  fleet.script(({ lastUser, lastToolResult }) => {
    if (lastUser.includes("Dig deep")) return { text: "Dug.", usage: { input: 100, output: 200_000 } };
    if (lastUser.includes(" ended: ") || lastToolResult !== undefined) return "Fine.";
    return spawn(lastUser === "Begin" ? "Organize" : "Dig deep");
  });
  const { api } = fleet.gateway.client;
  const sessionKey = await openChat(page, fleet.gateway);
  const root = await turn(fleet.gateway.client, sessionKey, "Begin");
  await until(async () => (await api.ledger.waterfall.query({ id: root.id })).endedAt);
  const [child] = (await api.ledger.waterfall.query({ id: root.id })).children;
  expect(child!.cost).toBeGreaterThan(1);
  await page.reload();
  const result = page.getByRole("article", { name: "Another session" }).filter({ hasText: "Result from Organize" });
  await expect(result.first()).toContainText(`$${child!.cost.toFixed(2)}`);
});

test("a session can be labelled, pinned, reset and archived", async ({ page, fleet }) => {
  fleet.script(({ messages }) => `I see ${messages.length}`);
  const row = page.locator(`nav a[href*="${encodeURIComponent(await openChat(page, fleet.gateway))}"]`);
  await choose(page, "Session actions", "Edit details");
  await page.getByLabel("Label").fill("Quarterly report");
  await page.getByLabel("Owner").fill("finance");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(row).toContainText("Quarterly report");
  await expect(page.getByText("owner: finance")).toBeVisible();
  await choose(page, "Session actions", "Pin");
  await expect(row.getByRole("img", { name: "Pinned" })).toBeVisible();

  await say(page, "One");
  await expect(replies(page)).toHaveText(["I see 1"]);
  await expect(page.getByRole("button", { name: "Stop" })).toBeHidden();
  await choose(page, "Session actions", "Reset");
  await page.getByRole("button", { name: "Reset" }).click();
  await expect(page.getByText("No messages yet")).toBeVisible();
  await say(page, "Two");
  await expect(replies(page)).toHaveText(["I see 1"]);

  await choose(page, "Session actions", "Archive");
  await expect(row).toBeHidden();
  await page.getByRole("button", { name: "Show archived" }).click();
  await expect(row).toBeVisible();
});

test("an admin sees that another's incognito session exists, and no more", async ({ page, fleet }) => {
  const { gateway } = fleet;
  fleet.script(() => "A private answer");
  const { key } = await gateway.client.api.keys.create.mutate({ name: "discreet", role: "operator" });
  await signIn(page, `${gateway.url}/sessions`, key);
  await page.getByRole("button", { name: "New session" }).click();
  await page.getByRole("checkbox", { name: "Incognito" }).check();
  await page.getByRole("button", { name: "Create" }).click();
  await expect(page.getByText("incognito", { exact: true })).toBeVisible();
  await say(page, "A private question");
  await expect(replies(page)).toHaveText(["A private answer"]);

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("API key").fill(gateway.adminKey);
  await page.keyboard.press("Enter");
  await expect(page.getByText("This session is incognito")).toBeVisible();
  await expect(page.getByText("A private")).toHaveCount(0);
});
