import { isDeepStrictEqual } from "node:util";
import type { Client } from "@muster/client";
import { type Command, InvalidArgumentError } from "commander";
import { helpText, jsonObject, parseJson, withJson } from "../command.ts";
import { withStreams } from "../connect.ts";
import { EXIT, Failure } from "../failure.ts";
import { note, print, printJson, write } from "../terminal.ts";
import { noteApproval, whileWaiting } from "../waiting.ts";

type Arguments = Record<string, unknown>;

interface Options {
  agent?: string;
  session?: string;
  params?: Arguments;
  idempotencyKey?: string;
  dryRun?: boolean;
  json?: boolean;
}

/** What a tool that ran a command reports. */
interface Ran {
  stdout?: string;
  stderr?: string;
  exitCode?: number | null;
  timedOut?: boolean;
  truncated?: boolean;
}

export function addInvoke(command: Command): void {
  withJson(command)
    .description(
      helpText(
        "call a tool; a command's output streams, and its exit code becomes this one's",
        "Example: `muster tools invoke bash command='make test' timeoutSeconds:=600`",
      ),
    )
    .argument("<tool>")
    .argument("[parameters...]", "name=text, or name:=json", addParameter, {})
    .option("--params <json>", "the parameters as one object; - reads stdin", jsonObject)
    .option("--idempotency-key <key>", "a repeat with this key replays the first result")
    .option("--dry-run", "check and explain, and run nothing")
    .action(async (tool: string, pairs: Arguments, options: Options) => {
      try {
        await withStreams((client) => invoke(client, tool, { ...options.params, ...pairs }, options));
      } catch (error) {
        if (error instanceof Failure && error.exitCode !== EXIT.interrupted) error.exitCode = EXIT.callFailed;
        throw error;
      }
    });
}

function addParameter(pair: string, earlier: Arguments): Arguments {
  const [, name, operator, value = ""] = /^([\w.-]+)(:?=)(.*)$/s.exec(pair) ?? [];
  if (!name) throw new InvalidArgumentError("Expected name=text or name:=json, such as command='ls -l'.");
  return { ...earlier, [name]: operator === "=" ? value : parseJson(value) };
}

async function invoke(client: Client, tool: string, parameters: Arguments, options: Options): Promise<void> {
  const { agent: agentId, session: sessionKey, idempotencyKey, json } = options;
  const scope = { agentId, sessionKey, idempotencyKey };
  if (options.dryRun) {
    const { result } = await client.api.tools.invoke.mutate({ tool, parameters, ...scope, dryRun: true });
    if (json) return printJson(result);
    return result.content.forEach((block) => block.type === "text" && print(block.text));
  }
  const { you } = await client.api.system.info.query();
  const streamed = { stdout: "", stderr: "" };
  const answer = await whileWaiting(undefined, (waiting) =>
    client.invoke(tool, parameters, {
      ...scope,
      signal: waiting.signal,
      onProgress(event) {
        waiting.alive();
        if (event.type === "started") waiting.taskId = event.taskId;
        else if (event.type === "waiting") noteApproval(event.approvalId, `this call to ${tool}.`);
        else if (!json) {
          streamed[event.stream] += event.text;
          write(event.stream, event.text);
        }
      },
    }),
  );
  // The details of an own tool that prints JSON are that JSON, whatever its fields are called.
  const wasPrinted = isJsonOf(answer.details, streamed.stdout);
  const details = (answer.details ?? {}) as Ran;
  const ran: Ran = !wasPrinted && typeof details.stderr === "string" && "exitCode" in details ? details : {};
  if (json) printJson(answer);
  else if (typeof ran.stdout === "string") printRest(ran, streamed);
  else if (!wasPrinted) write("stdout", answer.text.endsWith("\n") ? answer.text : `${answer.text}\n`);
  if (ran.timedOut) {
    note("The command timed out and was killed.");
    process.exitCode = EXIT.timedOut;
  } else if (typeof ran.stdout === "string") {
    process.exitCode = ran.exitCode ?? EXIT.failed;
  } else if (answer.taskId && you.role !== "invoker") {
    // Only its task says whether a tool with no exit code reported a failure, and an invoker cannot read tasks.
    const { status } = await client.api.tasks.get.query({ id: answer.taskId });
    if (status !== "succeeded") process.exitCode = EXIT.failed;
  }
}

function isJsonOf(value: unknown, text: string): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(text), value);
  } catch {
    return false;
  }
}

/** A replayed call streams nothing, and neither does one after a reconnect. */
function printRest(ran: Ran, streamed: Record<"stdout" | "stderr", string>): void {
  for (const name of ["stdout", "stderr"] as const) {
    if (ran[name]?.startsWith(streamed[name])) write(name, ran[name].slice(streamed[name].length));
  }
  if (ran.truncated) note("The output passed limits.toolOutputKeptBytes, and part of it was dropped.");
}
