import { readFile } from "node:fs/promises";
import { expect } from "@playwright/test";
import { choose, goTo, signIn, test } from "./fixtures.ts";

const PAGES = {
  "/": "Overview",
  "/sessions": "Sessions",
  "/tasks": "Tasks",
  "/approvals": "Approvals",
  "/conversations": "Conversations",
  "/agents": "Agents",
  "/tools": "Tools",
  "/keys": "Keys",
  "/audit": "Audit",
  "/config": "Config",
};

test("every page asks for a key, and then fits a phone", async ({ page, fleet: { gateway } }) => {
  await page.setViewportSize({ width: 375, height: 700 });
  for (const path of Object.keys(PAGES)) {
    await page.goto(gateway.url + path);
    await expect(page.locator("input")).toHaveAttribute("type", "password");
  }
  await page.getByLabel("API key").fill("not-a-key");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("main").getByRole("alert")).toContainText(/key/i);

  await signIn(page, gateway.url, gateway.adminKey);
  for (const name of Object.values(PAGES)) {
    await page.getByRole("button", { name: "Menu" }).click();
    await goTo(page, name);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
    await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
    await expect(page.getByRole("main").getByRole("alert")).toHaveCount(0);
    expect(await page.locator("main > div").evaluate((content) => content.scrollWidth)).toBe(375);
  }

  await page.getByRole("button", { name: "Menu" }).click();
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByLabel("API key")).toBeVisible();
  await page.reload();
  await expect(page.getByLabel("API key")).toBeVisible();
});

test("the one-time link signs in once", async ({ page, context, fleet: { gateway } }) => {
  await page.goto(gateway.signInLink);
  await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
  await context.clearCookies();
  await page.goto(gateway.signInLink);
  await expect(page.getByText("That link has expired")).toBeVisible();
});

test("a key is shown once, works within its limits, is audited, and can be revoked", async ({
  page,
  fleet: { gateway },
}) => {
  await signIn(page, `${gateway.url}/keys`, gateway.adminKey);
  await page.getByRole("button", { name: "New key" }).click();
  await page.getByLabel("Name").fill("pipeline");
  await page.getByLabel("Agents").fill("main");
  await page.getByLabel("Tools").fill("glob, read");
  await page.getByRole("button", { name: "Create key" }).click();
  const key = await page.getByRole("group", { name: "new key" }).innerText();
  await page.getByRole("button", { name: "Done" }).click();
  await expect(page.getByRole("row", { name: "pipeline" })).toContainText("agents: main · tools: glob, read");
  await expect(page.getByText(key)).toHaveCount(0);

  const invoke = async (tool: string, parameters: object) =>
    (await gateway.fetch("/v1/tools/invoke", { key, body: { tool, parameters } })).status;
  await choose(page, "Actions for pipeline", "What it has done");
  await expect(page.getByRole("heading", { name: "Audit" })).toBeVisible();
  expect(await invoke("glob", { pattern: "*" })).toBe(200);
  expect(await invoke("write", { path: "a", content: "" })).toBe(403);
  await expect(page.getByRole("row", { name: "glob" })).toContainText("ok");
  await page.getByLabel("Outcome").selectOption("denied");
  await expect(page.getByRole("row", { name: "pipeline" })).toHaveText([/write.*denied/]);

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "JSON Lines" }).click();
  expect(JSON.parse(await readFile(await (await download).path(), "utf8"))).toMatchObject({
    target: "write",
    outcome: "denied",
  });

  await goTo(page, "Keys");
  await choose(page, "Actions for pipeline", "Revoke");
  await page.getByRole("button", { name: "Revoke" }).click();
  await expect(page.getByRole("row", { name: "pipeline" })).toContainText("revoked");
  expect(await invoke("glob", { pattern: "*" })).toBe(401);
});

test("revoking a key names those that it issued, which can be kept", async ({ page, fleet: { gateway } }) => {
  const { key } = await gateway.client.api.keys.create.mutate({ name: "leaver", role: "admin" });
  const issued = await gateway.clientFor(key).api.keys.create.mutate({ name: "nightly", role: "viewer" });
  await signIn(page, `${gateway.url}/keys`, gateway.adminKey);
  await choose(page, "Actions for leaver", "Revoke");
  await page.getByLabel(/Keep the keys that it issued.*nightly/).check();
  await page.getByRole("button", { name: "Revoke" }).click();
  await expect(page.getByText("revoked", { exact: true }).first()).toBeVisible();
  await expect(page.getByRole("dialog")).toBeHidden();
  expect((await gateway.fetch("/trpc/system.info", { key: issued.key })).status).toBe(200);
  expect((await gateway.fetch("/trpc/system.info", { key })).status).toBe(401);
});

test("a viewer gets no controls, and is signed out when its key is revoked", async ({ page, fleet: { gateway } }) => {
  const { keys } = gateway.client.api;
  const { id, key } = await keys.create.mutate({ name: "onlooker", role: "viewer" });
  await signIn(page, `${gateway.url}/sessions`, key);
  await expect(page.getByText("with credentials masked")).toBeVisible();
  await expect(page.getByRole("navigation", { name: "Main" }).getByRole("link")).toHaveText([
    "Overview",
    "Sessions",
    "Tasks",
    "Approvals",
    "Conversations",
    "Usage",
    "Agents",
    "Automations",
    "Fleet",
  ]);
  await expect(page.getByRole("textbox", { name: "Message" })).toHaveCount(0);
  await expect(page.getByRole("button", { name: "New session" })).toHaveCount(0);

  await keys.revoke.mutate({ id });
  await expect(page.getByLabel("API key")).toBeVisible();
});

test("an invoker gets the console alone, with only its own tools", async ({ page, fleet: { gateway } }) => {
  const { key } = await gateway.client.api.keys.create.mutate({ name: "robot", role: "invoker", tools: ["glob"] });
  await signIn(page, gateway.url, key);
  await page.getByRole("link", { name: "Go to Tools" }).click();
  await expect(page.getByRole("navigation", { name: "Main" }).getByRole("link")).toHaveText(["Tools"]);
  await expect(page.getByRole("navigation", { name: "Tools" }).getByRole("link")).toHaveText(["glob"]);
});
