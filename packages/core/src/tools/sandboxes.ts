import { existsSync } from "node:fs";
import { join } from "node:path";
import { MusterError } from "@muster/protocol";
import { DockerSandboxes, type Egress, type Sandbox, WORKSPACE_MOUNT } from "@muster/sandbox";
import type { AgentConfig } from "../kernel/config.ts";
import { type App, type Ctx, perApp, type SessionActor } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { logFailure } from "../kernel/failures.ts";
import { claimResource, releaseResource } from "../kernel/ownership.ts";
import { anyOf, q, sql } from "../kernel/sql.ts";
import { secretsOf } from "../secrets/store.ts";
import { sharedFolders } from "../skills/shared.ts";
import { setScratch } from "../tasks/ledger.ts";
import { hiddenFrom } from "./task-folder.ts";
import type { CallSite } from "./tool.ts";

const RESOURCE_KIND = "sandbox";
const SWEEP_MS = 15_000;
const SCRATCH_LOST = new MusterError(
  "tool_error",
  `Not run: this task has a new sandbox, and the files that it made earlier in ${WORKSPACE_MOUNT} are not there. Make again what you need. The next call will run.`,
);

const scratchRoot = (app: App): string => join(app.homePath, "sandboxes");

/** A fleet is known by its Postgres cluster and database, not by a stored id, so that a restored copy is another fleet. */
async function fleetOf(app: App): Promise<string> {
  const catalog = sql<{ id: string }>`(
    SELECT system_identifier || '-' || oid AS id FROM pg_control_system(), pg_database WHERE datname = current_database())`;
  const [fleet] = await app.db.query(q.selectFrom(catalog.as("fleet")).select("id"));
  if (!fleet) throw new Error("The database is not in its own catalog");
  return fleet.id;
}

async function neededScratch(app: App, names: string[]): Promise<string[]> {
  const rows = await app.db.query(
    q
      .selectFrom("tasks")
      .select("scratch")
      .distinct()
      .where("status", "=", sql.lit("running"))
      .where("scratch", "=", anyOf(names)),
  );
  return rows.flatMap(({ scratch }) => scratch ?? []);
}

/** Keeps the folder until the run ends. If the run had another before, its model must hear of that before it goes on. */
async function useScratch({ app, actor }: Ctx, runId: string, name: string): Promise<void> {
  const [run] = await app.db.query(q.selectFrom("tasks").select("scratch").where("id", "=", runId));
  if (run?.scratch === name) return;
  await app.db.transaction(actor, async (tx) => setScratch(tx, runId, name));
  if (run?.scratch) throw SCRATCH_LOST;
}

/** Which gateway holds each container. What this one holds is remembered, so that a warm call costs no query. */
class SandboxClaims {
  /** A claim waits for this, or a late release would undo it. */
  released: Promise<unknown> = Promise.resolve();
  readonly #app: App;
  readonly #own = new Set<string>();

  constructor(app: App) {
    this.#app = app;
    // This gateway may have been taken for dead, and lost its claims.
    app.bus.on("resync", null, () => this.#own.clear());
  }

  async holderOf(share: string): Promise<string> {
    const { gatewayId } = this.#app;
    if (this.#own.has(share)) return gatewayId;
    await this.released;
    const holder = await claimResource(this.#app, RESOURCE_KIND, share);
    if (holder === gatewayId) this.#own.add(share);
    return holder;
  }

  release(share: string): void {
    this.#own.delete(share);
    this.released = this.released
      .then(() => releaseResource(this.#app, RESOURCE_KIND, share))
      .catch((error: unknown) => logFailure(this.#app, "Could not release a sandbox", error));
  }
}

export const claimsOf = perApp((app) => new SandboxClaims(app));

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

/** Names the sessions that may share a container. Those whose mounts differ still get one each. */
export function shareAt(app: App, { agent, session, rights }: CallSite): string {
  const { scope, workspaceAccess, docker } = agent.sandbox;
  const group = session.incognito || scope === "session" ? session.key : scope === "agent" ? agent.id : null;
  // In one container a command can borrow another's use of the proxy, so sessions share it only with the same secrets.
  const secrets = group === session.key ? [] : secretsOf(app, { ...rights, agentId: agent.id }).map(({ name }) => name);
  return fingerprint({
    scope,
    group,
    // A session's key can be used again once it is deleted.
    ...(group === session.key && { createdAt: session.createdAt }),
    workspaceAccess,
    docker,
    folder: session.folderId,
    ...(secrets.length > 0 && { secrets }),
  });
}

export function containerSandbox(
  ctx: Ctx<SessionActor>,
  agent: AgentConfig,
  {
    share,
    locked,
    withheld,
    direct,
    egress,
  }: { share: string; locked: string[]; withheld: string[]; direct: boolean; egress: Egress | undefined },
  onProgress?: (line: string) => void,
): Sandbox {
  const { app, actor } = ctx;
  const runId = direct ? null : actor.task?.id;
  const { workspaceAccess: access, docker: settings } = agent.sandbox;
  const protectedPaths = [...hiddenFrom(app, agent), scratchRoot(app)];
  const onScratch = async (name: string): Promise<void> => (runId ? useScratch(ctx, runId, name) : undefined);
  const { workspace } = agent;
  return containersOf(app).sandbox({
    workspace,
    lent: sharedFolders(app, agent).map(({ folder, mount }) => ({ source: folder, target: mount })),
    skillsOf: agent.configured?.workspace,
    throwaway: agent.configured !== undefined,
    protectedPaths,
    withheld,
    locked,
    share,
    access,
    settings,
    egress,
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
    (await app.db.query(q.selectFrom("gateways").select("id"))).map(({ id }) => id);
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
