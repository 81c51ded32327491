import { expect, test } from "vitest";
import { claimResource, ownerOf } from "../../src/kernel/ownership.ts";
import { startCore } from "./harness.ts";

const { app } = await startCore({ config: {}, worker: true });

test("a gateway that was taken for dead claims a resource once it has rejoined", async () => {
  const { rowCount } = await app.db.pool.query("DELETE FROM gateways");
  expect(rowCount).toBe(1);
  expect(await claimResource(app, "page", "one")).toBe(app.gatewayId);
  expect(await ownerOf(app, "page", "one")).toBe(app.gatewayId);
});
