import type { RunEvent, Task } from "@muster/client";
import { Command } from "commander";
import { readText, wholeNumber, withJson } from "../command.ts";
import { type Api, withStreams } from "../connect.ts";
import { EXIT, Failure, requireSuccess } from "../failure.ts";
import { asciiJson, safeJson } from "../safe-text.ts";
import { shorten } from "../table.ts";
import { note, print, printJson, write } from "../terminal.ts";
import { noteApproval, whileWaiting } from "../waiting.ts";

interface Options {
  message: string;
  agent?: string;
  session: string;
  model?: string;
  idempotencyKey?: string;
  timeout?: number;
  wait: boolean;
  json?: boolean;
}

export function agentCommand(): Command {
  return withJson(new Command("agent"))
    .description("send a message to an agent, and stream its reply")
    .requiredOption("-m, --message <text>", "what to say; - reads stdin")
    .option("--agent <id>", "by default, the default agent")
    .option("--session <name>", "a name within the agent, or a whole session key", "main")
    .option("--model <model>", "the session's model from now on; \"default\" returns to the agent's")
    .option("--idempotency-key <key>", "a repeat with this key follows the first task, and starts no other")
    .option("--timeout <seconds>", "stop waiting after this long", wholeNumber)
    .option("--no-wait", "print the task's id once it is accepted")
    .action(converse);
}

async function converse(options: Options): Promise<void> {
  const { model, idempotencyKey, json } = options;
  const message = options.message === "-" ? readText("-") : options.message;
  await withStreams(async (client) => {
    const sessionKey = await sessionKeyOf(client.api, options);
    await whileWaiting(options.timeout, async (waiting) => {
      const run = await client.send({ sessionKey, message, model, idempotencyKey, source: "cli" }, waiting);
      waiting.taskId = run.taskId;
      if (!options.wait) return json ? printJson({ taskId: run.taskId, sessionKey }) : print(run.taskId);
      const reply = replyPrinter();
      for await (const event of run) {
        waiting.alive();
        if (!json) reply(event);
        showProgress(event);
        if (event.type !== "end") continue;
        if (json) printJson(event.task);
        requireSuccess(event.task);
      }
    });
  });
}

async function sessionKeyOf(api: Api, { agent, session }: Options): Promise<string> {
  const { items } = await api.agents.list.query();
  const named = agent?.toLowerCase();
  if (session.startsWith("agent:")) {
    if (!named || session.toLowerCase().startsWith(`agent:${named}:`)) return session;
    throw new Failure(`The session ${session} is not of the agent "${named}".`, EXIT.usage);
  }
  const id = named ?? (items.length === 1 ? items[0] : items.find((each) => each.isDefault))?.id;
  if (id && items.some((each) => each.id === id)) return `agent:${id}:${session}`;
  const known = items.map((each) => each.id).join(", ") || "none";
  throw new Failure(`${id ? `This key has no agent "${id}"` : "Choose an agent with --agent"}. Its agents: ${known}.`);
}

/** Each message ends its line. */
function replyPrinter(): (event: RunEvent) => void {
  let text = "";
  let last = "";
  const owed = ({ status, result }: Task): string | null =>
    status === "succeeded" && result?.replace(/\s/g, "") !== last.replace(/\s/g, "") ? result : null;
  return (event) => {
    if (event.type === "text") {
      text += event.text;
      write("stdout", event.text);
    } else if (event.type === "message" || event.type === "restart" || event.type === "end") {
      if (text && !text.endsWith("\n")) write("stdout", "\n");
      if (text) last = text;
      text = "";
      // A run that yields has a reply which no message holds.
      const rest = event.type === "end" && owed(event.task);
      if (rest) print(rest);
    }
  };
}

function showProgress(event: RunEvent): void {
  if (event.type === "restart") note("[The reply starts again.]");
  else if (event.type === "toolCall") note(`[${event.call.name}] ${shorten(safeJson(event.call.arguments), 120)}`);
  else if (event.type === "toolResult" && event.result.isError) note(`[${event.result.toolName} failed]`);
  else if (event.type === "status" && event.task.waitingOn && event.task.waitingOn !== "approval") {
    note(`[Waiting for a ${event.task.waitingOn}.]`);
  } else if (event.type === "approval") {
    const { id, status, subject } = event.approval;
    if (status === "pending") noteApproval(id, asciiJson(subject));
    else note(`[Approval: ${status}.]`);
  }
}
