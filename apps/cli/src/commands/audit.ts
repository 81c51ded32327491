import type { AuditFilter } from "@muster/client";
import { Command } from "commander";
import { answers, moment, paged, type Paging } from "../command.ts";
import { printTable, shorten, time } from "../table.ts";
import { note } from "../terminal.ts";

type Options = Paging &
  Pick<AuditFilter, "action" | "outcome" | "principal" | "target" | "since" | "until"> & {
    agent?: string;
    session?: string;
    task?: string;
  };

export function auditCommand(): Command {
  const audit = new Command("audit")
    .description("who did what, newest first")
    .argument("[words...]", "words of the arguments, the target or a name")
    .option("--action <action>", "such as tool.call or config.change")
    .option("--outcome <outcome>", "such as ok, denied or error")
    .option("--principal <id>", "the actor or the asker, such as key:<id> or person:<id>")
    .option("--target <target>", "such as a tool's name")
    .option("--agent <id>", "only this agent")
    .option("--session <key>", "only this session")
    .option("--task <id>", "only this task")
    .option("--since <time>", "a date, a time, or an age such as 2h or 7d", moment)
    .option("--until <time>", "likewise", moment);
  answers(
    paged(audit),
    (api, words: string[], { agent, session, task, ...filter }: Options) =>
      api.audit.list.query({
        ...filter,
        search: words.join(" ") || undefined,
        agentId: agent,
        sessionKey: session,
        taskId: task,
      }),
    (page) => {
      printTable(page, {
        at: (entry) => time(entry.at),
        actor: ({ actorName, askerName }) => (askerName ? `${actorName} for ${askerName}` : actorName),
        action: (entry) => entry.action,
        outcome: (entry) => entry.outcome,
        what: (entry) => shorten(entry.summary),
        reason: (entry) => shorten(entry.reason ?? ""),
      });
      if (page.searchedTo) note(`The search came back to ${time(page.searchedTo)}. Add: --cursor ${page.nextCursor}`);
    },
  );
  return audit;
}
