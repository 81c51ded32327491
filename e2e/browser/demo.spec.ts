import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";
import { PROMPTS } from "../../demo/script.ts";
import { startDemo } from "../../demo/start.ts";
import { type Gateway, turn } from "../support/index.ts";
import { follow, goTo, replies, say, test as base, settle, signIn } from "./fixtures.ts";

const test = base.extend<object, { demo: Gateway }>({
  demo: [
    // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
    async ({}, provide) => {
      await using demo = await startDemo();
      await demo.fill();
      await provide(demo.gateway);
    },
    { scope: "worker", timeout: 180_000 },
  ],
});
test.use({ viewport: { width: 1280, height: 860 } });

/** With `PICTURES=1`, each step leaves a picture in the test's output folder. */
async function picture(page: Page, name: string): Promise<void> {
  await settle(page);
  if (process.env.PICTURES)
    await page.screenshot({ path: test.info().outputPath(`${name}.png`), animations: "disabled" });
}

test("the demo has a secret in use, a started task, a team, a question, a memory, a trigger and an evaluation", async ({
  demo,
}) => {
  const { api } = demo.client;
  const taskOf = async (search: string) => (await api.tasks.list.query({ search, work: "real" })).items[0]!;
  const { sessionKey } = await taskOf(PROMPTS.status);
  expect(JSON.stringify(await api.sessions.history.query({ sessionKey }))).toMatch(
    /STATUS_TOKEN-placeholder.*The token is right.*Blocked/,
  );
  expect(await taskOf(PROMPTS.report)).toMatchObject({
    output: { failures: ["checkout"] },
    files: [{ path: "outputs/report.md" }],
  });
  expect((await api.people.list.query({})).items).toHaveLength(2);
  expect(await taskOf(PROMPTS.window)).toMatchObject({ waitingOn: "question" });
  expect(JSON.stringify(await api.memory.list.query({ agentId: "main" }))).toContain("We release on Thursdays.");
  expect((await api.tasks.list.query({ kind: "automation" })).items[0]?.result).toContain("the alert has cleared");
  expect((await api.evals.runs.query({})).items).toHaveLength(1);
});

test("find why last night's automation failed, and rerun it", async ({ page, demo }) => {
  await signIn(page, demo.url, demo.adminKey);
  const failure = page
    .getByRole("region", { name: "Needs attention" })
    .getByRole("link", { name: "Nightly dependency report" });
  await expect(failure).toBeVisible();
  await expect(page.getByRole("link", { name: "Failed, last day" })).toContainText("2");
  await picture(page, "1-overview");

  await failure.click();
  const panel = page.getByRole("dialog");
  await expect(panel.getByRole("alert")).toContainText(
    "The provider of scripted/large was at a rate limit or out of quota (HTTP 402)",
  );
  await expect(panel.getByRole("region", { name: "Timeline" })).toContainText("glob");
  await picture(page, "2-explained");

  await panel.getByRole("button", { name: "Retry" }).click();
  await expect(panel.getByRole("region", { name: "Result" })).toContainText("no dependency is out of date");
  await picture(page, "3-rerun");
  await page.keyboard.press("Escape");
  await expect(failure).toHaveCount(0);
  await expect(page.getByRole("link", { name: "Failed, last day" })).toContainText("1");
});

test("find the week's most expensive task tree, and what it spent on", async ({ page, demo }) => {
  await signIn(page, demo.url, demo.adminKey);
  await page.getByRole("navigation", { name: "Main" }).getByRole("link", { name: "Usage" }).click();
  const mostExpensive = page.getByRole("table", { name: "Most expensive task trees" }).getByRole("link").first();
  await expect(mostExpensive).toHaveText(PROMPTS.audit);
  await picture(page, "1-usage");

  await mostExpensive.click();
  const top = page.getByRole("table", { name: "Most expensive tasks" }).getByRole("row").nth(1);
  await expect(top).toContainText(PROMPTS.history);
  await expect(top).toContainText("scripted/large");
  await page.getByRole("button", { name: `Steps of ${PROMPTS.history}` }).click();
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText("420K in");
  await picture(page, "2-tree");
});

test("give a pipeline a key for one tool on one agent, and check it", async ({ page, context, demo }) => {
  await signIn(page, demo.url, demo.adminKey);
  await settle(page);
  await page.keyboard.press("Control+k");
  await page.getByRole("dialog").getByRole("combobox").fill("keys");
  await picture(page, "1-palette");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "New key" }).click();
  await page.getByLabel("Name").fill("pipeline");
  await page.getByLabel("Agents").fill("deployer");
  await page.getByLabel("Tools").fill("glob");
  await picture(page, "2-form");
  await page.getByRole("button", { name: "Create key" }).click();
  const key = await page.getByRole("group", { name: "new key" }).innerText();
  await picture(page, "3-issued");

  const opened = context.waitForEvent("page");
  await page.getByRole("link", { name: "Check what it may call" }).click();
  const policy = await opened;
  const allowed = policy.getByRole("row").filter({ has: policy.getByText("allowed", { exact: true }) });
  await expect(policy.getByRole("table")).toBeVisible();
  await picture(policy, "4-policy");
  await expect(allowed).toHaveText([/^glob/]);

  const call = async (agentId: string, tool: string) =>
    (await demo.fetch("/v1/tools/invoke", { key, body: { agentId, tool, parameters: { pattern: "x" } } })).status;
  expect([await call("deployer", "glob"), await call("deployer", "grep"), await call("main", "glob")]).toEqual([
    200, 403, 403,
  ]);
});

test("a bad reply is marked, made a case, mended in a draft, compared and rolled out", async ({ page, demo }) => {
  const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
  const dialog = page.getByRole("dialog").last();
  await signIn(page, `${demo.url}/sessions`, demo.adminKey);
  await page.getByRole("link", { name: /^Returns/ }).click();
  await expect(replies(page).last()).toContainText("We never take anything back.");
  const chat = page.url().replace(demo.url, "");
  await press("Mark as bad");
  await press("Add a note");
  await dialog.getByLabel("Note").fill("We take returns for 30 days.");
  await press("Save");
  await expect(page.getByRole("button", { name: "Edit the note" })).toBeVisible();
  await picture(page, "1-marked");

  await goTo(page, "Overview");
  await page.getByRole("link", { name: /A reply was marked bad/ }).click();
  await page.getByRole("link", { name: PROMPTS.refund }).click();
  await expect(dialog).toContainText("We take returns for 30 days.");
  await press("Make it a case");
  await picture(page, "2-task");
  await page.getByRole("link", { name: "Open its set" }).click();
  await expect(page.getByRole("table", { name: "Cases" })).toContainText(PROMPTS.refund);
  await picture(page, "3-set");

  await press("New draft");
  await dialog.getByLabel("AGENTS.md").fill("Returns are taken for 30 days.");
  await picture(page, "4-draft");
  await press("Save the draft");
  await expect(dialog.getByLabel("Baseline")).toHaveValue("current");
  await picture(page, "5-run");
  await press("Run");
  await expect(page.getByText("The candidate is better on these cases, by more than noise")).toBeVisible({
    timeout: 60_000,
  });
  await expect(page.getByRole("table", { name: "Cases" }).getByRole("row")).toHaveText([
    /^Case/,
    /return an order.*model-judged0\/55\/5better$/,
    /release checklist.*checks5\/55\/5same$/,
  ]);
  await expect(page.getByRole("note")).toContainText(/noise.*stayed the same.*noise/s);
  await picture(page, "6-compared");
  await page.getByRole("link", { name: PROMPTS.refund }).click();
  await expect(dialog.getByRole("region", { name: "Candidate" })).toContainText("can be returned for 30 days");
  await picture(page, "7-case");
  await page.keyboard.press("Escape");

  await press("Roll it out…");
  await expect(dialog).toContainText("+Returns are taken for 30 days.");
  await picture(page, "8-rollout");
  await press("Make it current");
  await expect(page.getByRole("region", { name: "Candidate" })).toContainText("current");
  await follow(page, chat);
  await say(page, PROMPTS.refund);
  await expect(replies(page).last()).toContainText("can be returned for 30 days");

  await follow(page, "/agents?id=main&view=versions");
  const versions = page.getByRole("table", { name: "Versions" }).getByRole("row");
  await expect(versions).toHaveText([/^Version/, /current.*AGENTS\.md100% of 1/, /0 good, 1 bad/]);
  await picture(page, "9-history");
  await versions.last().getByRole("link").click();
  await press("Roll back to it…");
  await expect(dialog).toContainText("-Returns are taken for 30 days.");
  await press("Make it current");
  await expect(page.locator("main tbody tr").last()).toContainText("current");
  await picture(page, "10-rolled-back");
  expect((await turn(demo.client, "agent:main:again", PROMPTS.refund)).result).toContain("never take anything back");

  await follow(page, "/agents?id=main&view=versions");
  await versions.nth(1).getByRole("link").click();
  await press("New draft from it");
  await expect(dialog.getByLabel("AGENTS.md")).toHaveValue("Returns are taken for 30 days.");
});

test("a task shows what its model saw, and its replay shows where it diverged", async ({ page, demo }) => {
  const [task] = (await demo.client.api.tasks.list.query({ search: PROMPTS.disk })).items;
  await signIn(page, `${demo.url}/tasks?id=${task!.id}`, demo.adminKey);
  await page.getByRole("button", { name: "What its model saw" }).click();
  const dialog = page.getByRole("dialog").last();
  await expect(dialog.getByRole("region", { name: "System prompt" })).toContainText("You are Coordinator");
  await expect(dialog.getByRole("region", { name: "Messages" })).toContainText(PROMPTS.notes);
  await picture(page, "1-saw");

  const cases = [{ message: PROMPTS.disk, calls: [{ tool: "bash", arguments: { command: "du" }, result: "1" }] }];
  const { id } = await demo.client.api.evals.start.mutate({ set: "disk", cases });
  await follow(page, `/evals?run=${id}`);
  await page.getByRole("link", { name: PROMPTS.disk }).click();
  await expect(dialog).toContainText("diverged");
  await dialog.getByRole("link", { name: "Open" }).click();
  await expect(dialog.getByRole("alert")).toContainText(/the record lacks bash .*df -h.* There it has bash .*du/);
  await expect(dialog.getByRole("alert")).toContainText("The call was not run.");
  await picture(page, "2-diverged");
});

test("a chart's column leads, by keyboard, to the rows behind it", async ({ page, demo }) => {
  await signIn(page, `${demo.url}/?period=week`, demo.adminKey);
  const columns = page.getByRole("toolbar", { name: "Throughput" }).getByRole("link");
  await columns.nth(1).focus();
  await page.keyboard.press("ArrowRight");
  await expect(columns.nth(2)).toBeFocused();
  const count = Number(/Tasks (\d+)$/.exec((await columns.nth(2).getAttribute("aria-label")) ?? "")?.[1]);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("table", { name: "Tasks" })).toHaveAttribute("aria-rowcount", String(count + 1));
  await picture(page, "ledger");
});

test("the ledger renders only what is in view, and reads on to its oldest row", async ({ page, demo }) => {
  await signIn(page, `${demo.url}/tasks`, demo.adminKey);
  const total = (await demo.client.api.tasks.list.query({ limit: 200, work: "real" })).items.length;
  const table = page.getByRole("table", { name: "Tasks" });
  await table.getByRole("link").first().focus();
  await page.keyboard.press("j");
  await expect(table.getByRole("link").nth(1)).toBeFocused();
  await expect(async () => {
    await table.locator("..").evaluate((scroller) => scroller.scrollBy(0, 100_000));
    await expect(table.locator(`[aria-rowindex="${total + 1}"]`)).toBeInViewport({ timeout: 500 });
  }).toPass();
  expect(await table.getByRole("row").count()).toBeLessThan(total / 2);
});

test("axe finds nothing serious on any page in either theme, and each fits a phone", async ({ page, demo }) => {
  test.slow();
  await signIn(page, demo.url, demo.adminKey);
  const links = page.getByRole("navigation", { name: "Main" }).getByRole("link", { includeHidden: true });
  await expect(links.first()).toBeVisible();
  const pages = await links.evaluateAll((all) => all.map((link) => link.getAttribute("href")!));
  const [tree] = (await demo.client.api.usage.trees.query()).items;
  const faults: string[] = [];

  async function check(name: string): Promise<void> {
    await settle(page);
    for (const [colorScheme, width] of [
      ["light", 1280],
      ["dark", 375],
    ] as const) {
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await page.setViewportSize({ width, height: 860 });
      await picture(page, `${name.replaceAll(/\W+/g, "-")}-${colorScheme}`);
      const hasAxe = await page.evaluate(() => {
        // A colour that is still changing has the wrong contrast.
        for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
        return "axe" in window;
      });
      // Sending and parsing its source again would take longer than the check.
      const { violations } = await new AxeBuilder({ page, ...(hasAxe && { axeSource: ";" }) })
        .setLegacyMode()
        .options({ resultTypes: ["violations"] })
        .analyze();
      for (const { id, impact, nodes } of violations)
        if (impact === "serious" || impact === "critical")
          faults.push(`${name}, ${colorScheme}: ${id} ${nodes[0]?.html}`);
    }
    const widths = await page.locator("main > div").evaluateAll((all) => all.map((content) => content.scrollWidth));
    if (widths.some((width) => width > 375)) faults.push(`${name} is wider than a phone`);
  }

  for (const path of [...pages, "/sessions?key=agent:main:main", "/tools?view=explain", `/tasks?id=${tree!.root.id}`]) {
    await follow(page, path);
    await check(path);
  }
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Go to anything" }).click();
  await expect(page.getByRole("option", { name: "Overview" })).toBeVisible();
  await check("palette");
  await page.context().clearCookies();
  await page.reload();
  await check("sign-in");
  await page.goto(`${demo.url}/device`);
  await check("/device");
  expect(faults).toEqual([]);
});
