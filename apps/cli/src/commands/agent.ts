import type { RunEvent, Task } from "@muster/client";
import { Command } from "commander";
import { terminalAnswers } from "../asking.ts";
import { helpText, readText, wholeNumber, withJson } from "../command.ts";
import { withStreams } from "../connect.ts";
import { requireSuccess } from "../failure.ts";
import { sessionKeyOf } from "../find.ts";
import { asciiJson, safeJson } from "../safe-text.ts";
import { shorten } from "../table.ts";
import { note, print, printJson, write } from "../terminal.ts";
import { noteApproval, whileWaiting } from "../waiting.ts";

interface Options {
  message: string;
  agent?: string;
  session?: string;
  model?: string;
  idempotencyKey?: string;
  timeout?: number;
  wait: boolean;
  json?: boolean;
}

export function agentCommand(): Command {
  return withJson(new Command("agent"))
    .description(
      helpText(
        "send a message to an agent, and stream its reply",
        "The work is a task of kind `cli`. The reply goes on across a restart of the gateway, if that is back " +
          "within 60 s. At a terminal, the agent's questions are asked there. A wait for approval prints the " +
          "commands that decide it.",
        "Ctrl-C and `--timeout` end only the waiting, and the task goes on. `--json` prints only the final task.",
      ),
    )
    .requiredOption("-m, --message <text>", "what to say; - reads stdin")
    .option("--agent <id>", "by default, the default agent")
    .option("--session <name>", "a name within the agent, or a whole session key; by default, your own session")
    .option("--model <model>", "the session's model from now on; \"default\" returns to the agent's")
    .option("--idempotency-key <key>", "a repeat with this key follows the first task, and starts no other")
    .option("--timeout <seconds>", "stop waiting after this long", wholeNumber)
    .option("--no-wait", "print the task's id once it is accepted")
    .action(converse);
}

async function converse(options: Options): Promise<void> {
  const { model, idempotencyKey, json } = options;
  const message = options.message === "-" ? readText("-") : options.message;
  const onQuestion = options.wait && !json ? terminalAnswers() : undefined;
  await withStreams(async (client) => {
    const sessionKey = await sessionKeyOf(client.api, options);
    await whileWaiting(options.timeout, async (waiting) => {
      const run = await client.send({ sessionKey, message, model, idempotencyKey, source: "cli", onQuestion }, waiting);
      waiting.taskId = run.taskId;
      if (!options.wait) return json ? printJson({ taskId: run.taskId, sessionKey }) : print(run.taskId);
      const reply = replyPrinter();
      for await (const event of run) {
        waiting.alive();
        if (!json) reply(event);
        showProgress(event);
        if ("task" in event) waiting.report(event.task);
        if (event.type !== "end") continue;
        if (json) printJson(event.task);
        requireSuccess(event.task);
      }
    });
  });
}

/** Each reply ends its line. One that is continued, or said again after a failure, is printed as one text. */
function replyPrinter(): (event: RunEvent) => void {
  /** The reply as it stands, the part of it that is stored, and what the line holds, which cannot be taken back. */
  let [text, stored, printed] = ["", "", ""];
  let last = "";
  const owed = ({ status, result }: Task): string | null =>
    status === "succeeded" && result?.replace(/\s/g, "") !== last.replace(/\s/g, "") ? result : null;
  function endLine(): void {
    if (printed && !printed.endsWith("\n")) write("stdout", "\n");
    last = printed || last;
    printed = "";
  }
  function add(more: string): void {
    const expected = printed.slice(text.length, text.length + more.length);
    text += more;
    if (!more.startsWith(expected)) {
      endLine();
      note("[The reply starts again.]");
    }
    if (text.length <= printed.length) return;
    write("stdout", printed ? more.slice(expected.length) : text);
    printed = text;
  }
  return (event) => {
    const ending = event.type === "message" ? event.message.stopReason : event.type;
    if (event.type === "text") add(event.text);
    else if (ending === "restart") text = stored = "";
    else if (ending === "error") text = stored;
    else if (ending === "length") stored = text;
    else if (event.type === "message" || event.type === "toolCall" || event.type === "end") {
      endLine();
      text = stored = "";
      // A run that yields has a reply which no message holds.
      const rest = event.type === "end" && owed(event.task);
      if (rest) print(rest);
    }
  };
}

function showProgress(event: RunEvent): void {
  if (event.type === "toolCall") note(`[${event.call.name}] ${shorten(safeJson(event.call.arguments), 120)}`);
  else if (event.type === "toolResult" && event.result.isError) note(`[${event.result.toolName} failed]`);
  else if (event.type === "status" && (event.task.waitingOn === "task" || event.task.waitingOn === "reply")) {
    note(`[Waiting for a ${event.task.waitingOn}.]`);
  } else if (event.type === "approval") {
    const { id, status, subject } = event.approval;
    if (status === "pending") noteApproval(id, asciiJson(subject));
    else note(`[Approval: ${status}.]`);
  }
}
