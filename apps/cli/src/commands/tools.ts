import { Command } from "commander";
import { answers, listOf } from "../command.ts";
import { printTable, shorten } from "../table.ts";
import { addInvoke } from "./tools-invoke.ts";

interface Scope {
  agent?: string;
  session?: string;
}

function scoped(command: Command): Command {
  return command
    .option("--agent <id>", "by default, the default agent")
    .option("--session <key>", "act as this session; by default, your own");
}

export function toolsCommand(): Command {
  const tools = new Command("tools").description("call an agent's tools directly");
  answers(
    scoped(listOf(tools, "what this key can invoke; --json has their parameters")),
    (api, { agent, session }: Scope) => api.tools.list.query({ agentId: agent, sessionKey: session }),
    ({ tools: items }) =>
      printTable({ items }, { name: (tool) => tool.name, description: (tool) => shorten(tool.description, 100) }),
  );
  addInvoke(scoped(tools.command("invoke")));
  answers(
    scoped(tools.command("explain [tool]"))
      .description("whether a tool is allowed, and by which rule")
      .option("--key <id>", "answer for another key")
      .option("--via <caller>", "who would call it: direct, or model for a run's own calls"),
    (api, tool: string | undefined, { agent, session, key, via }: Scope & { key?: string; via?: "direct" | "model" }) =>
      api.tools.explain.query({ tool, agentId: agent, sessionKey: session, keyId: key, via }),
    (page) =>
      printTable(page, {
        tool: (decision) => decision.tool,
        allowed: (decision) => decision.allowed,
        rule: (decision) => decision.rule,
        reason: (decision) => decision.reason,
      }),
  );
  return tools;
}
