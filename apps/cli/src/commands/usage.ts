import { cacheHitRate } from "@muster/protocol";
import type { UsageInput } from "@muster/client";
import { Command, Option } from "commander";
import { answers, moment } from "../command.ts";
import { dollars, printTable, time } from "../table.ts";

type Options = Omit<UsageInput, "agentId"> & { agent?: string };

export function usageCommand(): Command {
  const usage = new Command("usage").description("what model calls cost, and the budgets");
  answers(
    usage
      .command("summary", { isDefault: true })
      .description("calls, tokens and cost; by default, of the last 7 days")
      .addOption(
        new Option("--by <what>", "what each row stands for")
          .choices(["agent", "model", "key", "person", "team"])
          .default("agent"),
      )
      .addOption(new Option("--interval <step>", "a row for each").choices(["hour", "day"]))
      .option("--agent <id>", "only this agent")
      .option("--since <time>", "a date, a time, or an age such as 2h or 30d", moment)
      .option("--until <time>", "likewise", moment),
    (api, { agent, ...input }: Options) => api.usage.summary.query({ ...input, agentId: agent }),
    (page) =>
      printTable(page, {
        ...(page.items[0]?.at && { from: (row) => time(row.at) }),
        name: (row) => row.label ?? row.name,
        calls: (row) => row.calls,
        failed: (row) => row.failedCalls,
        input: (row) => row.usage.inputTokens,
        output: (row) => row.usage.outputTokens,
        "cache read": (row) => row.usage.cacheReadTokens,
        "cache write": (row) => row.usage.cacheWriteTokens,
        "cache hits": (row) => cacheHitRate(row.usage),
        cost: dollars,
      }),
  );
  answers(
    usage.command("budgets").description("each budget for a day or a month, and how much of it is spent"),
    (api) => api.usage.budgets.query(),
    (page) =>
      printTable(page, {
        for: (budget) => budget.holder,
        setting: (budget) => budget.rule,
        used: ({ used }) => Number(used.toFixed(4)),
        limit: (budget) => budget.limit,
        resets: (budget) => time(budget.resetsAt),
      }),
  );
  return usage;
}
