import { type AllowHostInput, type BlockedHost, MusterError, type Reach } from "@muster/protocol";
import { authorizeKey } from "../../access/authorize.ts";
import { requireAgent } from "../../agents/find.ts";
import { writeAudit } from "../../audit/record.ts";
import type { AgentConfig } from "../../kernel/config.ts";
import type { App, Ctx } from "../../kernel/context.ts";
import { listsHost, parseHostPattern } from "../../kernel/network.ts";
import { anyOf, q, secondsFromNow } from "../../kernel/sql.ts";
import { listSecrets } from "../../secrets/manage.ts";
import { isGranted } from "../../secrets/store.ts";
import { remember } from "../approvals/standing.ts";
import { holdsGatewaysFiles, systemObstacle } from "../confinement.ts";
import { hasOwnNetwork, hostSubject, isOpen, NOT_ONE_HOST, oneHost, standingHosts } from "./hosts.ts";
import type { BlockedArguments } from "./pass.ts";

const BLOCKED_DAYS = 7;
const ROWS_READ = 2000;

/** Only a private address is closed to an agent that may reach every host. */
const isPrivate = (host: string): boolean => !isOpen(["*"], host);

/** An agent's hosts and secrets. */
export async function getReach(ctx: Ctx, { agentId }: { agentId: string }): Promise<Reach> {
  authorizeKey(ctx, "administer");
  const agent = requireAgent(ctx, agentId);
  const { id, exec } = agent;
  const [standing, secrets] = await Promise.all([standingHosts(ctx.app, [id]), listSecrets(ctx)]);
  const allowed = [...exec.allowedHosts, ...standing.map(({ host }) => host)];
  const isClosed = (pattern: string): boolean => {
    const { host = "", port, kind } = parseHostPattern(pattern) ?? {};
    return !listsHost(allowed, { host: kind === "below" ? `any.${host}` : host, port: port ?? 443 });
  };
  return {
    unconfined: await whyUnconfined(ctx.app, agent),
    allowedHosts: exec.allowedHosts,
    approvedHosts: standing.map(({ id: standingId, host, askerName }) => ({ id: standingId, host, askerName })),
    secrets: secrets.items
      .filter((secret) => isGranted(secret, id))
      .map((secret) => ({ ...secret, closedHosts: secret.hosts.filter(isClosed) })),
  };
}

async function whyUnconfined(app: App, agent: AgentConfig): Promise<string | null> {
  const { sandbox, exec } = agent;
  if (sandbox.mode !== "off" && hasOwnNetwork(agent))
    return `Its containers are on Docker's network "${sandbox.docker.network}". No list of hosts holds there, and they get no secret.`;
  const confined = exec.ask === "elevated" && !holdsGatewaysFiles(app, agent) && !(await systemObstacle(app));
  return confined || sandbox.mode === "all"
    ? null
    : "Its commands outside a container run on the host, where they can reach every host and file.";
}

/** What commands were refused lately, and would be still. Newest first. */
export async function listBlockedHosts(
  ctx: Ctx,
  { agentId }: { agentId?: string | undefined },
): Promise<{ items: BlockedHost[] }> {
  authorizeKey(ctx, "administer");
  const { app } = ctx;
  const { agents } = app.config.current;
  const refusals = q
    .selectFrom("auditEntries")
    .select(["at", "target", "agentId", "asker", "sessionKey", "arguments"])
    .where("action", "=", "network.connect")
    .where("outcome", "=", "denied")
    .where("at", ">", secondsFromNow(-BLOCKED_DAYS * 86_400))
    .$if(agentId !== undefined, (query) => query.where("agentId", "=", agentId as string))
    .orderBy("id", "desc")
    .limit(ROWS_READ);
  const [rows, standing] = await Promise.all([app.db.list(refusals), standingHosts(app, [...agents.keys()])]);
  const found = new Map<string, BlockedHost>();
  for (const row of rows) {
    const [agent, details] = [agents.get(row.agentId ?? ""), row.arguments as BlockedArguments | null];
    // An incognito session's rows have no details.
    if (!agent || !details || (!details.byOwner && row.asker === null)) continue;
    const { missing: host, byOwner, count } = details;
    const asker = byOwner ? null : row.asker;
    const key = JSON.stringify([agent.id, host, asker]);
    const known = found.get(key);
    if (known) known.count += count;
    else {
      const last = {
        lastAt: row.at,
        sessionKey: row.sessionKey ?? "",
        resolvedFrom: host === row.target ? null : row.target,
      };
      found.set(key, { agentId: agent.id, host, asker, askerName: null, isPrivate: isPrivate(host), count, ...last });
    }
  }
  const items = [...found.values()].filter(({ agentId: id, host, asker }) => {
    const own = standing.filter((each) => each.agentId === id && each.asker === asker).map((each) => each.host);
    return !isOpen([...(agents.get(id)?.exec.allowedHosts ?? []), ...own], host);
  });
  const names = await askerNames(
    app,
    items.flatMap(({ asker }) => asker ?? []),
  );
  return { items: items.map((item) => ({ ...item, askerName: item.asker && names(item.asker) })) };
}

/** Always allows a host, as if a command had asked for it. It needs no change to a config that may be a file. */
export async function allowHost(ctx: Ctx, input: AllowHostInput): Promise<{ id: string }> {
  authorizeKey(ctx, "administer");
  const { id: agentId } = requireAgent(ctx, input.agentId);
  const host = oneHost(input.host);
  if (!host) throw new MusterError("invalid_request", `host: ${NOT_ONE_HOST}.`);
  const { asker = null } = input;
  const askerName = asker && (await askerNames(ctx.app, [asker]))(asker);
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const standing = { agentId, subject: hostSubject(host), asker, askerName, byOwner: asker === null };
    const id = remember(ctx.actor.principal, tx, standing, undefined);
    writeAudit(ctx, tx, { action: "approval.allow", target: id, agentId, arguments: { host, asker } });
    return { id };
  });
}

/** A key's name. Any other asker goes by its id. */
async function askerNames(app: App, askers: string[]): Promise<(asker: string) => string> {
  const ids = askers.map((asker) => asker.replace(/^key:/, ""));
  const keys = await app.db.query(q.selectFrom("apiKeys").select(["id", "name"]).where("id", "=", anyOf(ids)));
  return (asker) => keys.find(({ id }) => asker === `key:${id}`)?.name ?? asker;
}
