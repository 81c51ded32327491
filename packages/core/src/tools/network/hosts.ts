// Which hosts a piece of work may reach.
import { isIP } from "node:net";
import type { ApprovalSubject } from "@muster/protocol";
import type { App, Rights } from "../../kernel/context.ts";
import { allowsAddress, formatTarget, listsHost, parseHostPattern } from "../../kernel/network.ts";
import { anyOf, now, q } from "../../kernel/sql.ts";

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
): Promise<{ id: string; agentId: string; asker: string | null; askerName: string | null; host: string }[]> {
  const rows = await app.db.query(
    q
      .selectFrom("standingApprovals")
      .select(["id", "agentId", "asker", "askerName", "subject"])
      .where("agentId", "=", anyOf(agentIds))
      .where((eb) => eb.or([eb("expiresAt", "is", null), eb("expiresAt", ">", now)]))
      .orderBy("createdAt"),
  );
  return rows.flatMap(({ subject: { host }, ...row }) => (host === undefined ? [] : [{ ...row, host }]));
}

export async function standingHostsOf(app: App, { agentId, rights }: Work): Promise<string[]> {
  if (rights.trust !== "owner" && rights.asker === null) return [];
  const asker = rights.trust === "owner" ? null : rights.asker;
  return (await standingHosts(app, [agentId])).filter((row) => row.asker === asker).map(({ host }) => host);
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
