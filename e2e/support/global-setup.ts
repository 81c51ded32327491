import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "../../apps/gateway/src/host/postgres.ts";
import { createTemplate } from "../../packages/core/test/postgres/template.ts";
import { CLUSTER_VARIABLE, TEMPLATE_VARIABLE } from "./database.ts";
import { GIVEN_HOST_VARIABLE } from "./docker.ts";

/** One Postgres for the whole Vitest run. Each gateway gets a database of its own on it. */
export default async function setup(): Promise<() => Promise<void>> {
  const path = await mkdtemp(join(tmpdir(), "muster-cluster-"));
  const postgres = await startPostgres({ path });
  process.env[CLUSTER_VARIABLE] = postgres.url;
  process.env[TEMPLATE_VARIABLE] = await createTemplate(postgres.url);
  // A gateway reaches an engine only if its test gives it one.
  process.env[GIVEN_HOST_VARIABLE] = process.env.DOCKER_HOST ?? "";
  process.env.DOCKER_HOST = `unix://${path}/no-docker.sock`;
  return async () => {
    await postgres.stop();
    await rm(path, { recursive: true, force: true });
  };
}
