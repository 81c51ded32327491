import { type Approval, describeRequest, grantMay, kindOfSubject, MusterError, SUBJECT_KINDS } from "@muster/protocol";
import { approvalRules, type Decider, findApprovers, forbidsOwn, selvesOf } from "../../access/approvers.ts";
import { HOST_EXEC_NEEDED } from "../../access/authorize.ts";
import type { App, Rights } from "../../kernel/context.ts";
import type { Reader } from "../../kernel/transaction.ts";
import { matchesTool } from "../names.ts";
import type { CallSite } from "../tool.ts";

/** An approval as somebody finds it. */
export interface FoundApproval {
  approval: Approval;
  rights: Rights;
  seesSession: boolean;
  /** Their rights reach its session as an operator's do. */
  operates: boolean;
}

const refusal = (rule: string, message: string): MusterError => new MusterError("forbidden", message, { rule });

export function notNamed(agentId: string): MusterError {
  return refusal("approvals.approvers", `Only the approvers that agent "${agentId}" names can allow this.`);
}

/** Null if they may decide so. */
export function whyNot(
  app: App,
  { grant, selves, agents }: Decider,
  { approval, rights, operates }: FoundApproval,
  decision: "allow" | "deny",
): MusterError | null {
  const { agentId, tool, subject } = approval;
  const isNamed = agents.includes(agentId);
  if (decision === "allow") {
    if (!isNamed && approvalRules(app, agentId).approvers.length > 0) return notNamed(agentId);
    // Whoever started somebody else's work again has asked for it too.
    const isOwn = selves.includes(rights.asker ?? "") || selves.includes(`key:${rights.keyId}`);
    if (isOwn && forbidsOwn(app, agentId, rights))
      return refusal("approvals.selfApproval", "This is your own request, so somebody else must allow it.");
  }
  if (isNamed) return null;
  if (!grant || !operates || !grantMay(grant, "operate", agentId))
    return refusal("key.role", "Deciding this needs the role admin or operator.");
  if (decision === "deny") return null;
  // Where nobody is named, nobody allows what they could not do themselves.
  const action = `Allowing an agent to ${describeRequest(approval)}`;
  if (SUBJECT_KINDS[kindOfSubject(subject)].onHost)
    return grant.hostExec ? null : refusal("key.hostExec", `${action} ${HOST_EXEC_NEEDED}.`);
  const hasTool = grant.tools?.some((pattern) => matchesTool(pattern, tool)) ?? true;
  return hasTool ? null : refusal("key.tools", `${action} needs a key that has that tool.`);
}

/** The named approvers who could allow a request from here. Throws if it could only expire. */
export async function approversAt(app: App, reader: Reader, { agent, session, rights }: CallSite): Promise<string[]> {
  const { approvers: names } = approvalRules(app, agent.id);
  const notOwn = forbidsOwn(app, agent.id, rights);
  if (names.length === 0 && !(notOwn && session.incognito)) return [];
  const [named, selves] = await Promise.all([findApprovers(reader, names), selvesOf(reader, rights.asker ?? "")]);
  const able = named.filter((id) => (selves.includes(id) ? !notOwn : !session.incognito));
  if (able.length > 0) return able;
  const cause = session.incognito
    ? "nobody else may see what an incognito session asks"
    : `agent "${agent.id}" names nobody${named.length > 0 ? " else" : ""} who could give it`;
  throw refusal("approvals.approvers", `This needs somebody's approval, and ${cause}. It was not done.`);
}
