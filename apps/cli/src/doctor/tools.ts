import type { Agent, AuditEntry } from "@muster/client";
import { shellWord } from "@muster/protocol";
import type { Api } from "../connect.ts";
import { failed, type Finding, passed, warned } from "./finding.ts";

const DAY_MS = 86_400_000;
/** More than Muster's own: each is described in every request. */
const MANY_TOOLS = 40;

export async function checkPolicy(api: Api, { id: agentId }: Agent): Promise<Finding[]> {
  const { items } = await api.tools.explain.query({ agentId, via: "model" });
  const allowed = items.filter((each) => each.allowed).length;
  const explain = `muster tools explain --agent ${agentId} --via model`;
  const message = `The model may use ${allowed} of ${items.length} tools.`;
  if (allowed === 0)
    return [
      warned("policy", message, `Widen ${[...new Set(items.map(({ rule }) => rule))].join(", ")}. See: ${explain}`),
    ];
  if (allowed > MANY_TOOLS) return [warned("policy", message, "Each makes every request longer. Narrow tools.allow.")];
  return [passed("policy", message)];
}

/** What only the gateway's machine, or its audit trail, can tell. */
export async function checkHost(api: Api, { id: agentId }: Agent): Promise<Finding[]> {
  const since = new Date(Date.now() - DAY_MS).toISOString();
  const [host, denials] = await Promise.all([
    api.doctor.host.query({ agentId }),
    api.audit.list.query({ agentId, action: "tool.call", outcome: "denied", since }),
  ]);
  const denied = ({ target, reason }: Pick<AuditEntry, "target" | "reason">): Finding =>
    warned(
      "policy",
      `A call to ${target} was denied in the last day. ${reason ?? ""}`,
      `If it should run, see the rule with: muster tools explain ${shellWord(target)} --agent ${agentId}`,
    );
  return [
    ...host.items.map(({ check, message, fix }) => (fix ? failed(check, message, fix) : passed(check, message))),
    ...[...new Map(denials.items.toReversed().map((entry) => [entry.target, entry])).values()].map(denied),
  ];
}

export async function checkSkills(api: Api, { id: agentId }: Agent): Promise<Finding[]> {
  const { items } = await api.skills.list.query({ agentId });
  const problems = items.flatMap(({ name, path, error, unmet }) => {
    if (error) return warned("skills", `${name} cannot be read: ${error}`, `Correct ${path}.`);
    if (!unmet?.length) return [];
    return warned(
      "skills",
      `${name} lacks: ${unmet.join(", ")}.`,
      "Install or set that where the agent's commands run.",
    );
  });
  return problems.length > 0 ? problems : [passed("skills", `${items.length} loaded.`)];
}
