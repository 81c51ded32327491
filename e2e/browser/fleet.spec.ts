import { expect } from "@playwright/test";
import { gate } from "../support/index.ts";
import { signIn, test } from "./fixtures.ts";

test("the fleet page follows a gateway's runs and an agent's queue", async ({ page, fleet }) => {
  const reply = gate();
  fleet.script(async () => (await reply.wait(), "done"));
  await signIn(page, `${fleet.gateway.url}/fleet`, fleet.gateway.adminKey);
  const gateways = page.getByRole("table", { name: "Gateways" });
  const cells = page
    .getByRole("table", { name: "Queue depth" })
    .getByRole("row", { name: /^main / })
    .getByRole("cell");
  await expect(gateways).toContainText(/ready.*serving this page/);

  const before = (await fleet.gateway.client.api.system.gateways.query()).agents.find(
    ({ agentId }) => agentId === "main",
  )!;
  const row = (running: number, queued: number) =>
    ["main", before.running + running, before.parked, 0, before.queued + queued].map(String);
  for (const message of ["one", "two", "three"]) {
    await fleet.gateway.client.api.sessions.send.mutate({ sessionKey: "agent:main:fleet-page", message });
  }
  await expect(cells).toHaveText(row(1, 2));
  await expect(gateways).toContainText(`${before.running + 1} of 1000`);
  reply.open();
  await expect(cells).toHaveText(row(0, 0));
});

test("the overview says why the gateway takes no work, until it does again", async ({ page, fleet }) => {
  // A disk that is really full needs a mount of its own, and `full-disk.test.ts` has that.
  const error = { type: "unavailable", message: "The database's disk is full." };
  await page.route("**/readyz", (route) => route.fulfill({ json: { ok: false, error } }));
  await signIn(page, fleet.gateway.url, fleet.gateway.adminKey);
  const notice = page.getByRole("alert").filter({ hasText: "The gateway takes no work" });
  await expect(notice).toContainText(error.message);
  await page.unroute("**/readyz");
  await expect(notice).toBeHidden({ timeout: 15_000 });
});
