import { existsSync } from "node:fs";
import { join } from "node:path";
import { MusterError } from "@muster/protocol";
import { DockerSandboxes, type Sandbox, WORKSPACE_MOUNT } from "@muster/sandbox";
import type { AgentConfig } from "../kernel/config.ts";
import { type App, perApp } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { sql } from "../kernel/sql.ts";
import type { CallSite } from "./call-site.ts";
import { claimsOf } from "./sandbox-claims.ts";

const SWEEP_MS = 15_000;
const SCRATCH_LOST = new MusterError(
  "tool_error",
  `Not run: this task has a new sandbox, and the files that it made earlier in ${WORKSPACE_MOUNT} are not there. Make again what you need. The next call will run.`,
);

const scratchRoot = (app: App): string => join(app.homePath, "sandboxes");

/** The database itself and nothing in it, so that a restored copy is another fleet. */
async function fleetOf(app: App): Promise<string> {
  const [fleet] = await app.db.query<{ id: string }>(sql`
    SELECT system_identifier || '-' || oid AS id FROM pg_control_system(), pg_database WHERE datname = current_database()`);
  if (!fleet) throw new Error("The database is not in its own catalog");
  return fleet.id;
}

async function neededScratch(app: App, names: string[]): Promise<string[]> {
  const rows = await app.db.query<{ scratch: string }>(
    sql`SELECT DISTINCT scratch FROM tasks WHERE status = 'running' AND scratch = ANY(${names})`,
  );
  return rows.map(({ scratch }) => scratch);
}

/** Keeps the folder until the run ends. If the run had another before, its model must hear of that before it goes on. */
async function useScratch(app: App, runId: string, name: string): Promise<void> {
  const [run] = await app.db.query<{ scratch: string | null }>(sql`SELECT scratch FROM tasks WHERE id = ${runId}`);
  if (run?.scratch === name) return;
  await app.db.query(sql`UPDATE tasks SET scratch = ${name} WHERE id = ${runId}`);
  if (run?.scratch) throw SCRATCH_LOST;
}

const containersOf = perApp((app) => {
  const containers = new DockerSandboxes({
    fleet: () => fleetOf(app),
    gateway: app.gatewayId,
    scratchRoot: scratchRoot(app),
    neededScratch: (names) => neededScratch(app, names),
    idleMs: () => app.config.current.limits.sandboxIdleSeconds * 1000,
    log: (line) => app.log.info(`Sandbox: ${line}`),
    onVacant: (share) => claimsOf(app).release(share),
  });
  app.onStop(async () => {
    await containers.close();
    await claimsOf(app).released;
  });
  return containers;
});

/** Names the sessions that may share a container. The driver still parts those whose mounts differ. */
export function shareAt({ agent, session }: CallSite): string {
  const { scope, workspaceAccess, docker } = agent.sandbox;
  const group = session.incognito || scope === "session" ? session.key : scope === "agent" ? agent.id : null;
  return fingerprint({ scope, group, workspaceAccess, docker });
}

export function containerSandbox(
  app: App,
  agent: AgentConfig,
  { share, locked, runId }: { share: string; locked: string[]; runId: string | null },
  onProgress?: (line: string) => void,
): Sandbox {
  const { workspaceAccess: access, docker: settings } = agent.sandbox;
  const protectedPaths = [...app.protectedPaths, scratchRoot(app)];
  const onScratch = async (name: string): Promise<void> => (runId ? useScratch(app, runId, name) : undefined);
  const { workspace } = agent;
  return containersOf(app).sandbox({
    workspace,
    protectedPaths,
    locked,
    share,
    access,
    settings,
    onProgress,
    onScratch,
  });
}

/** The workspace, as the site's commands see it. */
export function workspaceAt({ agent, rights }: CallSite): string {
  return rights.sandboxed ? WORKSPACE_MOUNT : agent.workspace;
}

/** Called once this gateway is registered. It must not delay the start. */
export function startSandboxes(app: App): void {
  const containers = containersOf(app);
  const liveGateways = async (): Promise<string[]> =>
    (await app.db.query<{ id: string }>(sql`SELECT id FROM gateways`)).map(({ id }) => id);
  let sweeping = false;
  let warned = false;

  async function sweep(): Promise<void> {
    const configured = app.config.current.agents.values().some(({ sandbox }) => sandbox.mode !== "off");
    if (sweeping || !(configured || existsSync(scratchRoot(app)))) return;
    sweeping = true;
    try {
      await containers.sweep(liveGateways);
      warned = false;
    } catch (error) {
      if (configured && !warned) app.log.warn(`Sandbox: ${error instanceof Error ? error.message : String(error)}`);
      warned = true;
    } finally {
      sweeping = false;
    }
  }

  const timers = [setTimeout(() => void sweep(), 100).unref(), setInterval(() => void sweep(), SWEEP_MS).unref()];
  app.onStop(() => timers.forEach(clearTimeout));
}
