// Which hosts a piece of work may reach.
import { standingServes } from "../../access/approvers.ts";
import { isIP } from "node:net";
import type { ApprovalSubject } from "@muster/protocol";
import type { AgentConfig } from "../../kernel/config.ts";
import type { App, Rights } from "../../kernel/context.ts";
import { allowsAddress, formatTarget, listsHost, parseHostPattern } from "../../kernel/network.ts";
import { anyOf, now, q } from "../../kernel/sql.ts";
import { secretsOf } from "../../secrets/store.ts";
import type { CallSite, ToolContext } from "../tool.ts";

export interface Work {
  agentId: string;
  rights: Pick<Rights, "asker" | "trust" | "through">;
}

/** `command` is what the host is wanted for. A standing approval has the host itself there. */
export function hostSubject(host: string, command = host): ApprovalSubject {
  return { host, command, env: {}, workdir: "" };
}

/** The list of the work's agent, and those of the agents that handed the work on. A host must be on all of them. */
export function configuredLists(app: App, { agentId, rights }: Work): { agentId: string; hosts: string[] }[] {
  const { agents } = app.config.current;
  return [...new Set([agentId, ...(rights.through ?? [])])].map((id) => ({
    agentId: id,
    hosts: agents.get(id)?.exec.allowedHosts ?? [],
  }));
}

/** The hosts that somebody has always allowed. `asker` is null where that serves the agent's owners. */
export async function standingHosts(
  app: App,
  agentIds: string[],
): Promise<
  {
    id: string;
    agentId: string;
    asker: string | null;
    askerName: string | null;
    createdById: string | null;
    host: string;
  }[]
> {
  const rows = await app.db.query(
    q
      .selectFrom("standingApprovals")
      .select(["id", "agentId", "asker", "askerName", "createdById", "subject"])
      .where("agentId", "=", anyOf(agentIds))
      .where((eb) => eb.or([eb("expiresAt", "is", null), eb("expiresAt", ">", now)]))
      .orderBy("createdAt"),
  );
  return rows.flatMap(({ subject: { host }, ...row }) => (host === undefined ? [] : [{ ...row, host }]));
}

export async function standingHostsOf(app: App, { agentId, rights }: Work): Promise<string[]> {
  if (rights.trust !== "owner" && rights.asker === null) return [];
  const asker = rights.trust === "owner" ? null : rights.asker;
  const serves = await standingServes(app, app.db, agentId, rights);
  return (await standingHosts(app, [agentId]))
    .filter((row) => row.asker === asker && serves(row))
    .map(({ host }) => host);
}

export const NOT_ONE_HOST = "write one host, such as example.com or example.com:443";

/** The one spelling of a host that a person can be asked for. Null for a wildcard, a range or anything else. */
export function oneHost(written: string): string | null {
  const { kind, host = "", port = null } = parseHostPattern(written) ?? {};
  if (kind !== "name") return null;
  return port === null ? host : formatTarget({ host, port });
}

/** Whether the list lets a command reach this host, as far as can be told without looking it up. */
export function isOpen(list: string[], written: string): boolean {
  const { host = "", port } = parseHostPattern(written) ?? {};
  // No entry with a port of its own fits port 0, so a host without one is open only if all of its ports are.
  const target = { host, port: port ?? 0 };
  const address = host === "localhost" ? "127.0.0.1" : isIP(host) && host;
  return listsHost(list, target) && (!address || allowsAddress(list, target, address));
}

/** Returns once a person has allowed each host that the config does not. The list is what the command may reach besides. */
export async function approveHosts({ ctx, approve }: ToolContext, hosts: string[], command: string): Promise<string[]> {
  const lists = configuredLists(ctx.app, ctx.actor);
  const wanted = [...new Set(hosts.flatMap((host) => oneHost(host) ?? []))];
  const lacking = wanted.filter((host) => !lists.every((list) => isOpen(list.hosts, host)));
  for (const host of lacking) await approve(hostSubject(host, command));
  return lacking;
}

/** A container that has a network of Docker's goes by that, and has no proxy. */
export function hasOwnNetwork({ sandbox }: AgentConfig): boolean {
  return (sandbox.docker.network ?? "none") !== "none";
}

/** What a model that has `bash` must know of its hosts and secrets. */
export function describeNetwork(app: App, { agent, rights }: CallSite, confined: boolean): string | null {
  if (rights.sandboxed && hasOwnNetwork(agent)) return null;
  const { allowedHosts } = agent.exec;
  const secrets = secretsOf(app, { ...rights, agentId: agent.id }).filter(({ hosts }) => hosts.length > 0);
  const named = secrets.map(({ name, hosts }) => `$${name} (${hosts.join(", ")})`).join("; ");
  const sentences = [
    (confined || rights.sandboxed) &&
      `Commands reach only these hosts, through an HTTP proxy: ${allowedHosts.join(", ") || "none"}. To ask a person for another, name it in hosts.`,
    named &&
      `Secrets: ${named}. Each variable holds a placeholder, which becomes the real value in the headers and URL of a request to its hosts.`,
  ];
  return sentences.filter(Boolean).join(" ") || null;
}
