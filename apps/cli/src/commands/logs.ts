import { type Activity, type Client, errorOf } from "@muster/client";
import { Command } from "commander";
import { AgentLog, type LogLine } from "../agent-log.ts";
import { helpText, wholeNumber } from "../command.ts";
import { withGateway, withStreams } from "../connect.ts";
import { Failure } from "../failure.ts";
import { oneLine, safeJson } from "../safe-text.ts";
import { print } from "../terminal.ts";

interface Options {
  agent?: string;
  follow?: boolean;
  limit: number;
  json?: boolean;
}

export function logsCommand(): Command {
  return new Command("logs")
    .description(
      helpText(
        "what agents did on any gateway of the fleet: tasks and, for admins, tool calls and the audit trail",
        "It reads the ledger in Postgres, and `--follow` outlasts restarts. A gateway's own log is its stderr.",
      ),
    )
    .option("--agent <id>", "only this agent")
    .option("-f, --follow", "go on printing until interrupted")
    .option("-n, --limit <n>", "how many earlier lines, at most 200", wholeNumber, 50)
    .option("--json", "print a line of JSON for each")
    .action(showLogs);
}

async function showLogs({ agent, follow, limit, json }: Options): Promise<void> {
  const show = (line: LogLine): void =>
    print(json ? safeJson(line) : oneLine([line.at, line.sessionKey ?? "-", line.event, line.text].join("  ")));
  async function read(client: Client): Promise<void> {
    const { api } = client;
    const [{ you }, agents] = await Promise.all([api.system.info.query(), api.agents.list.query()]);
    const log = new AgentLog(api, agent, you.role === "admin");
    const lines = await log.latest(limit);
    if (agent && lines.length === 0 && !agents.items.some(({ id }) => id === agent.toLowerCase())) {
      throw new Failure(`This key has no agent "${agent}".`);
    }
    lines.forEach(show);
    if (!follow) return;
    for await (const { changed } of client.iterate<Activity>((observer) =>
      api.system.activity.subscribe(undefined, observer),
    )) {
      if (!changed.includes("tasks") && !changed.includes("audit")) continue;
      try {
        (await log.fresh()).forEach(show);
      } catch (error) {
        // A gateway that comes back says that everything changed, and nothing is marked as read until then.
        if (errorOf(error).type !== "unavailable") throw error;
      }
    }
  }
  await (follow ? withStreams(read, Infinity) : withGateway(read));
}
