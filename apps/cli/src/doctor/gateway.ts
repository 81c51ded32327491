import type { Agent, SystemInfo } from "@muster/client";
import { roleMay } from "@muster/protocol";
import type { Api } from "../connect.ts";
import { failed, type Finding, passed, warned } from "./finding.ts";
import { checkAbilities, checkModel, checkSpending, probeModel } from "./models.ts";
import { checkSignIn } from "./sign-in.ts";
import { checkHost, checkPolicy, checkSkills } from "./tools.ts";
import { checkWork } from "./work.ts";

export interface Focus {
  agent?: string;
  probe?: boolean;
}

export async function checkGateway(api: Api, focus: Focus): Promise<Finding[]> {
  const [{ you, config }, { items }] = await Promise.all([api.system.info.query(), api.agents.list.query()]);
  const agents = items.filter(({ id }) => id === (focus.agent?.toLowerCase() ?? id));
  const isAdmin = you.role === "admin";
  const providers = isAdmin ? (await api.providers.list.query()).items : [];
  const mayRead = roleMay(you.role, "read");
  const budgets = mayRead ? (await api.usage.budgets.query()).items : [];
  const models = mayRead ? (await api.models.list.query()).items : [];

  async function checkAgent(agent: Agent): Promise<Finding[]> {
    if (!mayRead) return checkModel(agent, providers);
    const groups = await Promise.all([
      isAdmin && focus.probe ? probeModel(api, agent) : [],
      isAdmin ? checkHost(api, agent) : [],
      you.role === "viewer" ? [] : checkPolicy(api, agent),
      checkSkills(api, agent),
      checkWork(api, agent),
    ]);
    return [
      ...checkModel(agent, providers),
      ...checkAbilities(agent, models),
      ...groups.flat(),
      ...checkSpending(agent, budgets, config?.path ?? null),
    ];
  }

  const findings = config
    ? [...checkConfig(config), ...(await checkSignIn(api))]
    : [
        warned(
          "access",
          `The key's role is ${you.role}, so some checks were left out.`,
          "Set MUSTER_KEY to an admin key.",
        ),
      ];
  if (agents.length === 0) {
    findings.push(
      failed("agents", `This key has no agent${focus.agent ? ` "${focus.agent}"` : ""}.`, "See: muster agents list"),
    );
  }
  for (const agent of agents)
    findings.push(...(await checkAgent(agent)).map((each) => ({ ...each, agentId: agent.id })));
  return findings;
}

function checkConfig({ path, error, warnings }: NonNullable<SystemInfo["config"]>): Finding[] {
  return [
    error
      ? failed("config", `The latest change was refused, and the last good config serves: ${error}`, `Correct ${path}.`)
      : passed("config", `${path ?? "The managed config"} is in force.`),
    ...warnings.map((warning) => warned("config", warning, "Change or remove that setting.")),
  ];
}
