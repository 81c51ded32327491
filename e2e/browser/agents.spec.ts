import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { configFor, startModel } from "../support/index.ts";
import { choose, goTo, openChat, replies, say, signIn, test } from "./fixtures.ts";

test("a first provider is tested, saved and used, and its key is never shown", async ({ page, managed }) => {
  await using model = await startModel(({ headers }) =>
    headers.authorization === "Bearer the-right-key" ? "Hello." : { status: 401, text: "Unknown key" },
  );
  await managed.configure({});
  await signIn(page, `${managed.gateway.url}/sessions`, managed.gateway.adminKey);
  await page.getByLabel("Provider").selectOption("Another server");
  await page.getByLabel("Name", { exact: true }).fill("ollama");
  await page.getByLabel("Base URL").fill(model.url);
  await page.getByLabel("Model", { exact: true }).fill("small");
  await page.getByRole("button", { name: "Save provider" }).click();
  await expect(page.getByText("There is already a provider of this name")).toBeVisible();
  await page.getByLabel("Name", { exact: true }).fill("lab");
  await page.getByLabel("API key").fill("the-wrong-key");
  await page.getByRole("button", { name: "Test connection" }).click();
  await expect(page.getByRole("main").getByRole("alert")).toContainText("Unknown key");
  await page.getByLabel("API key").fill("the-right-key");
  await page.getByRole("button", { name: "Test connection" }).click();
  await expect(page.getByText("Connected. small answered")).toBeVisible();
  await page.getByRole("button", { name: "Save provider" }).click();
  await expect(page.getByRole("heading", { name: "Add a model provider" })).toBeHidden();
  await say(page, "Hi");
  await expect(replies(page)).toHaveText("Hello.");

  await goTo(page, "Agents");
  await page.getByRole("link", { name: "Providers" }).click();
  await expect(page.getByRole("listitem").filter({ hasText: "lab/small" })).toContainText("accepted");
  await goTo(page, "Config");
  await expect(page.getByRole("textbox", { name: "Config" })).toHaveValue(/"apiKey": "\[redacted\]"/);
});

test("an agent is created, edited and removed", async ({ page, managed, fleet }) => {
  const { gateway } = managed;
  await managed.configure(configFor({ url: fleet.modelUrl }));
  await signIn(page, `${gateway.url}/agents`, gateway.adminKey);
  await page.getByRole("button", { name: "New agent" }).click();
  await page.getByLabel("Id", { exact: true }).fill("Research");
  await page.getByLabel("Model").fill("local/large");
  await page.getByRole("button", { name: "Create agent" }).click();

  await page.getByLabel("Fallbacks").fill("tiny");
  await page.getByLabel("Thinking").selectOption("high");
  await page.getByLabel("Deny").fill("bash, write");
  await page.getByLabel("Dollars a day").fill("2.5");
  await page.getByRole("button", { name: "Save changes" }).click();
  await expect(page.getByRole("main").getByRole("alert")).toContainText("neither provider/model nor an alias");
  await page.getByLabel("Fallbacks").fill("local/small");
  await page.getByRole("button", { name: "Save changes" }).click();
  await expect(page.getByText("Unsaved changes")).toBeHidden();
  expect((await gateway.client.api.agents.settings.query({ agentId: "research" })).settings).toEqual({
    model: { primary: "local/large", fallbacks: ["local/small"] },
    thinkingLevel: "high",
    tools: { deny: ["bash", "write"] },
    budget: { dailyUsd: 2.5 },
  });

  const workspace = gateway.workspace("research");
  await page.getByRole("link", { name: "Prompt files" }).click();
  await page.getByRole("textbox", { name: "SOUL.md" }).fill("Cite every source.\n");
  await page.getByRole("region", { name: "SOUL.md" }).getByRole("button", { name: "Save" }).click();
  await expect.poll(() => readFile(join(workspace, "SOUL.md"), "utf8")).toBe("Cite every source.\n");

  await mkdir(join(workspace, "skills/plot"), { recursive: true });
  const needs = "metadata: { openclaw: { requires: { bins: [no-such-plotter] } } }";
  await writeFile(join(workspace, "skills/plot/SKILL.md"), `---\nname: plot\ndescription: Draws\n${needs}\n---\nDraw.`);
  await page.getByRole("main").getByRole("link", { name: "Skills" }).click();
  await expect(page.getByRole("list", { name: "Skills" })).toContainText(/unavailable.*no-such-plotter/);

  await choose(page, "Agent actions", "Remove…");
  await page.getByRole("button", { name: "Remove" }).click();
  await expect(page.getByRole("article").getByRole("heading")).toHaveText(["main"]);

  await page.getByRole("button", { name: "New agent" }).click();
  await page.getByLabel("Id", { exact: true }).fill("research");
  await page.getByRole("button", { name: "Create agent" }).click();
  await expect(page.getByRole("dialog")).toContainText("is the id of a removed agent");
  await page.getByLabel("Bring the removed agent back").check();
  await page.getByRole("button", { name: "Create agent" }).click();
  await expect(page.getByRole("heading", { name: "research" })).toBeVisible();
});

test("a config edit never undoes another's, and is diffed, rolled back and replaced by an import", async ({
  page,
  managed,
}) => {
  const { gateway } = managed;
  const { config } = gateway.client.api;
  const stored = async () => (await config.get.query()).document;
  await managed.configure({ budget: { dailyUsd: 1 } });
  await signIn(page, `${gateway.url}/config`, gateway.adminKey);
  const editor = page.getByRole("textbox", { name: "Config", exact: true });
  await editor.fill("{ budget: { dailyUsd: 3 } }");
  await config.patch.mutate({ patch: { budget: { dailyUsd: 2 } } });
  await expect(page.getByRole("region", { name: "Conflict" }).getByRole("deletion")).toContainText(['"dailyUsd": 2']);
  await page.getByRole("button", { name: "Take theirs" }).click();
  await expect(editor).toHaveValue(/"dailyUsd": 2/);
  await editor.fill("{ budget: { dailyUsd: 3 } }");
  await page.getByRole("button", { name: "Save" }).click();
  await expect.poll(stored).toEqual({ budget: { dailyUsd: 3 } });

  await page.getByRole("link", { name: "Revisions" }).click();
  await page.getByRole("link", { name: "Change budget" }).click();
  await expect(page.getByRole("insertion")).toHaveText(/"dailyUsd": 2/);
  await page.getByRole("button", { name: "Roll back" }).click();
  await expect(page.getByRole("row", { name: "current" })).toContainText("Roll back to revision");

  await page.getByRole("link", { name: "Import" }).click();
  await page.getByLabel("OpenClaw config").fill(`{ agents: { list: [{ id: "ops" }] }, talk: { a: 1 } }`);
  await page.getByRole("button", { name: "Preview" }).click();
  await expect(page.getByRole("region", { name: "Left out" })).toContainText("talk");
  expect(await stored()).toEqual({ budget: { dailyUsd: 2 } });
  await page.getByRole("button", { name: "Import" }).click();
  await expect(page.getByText("Imported as revision")).toBeVisible();
  expect(await stored()).toEqual({ agents: { list: [{ id: "ops" }] } });
});

test("the first import can be undone", async ({ page, managed: { gateway } }) => {
  await signIn(page, `${gateway.url}/config?view=import`, gateway.adminKey);
  await page.getByLabel("OpenClaw config").fill(`{ agents: { list: [{ id: "ops" }] } }`);
  await page.getByRole("button", { name: "Preview" }).click();
  await page.getByRole("button", { name: "Import" }).click();
  await page.getByRole("link", { name: "Undo" }).click();
  await expect(page.getByRole("deletion")).toContainText(['"id": "ops"']);
  await page.getByRole("button", { name: "Roll back" }).click();
  await expect(page.getByRole("row", { name: "current" })).toContainText("Roll back to revision 0");
  expect((await gateway.client.api.config.get.query()).document).toEqual({});
});

test("with a config file the editors are read-only, and set-up says what to write", async ({
  page,
  fleet: { gateway },
}) => {
  await signIn(page, `${gateway.url}/agents?id=guarded`, gateway.adminKey);
  await expect(page.getByLabel("Deny")).toHaveValue("write");
  await expect(page.getByLabel("Deny")).toBeDisabled();
  await page.getByRole("link", { name: "All agents" }).click();
  await page.getByRole("link", { name: "Providers" }).click();
  await page.getByRole("button", { name: "Add a server" }).click();
  await page.getByLabel("Name", { exact: true }).fill("lab");
  await page.getByLabel("API key").fill("a-private-key");
  await expect(page.getByRole("group", { name: "config to add" })).toContainText('"apiKey": "${LAB_API_KEY}"');
  await expect(page.getByRole("button", { name: "Save provider" })).toHaveCount(0);
});

test("a failed model is named, with the one that took over", async ({ page, managed, fleet }) => {
  fleet.script(({ model }) => (model === "small" ? { status: 401, text: "Key expired" } : "Done."));
  const agents = { defaults: { model: { fallbacks: ["local/spare"] } } };
  await managed.configure(configFor({ url: fleet.modelUrl }, { agents }));
  await openChat(page, managed.gateway);
  await say(page, "Hi");
  await expect(replies(page)).toHaveText([
    /local\/small failed, so the run went on with local\/spare.*Key expired/,
    "Done.",
  ]);
});
