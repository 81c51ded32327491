import { randomBytes } from "node:crypto";
import type { Automation, Schedule } from "@muster/client";
import { Command, Option } from "commander";
import { answers, listOf, paged, type Paging, wholeNumber } from "../command.ts";
import type { Api } from "../connect.ts";
import { EXIT, Failure } from "../failure.ts";
import { printFields, printTable, time } from "../table.ts";
import { print } from "../terminal.ts";

interface Creation {
  message: string;
  agent?: string;
  cron?: string;
  timeZone?: string;
  every?: number;
  at?: string;
  webhook?: "github" | "bearer" | "standard";
  filter?: string[];
  secretEnv?: string;
  to?: string;
  session?: string;
  timeout?: number;
}

export function automationsCommand(): Command {
  const automations = new Command("automations").description("work on a schedule or a webhook");
  answers(
    paged(listOf(automations, "each with its next time")),
    (api, paging: Paging) => api.automations.list.query(paging),
    (page) =>
      printTable(page, {
        id: (each) => each.id,
        name: (each) => each.name,
        agent: (each) => each.agentId,
        state: (each) => each.state,
        next: (each) => time(each.nextAt),
        last: (each) => each.lastFiring?.task?.status ?? each.lastFiring?.outcome,
      }),
  );
  answers(
    automations
      .command("create <name>")
      .description("send a message on a schedule, or when a webhook is posted")
      .requiredOption("-m, --message <text>", "what to say each time")
      .option("--agent <id>", "by default, the default agent")
      .addOption(new Option("--cron <expression>", 'such as "0 9 * * 1-5"').conflicts(["every", "at"]))
      .addOption(new Option("--time-zone <zone>", "for --cron; UTC by default").conflicts(["every", "at"]))
      .addOption(new Option("--every <seconds>", "at this interval").argParser(wholeNumber).conflicts("at"))
      .option("--at <time>", "once, such as 2030-01-31T09:00:00Z")
      .addOption(
        new Option("--webhook <auth>", "when a service posts to it")
          .choices(["github", "bearer", "standard"])
          .conflicts(["cron", "every", "at"]),
      )
      .option("--filter <path=value...>", "for --webhook, such as event=issues payload.action=opened,reopened")
      .option(
        "--secret-env <name>",
        "the variable that holds the webhook's secret; without it, one is made and printed",
      )
      .option("--to <chat>", "where results go: a conversation's reference, or a channel and chat such as telegram:42")
      .option("--session <key>", "run in this session, not in a fresh one each time")
      .option("--timeout <seconds>", "stop a firing that takes longer", wholeNumber),
    create,
    ({ id, nextAt, hookPath, secret }) =>
      printFields(hookPath ? { id, path: hookPath, secret } : { id, next: time(nextAt) }),
  );
  answers(
    automations.command("run <id>").description("fire it now, and print its task's id"),
    (api, id: string) => api.automations.run.mutate({ id }),
    ({ taskId }) => print(taskId),
  );
  for (const verb of ["pause", "resume"] as const) {
    answers(
      automations.command(`${verb} <id>`).description(`${verb} its schedule`),
      (api, id: string) => api.automations[verb].mutate({ id }),
      ({ state, nextAt }) => printFields({ state, next: time(nextAt) }),
    );
  }
  answers(
    automations.command("remove <id>").description("delete it"),
    (api, id: string) => api.automations.remove.mutate({ id }),
    () => print("Removed."),
  );
  return automations;
}

async function create(
  api: Api,
  name: string,
  options: Creation,
): Promise<Automation & { secret?: string | undefined }> {
  const { message, agent: agentId, webhook, secretEnv, to, session: sessionKey, timeout: timeoutSeconds } = options;
  const given = secretEnv && process.env[secretEnv];
  if (secretEnv && !given) throw new Failure(`The variable ${secretEnv} is not set.`, EXIT.usage);
  const made = webhook && !given ? `whsec_${randomBytes(24).toString("base64")}` : undefined;
  const schedule = scheduleOf(options);
  const chat = to ? await findChat(api, to, agentId) : { agentId, conversationRef: null };
  const settings = { name, message, schedule, sessionKey, timeoutSeconds, secret: given ?? made };
  const saved = await api.automations.create.mutate({
    ...settings,
    agentId: chat.agentId,
    conversationRef: chat.conversationRef,
  });
  return { ...saved, secret: made };
}

async function findChat(
  api: Api,
  to: string,
  agentId: string | undefined,
): Promise<{ agentId: string | undefined; conversationRef: string }> {
  const [, channel, peerId] = /^(\w+):(.+)$/.exec(to) ?? [];
  if (!peerId) return { agentId, conversationRef: to };
  const { items } = await api.conversations.list.query({ agentId, channel, query: peerId, limit: 200 });
  const [found, ...others] = items.filter((each) => each.peerId === peerId && !each.threadId);
  if (!found)
    throw new Failure(
      `No chat ${peerId} on ${channel} has written yet. Send the bot a message there first, or give the reference that the Conversations page shows.`,
      EXIT.usage,
    );
  if (others.length === 0) return found;
  const choices = [found, ...others].map(
    (each) => `${each.conversationRef} (agent ${each.agentId}, account ${each.account})`,
  );
  throw new Failure(`Several conversations have that chat. Give one as --to: ${choices.join(", ")}.`, EXIT.usage);
}

function scheduleOf({ cron, timeZone = "UTC", every, at, webhook, filter = [] }: Creation): Schedule {
  if (webhook) return { kind: "webhook", auth: webhook, filter: Object.fromEntries(filter.map(conditionOf)) };
  if (filter.length > 0) throw new Failure("--filter is for --webhook.", EXIT.usage);
  if (cron !== undefined) return { kind: "cron", expression: cron, timeZone };
  if (every !== undefined) return { kind: "interval", everySeconds: every };
  if (at !== undefined) return { kind: "once", at };
  throw new Failure("Give a schedule: --cron, --every, --at or --webhook.", EXIT.usage);
}

function conditionOf(text: string): [string, string[]] {
  const [, path, values] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!path) throw new Failure(`--filter: write "${text}" as path=value.`, EXIT.usage);
  return [path, (values ?? "").split(",")];
}
