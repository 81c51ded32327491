// Whether somebody has always allowed what a call is about to do.
import { isDeepStrictEqual } from "node:util";
import { type Approval, type ApprovalSubject, kindOfSubject } from "@muster/protocol";
import { standingServes } from "../../access/approvers.ts";
import { type App, perApp } from "../../kernel/context.ts";
import { fingerprint } from "../../kernel/digest.ts";
import { aliased, now, q } from "../../kernel/sql.ts";
import type { Reader } from "../../kernel/transaction.ts";
import type { CallSite } from "../tool.ts";
import { startsWithPrefix } from "./prefix.ts";

/** The tool whose subject is a script. Another's, such as the input to a process, only looks like one. */
export const SHELL_TOOL = "bash";

const s = aliased<"standingApprovals", "standingApprovals">();

export type Standing = Pick<Approval, "agentId" | "subject" | "asker" | "byOwner"> & { prefix?: true };

/** The owners have one standing approval together, and other askers each their own. */
export function standingId({ agentId, subject, asker, byOwner, prefix }: Standing): string {
  return fingerprint({ agentId, subject: lasting(subject), ...(!byOwner && { asker }), ...(prefix && { prefix }) });
}

/** A host is always allowed for every command, whichever asked for it. */
export function lasting(subject: ApprovalSubject): ApprovalSubject {
  return subject.host === undefined ? subject : { ...subject, command: subject.host };
}

export function remembersAt({ rights }: CallSite, subject: ApprovalSubject): boolean {
  const kind = kindOfSubject(subject);
  if (kind === "file" || (kind === "command" && rights.leastAsk === "always")) return false;
  return rights.trust === "owner" || rights.asker !== null;
}

/** The name of whoever always allowed this, or null if nobody has. */
export async function standingApprover(
  app: App,
  reader: Reader,
  site: CallSite,
  tool: string,
  subject: ApprovalSubject,
): Promise<string | null> {
  if (!remembersAt(site, subject)) return null;
  const { asker, trust } = site.rights;
  const [agentId, byOwner] = [site.agent.id, trust === "owner"];
  const stored = await reader.query(
    q
      .selectFrom("standingApprovals")
      .select(["prefix", "subject", "createdBy", "createdById"])
      .where("agentId", "=", agentId)
      .where("asker", "is not distinct from", byOwner ? null : asker)
      .where(s.or([s("id", "=", standingId({ agentId, subject, asker, byOwner })), s.ref("prefix")]))
      .where(s.or([s("expiresAt", "is", null), s("expiresAt", ">", now)])),
  );
  const rows = stored.filter(await standingServes(app, reader, agentId, site.rights));
  const exact = rows.find(({ prefix }) => !prefix);
  if (exact || tool !== SHELL_TOOL) return exact?.createdBy ?? null;
  const here = rows.filter((row) => isDeepStrictEqual({ ...row.subject, command: subject.command }, subject));
  for (const [approver, theirs] of Map.groupBy(here, (row) => row.createdBy)) {
    const prefixes = theirs.map((row) => row.subject.command);
    if (await startsWithPrefix(subject.command, prefixes)) return approver;
  }
  return null;
}

/** Most agents have none, and their commands should not pay a query to learn that. */
const agentsWithStanding = perApp((app) => {
  let known: Promise<Set<string>> | undefined;
  const forget = (): void => (known = undefined);
  app.bus.on("changed", "approvals", forget);
  app.bus.on("resync", null, forget);
  return (): Promise<Set<string>> => {
    if (known) return known;
    const rows = app.db.query(q.selectFrom("standingApprovals").select("agentId").distinct());
    rows.catch(forget);
    return (known = rows.then((found) => new Set(found.map(({ agentId }) => agentId))));
  };
});

/** Whether this command may run on the host with nobody asked. */
export async function isAlwaysAllowed(app: App, site: CallSite, subject: ApprovalSubject): Promise<boolean> {
  const agents = await agentsWithStanding(app)();
  return agents.has(site.agent.id) && (await standingApprover(app, app.db, site, SHELL_TOOL, subject)) !== null;
}
