// Which commands are confined, and what each is given. The driver is in packages/sandbox/src/confined.
import { realpathSync } from "node:fs";
import { basename, join, sep } from "node:path";
import { confinedSandbox, ConfinedSessions, type Egress, type Sandbox, whyNotConfined } from "@muster/sandbox";
import { WORKSPACE_FILES } from "../agents/workspace-files.ts";
import { type App, perApp } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { logFailure } from "../kernel/failures.ts";
import { anyOf, q } from "../kernel/sql.ts";
import type { AgentConfig } from "../kernel/config.ts";
import { type Files, filesAt, guestsRoot } from "./guest-folder.ts";
import { claimsOf } from "./sandboxes.ts";
import type { CallSite } from "./tool.ts";

const SWEEP_MS = 15_000;
const KEPT_MS = 86_400_000;
/** A system that could not confine is tried again after this long, so that a remedy needs no restart. */
const RETRY_MS = 30_000;

/** All that the gateway which holds a session's namespaces needs to know of a call. */
export interface Confinement extends Files {
  share: string;
  label: string;
  searchPath: string | undefined;
  throwaway: boolean;
}

const sessionsOf = perApp((app) => {
  const sessions = new ConfinedSessions({
    root: join(app.homePath, "confined"),
    idleMs: () => app.config.current.limits.sandboxIdleSeconds * 1000,
    onVacant: (share) => claimsOf(app).release(share),
  });
  app.onStop(() => sessions.close());
  return sessions;
});

const trialOf = perApp((app) => {
  let trial: Promise<string | null> | undefined;
  let [failedAt, warned] = [Infinity, false];
  return (afresh: boolean): Promise<string | null> => {
    if (trial && !afresh && Date.now() - failedAt < RETRY_MS) return trial;
    failedAt = Infinity;
    return (trial = whyNotConfined().then((why) => {
      if (why) failedAt = Date.now();
      if (why && !warned)
        app.log.warn(`Commands cannot be confined here, so they wait for approval: ${why}. See muster doctor.`);
      warned = why !== null;
      return why;
    }));
  };
});

/** Null if this system can confine a command. */
export function systemObstacle(app: App, afresh = false): Promise<string | null> {
  return trialOf(app)(afresh);
}

function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

/** A mask falls off a file that is replaced, and a command could make one that is missing. */
export function holdsGatewaysFiles(app: App, { workspace }: AgentConfig): boolean {
  const folder = join(realPath(workspace), sep);
  return [join(app.homePath, "confined"), ...app.protectedPaths].some(
    (path) => path.startsWith(join(workspace, sep)) || realPath(path).startsWith(folder),
  );
}

/** Whether the model's commands are confined here. Where they should be and cannot, they wait for approval. */
export async function confinesAt(app: App, { agent, rights, caller }: CallSite): Promise<boolean> {
  if (caller || rights.sandboxed || rights.leastAsk !== "elevated" || holdsGatewaysFiles(app, agent)) return false;
  return (await systemObstacle(app)) === null;
}

/** A session's key can be used again once it is deleted. */
const labelOf = ({ key, createdAt }: { key: string; createdAt: unknown }): string => JSON.stringify([key, createdAt]);

/** Work with fewer rights has a home and a network apart, where it cannot leave something for work with more to run. */
export function confinementAt(app: App, site: CallSite, locked: string[], approved = false): Confinement {
  const { agent, session, rights } = site;
  const label = labelOf(session);
  const files = filesAt(app, site, locked, approved);
  const workspace = files.layer?.folder ?? agent.workspace;
  const locks = locked.some((path) => basename(path) === WORKSPACE_FILES[0]);
  const share = fingerprint({ label, workspace, trust: rights.trust, locks });
  return { ...files, share, label, searchPath: agent.exec.env.PATH, throwaway: agent.configured !== undefined };
}

export function confinedSandboxOf(app: App, confinement: Confinement, egress?: Egress): Sandbox {
  const { agents, limits } = app.config.current;
  const elsewhere = agents
    .values()
    .filter(({ workspace }) => !workspace.startsWith(join(app.homePath, sep)))
    .flatMap((agent) => [agent.workspace, guestsRoot(agent)]);
  return confinedSandbox(sessionsOf(app), {
    ...confinement,
    egress,
    protectedPaths: [...confinement.protectedPaths, ...app.protectedPaths],
    unseen: [app.homePath, ...elsewhere],
    limits: { processes: limits.confinedProcesses, memoryBytes: limits.confinedMemoryBytes },
  });
}

/** What a model that has `bash` must know of where it runs. */
export async function describeConfinement(app: App, site: CallSite): Promise<string | null> {
  return (await confinesAt(app, site))
    ? "Commands run confined: they see the machine's programs, your workspace, and a home and /tmp of this session's own, " +
        "which file tools do not reach. Each sees only its own processes. For anything else, set elevated, which asks a person."
    : null;
}

/** Removes the home and /tmp of each session that is gone, or has run nothing for a day. */
export function startConfinement(app: App): void {
  const sweep = (): Promise<void> =>
    sessionsOf(app).sweep(async (stored) => {
      const recent = stored.filter(({ usedAt }) => Date.now() - usedAt < KEPT_MS);
      const keys = recent.flatMap(({ label }) => sessionKeyIn(label) ?? []);
      const rows = await app.db.query(
        q.selectFrom("sessions").select(["key", "createdAt"]).where("key", "=", anyOf(keys)),
      );
      const labels = new Set(rows.map(labelOf));
      return recent.filter(({ label }) => !label || labels.has(label));
    });
  const timer = setInterval(() => {
    sweep().catch((error: unknown) => logFailure(app, "Could not remove a session's private folders", error));
  }, SWEEP_MS).unref();
  app.onStop(() => clearInterval(timer));
}

/** Removes the home and /tmp of these sessions now, unless a command is using them. */
export function dropConfinedFolders(app: App, keys: string[]): Promise<void> {
  return sessionsOf(app).sweep(async (stored) =>
    stored.filter(({ label }) => !keys.includes(sessionKeyIn(label) ?? "")),
  );
}

function sessionKeyIn(label: string): string | null {
  return label ? (JSON.parse(label) as [string])[0] : null;
}
