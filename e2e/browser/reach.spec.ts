import { expect } from "@playwright/test";
import { obedient, order } from "../support/access.ts";
import { configFor, startModel, turn } from "../support/index.ts";
import { startStandIn } from "../support/stand-ins.ts";
import { signIn, test } from "./fixtures.ts";

test("a secret is added, its blocked host is allowed with one click, and its use shows", async ({ page, managed }) => {
  const { gateway } = managed;
  await using model = await startModel(obedient);
  using service = await startStandIn((_request, response) => response.end("ok"));
  await managed.configure(
    configFor(model, {
      tools: { exec: { ask: "elevated", allowedHosts: ["@npm"] } },
      agents: { list: [{ id: "main", name: "Builder" }] },
    }),
  );
  const call = () =>
    turn(
      gateway.client,
      "agent:main:main",
      order("bash", { command: `curl -s -H "X-Key: $DEPLOY_TOKEN" ${service.url}` }),
    );

  await signIn(page, `${gateway.url}/secrets`, gateway.adminKey);
  await page.getByRole("button", { name: "New secret" }).click();
  const typed = { name: "DEPLOY_TOKEN", value: "tok-7Kq92mZp4Lw81", hosts: service.host, agents: "main" };
  for (const [name, value] of Object.entries(typed)) await page.locator(`input[name=${name}]`).fill(value);
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("row", { name: /DEPLOY_TOKEN/ })).toContainText("never");

  await page.goto(`${gateway.url}/agents?id=main&view=reach`);
  await expect(page.getByText(`Not among the allowed hosts: ${service.host}`)).toBeVisible();
  await expect(page.getByText("registry.npmjs.org:443")).toBeVisible();
  await call();
  await expect(page.getByRole("table", { name: "Blocked hosts" })).toContainText("private address");
  await page.setViewportSize({ width: 390, height: 844 });
  await page.getByRole("button", { name: `Allow ${service.host}` }).click();
  await expect(page.getByRole("button", { name: `Forget ${service.host}` })).toBeVisible();
  await expect(page.getByText("No host has been blocked")).toBeVisible();

  expect((await call()).result).toBe("ok");
  expect(service.requests.map(({ headers }) => headers["x-key"])).toEqual([typed.value]);
  await expect(page.getByRole("table", { name: "Secrets" })).toContainText(`by Builder at ${service.host}`);
});
