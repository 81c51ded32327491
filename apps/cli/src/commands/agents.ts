import { Command } from "commander";
import { answers, jsonObject, listOf } from "../command.ts";
import { printTable } from "../table.ts";
import { printJson } from "../terminal.ts";
import { printRevision } from "./config.ts";

interface Settings {
  model?: string;
  workspace?: string;
  settings?: Record<string, unknown>;
}

export function agentsCommand(): Command {
  const agents = new Command("agents").description("the agents and their settings");
  answers(
    listOf(agents, "the agents that this key may use"),
    (api) => api.agents.list.query(),
    (page) =>
      printTable(page, {
        id: (agent) => agent.id,
        default: (agent) => agent.isDefault,
        model: (agent) => agent.model,
        sandbox: (agent) => agent.sandboxMode,
        workspace: (agent) => agent.workspace,
        problem: (agent) => agent.modelProblem,
      }),
  );
  answers(
    agents.command("show <id>").description("an agent's own settings"),
    (api, agentId: string) => api.agents.settings.query({ agentId }),
    ({ settings }) => printJson(settings),
  );
  for (const [verb, description] of [
    ["create", "add an agent"],
    ["update", "change an agent's settings"],
  ] as const) {
    answers(
      agents
        .command(`${verb} <id>`)
        .description(description)
        .option("--model <model>", "such as provider/model")
        .option("--workspace <path>", "a folder on the gateway")
        .option("--settings <json>", "any other settings; - reads stdin", jsonObject),
      (api, id: string, { settings, ...named }: Settings) =>
        api.agents[verb].mutate({ id, settings: { ...settings, ...named } }),
      printRevision,
    );
  }
  answers(
    agents.command("remove <id>").description("remove an agent from the config"),
    (api, id: string) => api.agents.remove.mutate({ id }),
    printRevision,
  );
  answers(
    agents.command("skills <id>").description("an agent's skills, and what each lacks"),
    (api, agentId: string) => api.skills.list.query({ agentId }),
    (page) =>
      printTable(page, {
        name: (skill) => skill.name,
        problem: (skill) => skill.error ?? skill.unmet ?? skill.notes,
        description: (skill) => skill.description,
      }),
  );
  return agents;
}
