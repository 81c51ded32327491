// Each gateway keeps the secrets in memory, so that a command costs no query. A value gets there only through the masks.
import { MusterError, type Secret, type SecretUsers } from "@muster/protocol";
import { recordAudit } from "../audit/record.ts";
import { type App, asSystem, perApp, type Rights, SYSTEM, TRUST_LEVELS } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { formatTarget, isLoopbackHost, listsHost, targetOf } from "../kernel/network.ts";
import { inRounds } from "../kernel/rounds.ts";
import { json, q } from "../kernel/sql.ts";

export interface OpenSecret extends Pick<Secret, "name" | "hosts" | "agents" | "usableBy" | "teams"> {
  value: string;
}

/** The work that wants a secret. */
export interface SecretUser extends Pick<Rights, "trust" | "through" | "teams"> {
  agentId: string;
}

const LEAST_TRUST = { owners: "owner", keys: "limited", everyone: "guest" } satisfies Record<SecretUsers, string>;
const USE_RECORDED_MS = 60_000;

const stateOf = perApp((app) => {
  const state = {
    secrets: new Map<string, OpenSecret>(),
    lastRecorded: new Map<string, { at: number; use: string }>(),
    reload: inRounds(async () => {
      const rows = await app.db.query(
        q.selectFrom("secrets").select(["name", "sealed", "hosts", "agents", "usableBy", "teams"]).orderBy("name"),
      );
      const secrets = rows.map(({ sealed, ...rest }) => ({ ...rest, value: app.vault.open(sealed) }));
      app.mask(secrets.map(({ value }) => value));
      state.secrets = new Map(secrets.map((secret) => [secret.name, secret]));
    }),
  };
  return state;
});

/** Resolves once this gateway has the secrets as they are stored now. */
export function reloadSecrets(app: App): Promise<void> {
  return stateOf(app).reload("", null);
}

export function followSecrets(app: App): Promise<void> {
  // A read that fails here is made again by the resync that follows the outage.
  const follow = (): void => void reloadSecrets(app).catch(() => {});
  app.bus.on("secrets", null, follow);
  app.bus.on("resync", null, follow);
  return reloadSecrets(app);
}

/** By name. The map is replaced at each change, and never changed. */
export function openSecrets(app: App): ReadonlyMap<string, OpenSecret> {
  return stateOf(app).secrets;
}

export function isGranted({ agents }: Pick<Secret, "agents">, agentId: string): boolean {
  return agents.includes(agentId) || agents.includes("*");
}

function isOfTeam(secret: OpenSecret, { agentId, trust, through = [], teams = [] }: SecretUser): boolean {
  const holds = (agents: string[]): boolean => [agentId, ...through].every((id) => agents.includes(id));
  return trust !== "guest" && teams.some(({ id, agents }) => secret.teams.includes(id) && holds(agents));
}

export function mayUse(secret: OpenSecret, user: SecretUser): boolean {
  if (isOfTeam(secret, user)) return true;
  const { agentId, trust, through = [] } = user;
  const least = TRUST_LEVELS.findIndex((level) => level === LEAST_TRUST[secret.usableBy]);
  return [agentId, ...through].every((id) => isGranted(secret, id)) && TRUST_LEVELS.indexOf(trust) >= least;
}

export function secretsOf(app: App, user: SecretUser): OpenSecret[] {
  return [...openSecrets(app).values()].filter((secret) => mayUse(secret, user));
}

/** Why the value may not be sent to this address, or null if it may. */
export function whyNotSent({ name, hosts }: OpenSecret, url: URL): string | null {
  const target = targetOf(url);
  if (!listsHost(hosts, target))
    return `The secret ${name} is not for ${formatTarget(target)}. Its hosts are: ${hosts.join(", ") || "none"}.`;
  if (url.protocol === "https:" || (url.protocol === "http:" && isLoopbackHost(target.host))) return null;
  return `The secret ${name} is sent only over HTTPS, or over HTTP to a loopback address.`;
}

/** Keeps the secret's last use. It is not awaited, and the same use is not written again for a minute. */
export function noteUse(app: App, name: string, by: string, host: string | null): void {
  const { lastRecorded } = stateOf(app);
  const [last, use, at] = [lastRecorded.get(name), `${by} ${host}`, Date.now()];
  if (last && at - last.at < (last.use === use ? USE_RECORDED_MS : 1000)) return;
  lastRecorded.set(name, { at, use });
  const lastUse = json({ at: new Date(at).toISOString(), by, host });
  app.db
    .transaction(SYSTEM, async (tx) => {
      tx.write(q.updateTable("secrets").set({ lastUse }).where("name", "=", name));
      tx.publish({ topic: "changed", key: "secrets" });
    })
    .catch((error: unknown) => logFailure(app, "Could not record a secret's use", error));
}

/** Throws `forbidden` unless this work may send the secret to `url`. One that is not granted answers as a missing one. */
export async function checkSecret(app: App, name: string, user: SecretUser, url: URL): Promise<OpenSecret> {
  await reloadSecrets(app);
  const secret = openSecrets(app).get(name);
  const refuse = (why: string): MusterError => new MusterError("forbidden", why, { rule: "secret" });
  const lacking = [user.agentId, ...(user.through ?? [])].find((id) => !secret || !isGranted(secret, id));
  if (!secret || (lacking && !isOfTeam(secret, user))) throw refuse(`Agent "${lacking}" has no secret ${name}.`);
  if (!mayUse(secret, user)) {
    const needed = user.trust === "guest" ? "everyone" : "keys";
    throw refuse(`The secret ${name} is not for work with these rights. An admin can set its usableBy to "${needed}".`);
  }
  const why = whyNotSent(secret, url);
  if (why) throw refuse(why);
  return secret;
}

/** The value, for a request that the gateway itself is about to send to `url`. It must follow no redirect with it. */
export async function secretFor(
  app: App,
  name: string,
  user: SecretUser & { taskId?: string },
  url: URL,
): Promise<string> {
  const { value } = await checkSecret(app, name, user, url);
  const { agentId, taskId = null } = user;
  const host = formatTarget(targetOf(url));
  noteUse(app, name, agentId, host);
  await recordAudit(asSystem(app), { action: "secret.use", target: name, agentId, taskId, arguments: { host } });
  return value;
}
