import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { startPostgres } from "../../../../apps/gateway/src/host/postgres.ts";
import { TEMPLATE_SECRET } from "../../../../e2e/support/database.ts";
import { createTemplate } from "./template.ts";

/** Starts one Postgres for these tests, and migrates the database that each file clones. */
export default async function setup(project: TestProject) {
  await using stack = new AsyncDisposableStack();
  const path = stack.adopt(await mkdtemp(join(tmpdir(), "muster-core-")), (each) => rm(each, { recursive: true }));
  const { url } = stack.adopt(await startPostgres({ path }), (each) => each.stop());
  project.provide("secret", TEMPLATE_SECRET);
  project.provide("database", { clusterUrl: url, template: await createTemplate(url) });
  const owned = stack.move();
  return () => owned.disposeAsync();
}
