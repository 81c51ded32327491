import type { TaskBudget } from "@muster/client";
import { fieldAt } from "@muster/protocol";
import { Command, InvalidArgumentError } from "commander";
import { helpText, jsonObject, namedValue, readText, wholeNumber, withJson } from "../command.ts";
import { withGateway } from "../connect.ts";
import { EXIT, Failure } from "../failure.ts";
import { saveFiles, uploadFiles } from "../task-files.ts";
import { note, print, printJson } from "../terminal.ts";
import { cancelOnSignal, printAnswer, waitForAnswer } from "../waiting.ts";

interface Options {
  message?: string;
  agent?: string;
  model?: string;
  instructions?: string;
  schema?: Record<string, unknown>;
  file?: string[];
  git?: string;
  ref?: string;
  gitSecret?: string;
  out?: string;
  timeout?: number;
  maxUsd?: number;
  maxTokens?: number;
  metadata?: Record<string, string>;
  callback?: string;
  idempotencyKey?: string;
  expect?: Record<string, string>;
  wait: boolean;
  json?: boolean;
}

export function runCommand(): Command {
  return withJson(new Command("run"))
    .description(
      helpText(
        "run a task in a session of its own, and print its final answer",
        "The answer goes to stdout, as JSON if there is a schema. `--json` prints the whole task. `--expect` " +
          "takes a path, as in `review.verdict=pass`.",
        "Ctrl-C or SIGTERM cancels the task. With `--idempotency-key` the task goes on, and the same command " +
          "takes it up again.",
      ),
    )
    .argument("[message]", "what to do; - reads stdin")
    .option("-m, --message <text>", "the same")
    .option("--agent <id>", "by default, the key's only agent or the default one")
    .option("--model <model>", "in place of the agent's")
    .option("--instructions <text>", "added to the system prompt")
    .option("--file <path>", "a file or folder for the task, or name=path; repeatable", (path, all?: string[]) => [
      ...(all ?? []),
      path,
    ])
    .option("--git <url>", "a repository to check out in the task's folder")
    .option("--ref <ref>", "its branch, tag, commit or refs/pull/<n>/head")
    .option("--git-secret <name>", "the stored secret that opens it")
    .option("--out <folder>", "save the task's files here")
    .option("--schema <file>", "a JSON Schema for the output: a file, JSON text, or - for stdin", readSchema)
    .option(
      "--expect <name=value>",
      "exit with 4 unless this field of the output has this value; repeatable",
      namedValue,
    )
    .option("--timeout <seconds>", "a deadline, at which the task is stopped", wholeNumber)
    .option("--max-usd <dollars>", "a budget for the task and all that it starts", amount)
    .option("--max-tokens <n>", "the same in tokens", wholeNumber)
    .option("--metadata <name=value>", "a label that the ledger can filter by; repeatable", namedValue)
    .option("--callback <url>", "gets a signed POST when the task ends")
    .option("--idempotency-key <key>", "a repeat with this key follows the first task, and starts no other")
    .option("--no-wait", "print the task's id once it is accepted")
    .action(run);
}

function readSchema(given: string): Record<string, unknown> {
  return jsonObject(given.trimStart().startsWith("{") ? given : readText(given));
}

function amount(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Expected a number above 0.");
  return Number(text);
}

async function run(argument: string | undefined, options: Options): Promise<void> {
  const { model, instructions, metadata, idempotencyKey, expect, json, maxUsd: usd, maxTokens: tokens } = options;
  const given = argument ?? options.message;
  if (given === undefined || (argument !== undefined && options.message !== undefined))
    throw new Failure("Give the message once: as the argument, or with -m.", EXIT.usage);
  if (expect && !(options.schema && options.wait))
    throw new Failure("--expect reads the output, so it needs --schema and cannot go with --no-wait.", EXIT.usage);
  for (const path of Object.keys(expect ?? {})) requireField(options.schema, path);
  const { git: url, ref, gitSecret: secret, out } = options;
  if (!url && (url ?? ref ?? secret) !== undefined) throw new Failure("Give the repository with --git.", EXIT.usage);
  if (out && !options.wait) throw new Failure("--out cannot go with --no-wait.", EXIT.usage);
  const budget: TaskBudget | undefined = (usd ?? tokens) === undefined ? undefined : { usd, tokens };
  const input = {
    message: given === "-" ? readText("-") : given,
    agentId: options.agent,
    outputSchema: options.schema,
    timeoutSeconds: options.timeout,
    callbackUrl: options.callback,
    git: url ? { url, ref, secret } : undefined,
    model,
    instructions,
    budget,
    metadata,
    idempotencyKey,
  };
  await withGateway(async (client) => {
    // This call is not repeated, so a gateway that was never there is reported at once.
    await client.api.system.info.query();
    const files = options.file && (await uploadFiles(client, options.file));
    const starting = client.start({ ...input, files });
    // With a key, the same command takes the task up again.
    using stop = options.wait && !idempotencyKey ? cancelOnSignal("task", async () => (await starting).cancel()) : null;
    const { taskId, sessionKey } = await starting;
    if (!options.wait) return json ? printJson({ taskId, sessionKey }) : print(taskId);
    note(`[Task ${taskId}]`);
    const task = await waitForAnswer(client, taskId, undefined, stop === null);
    if (out) await saveFiles(client, task, out);
    if (stop?.signalled && task.status === "cancelled")
      throw new Failure("Interrupted. The task was cancelled.", EXIT.interrupted);
    printAnswer(task, json);
    for (const [path, wanted] of Object.entries(expect ?? {})) checkField(task.output, path, wanted);
  });
}

/** With one of these, a schema can have fields that its `properties` do not list. */
const OPENINGS = [
  "$ref",
  "allOf",
  "anyOf",
  "oneOf",
  "if",
  "dependentSchemas",
  "patternProperties",
  "additionalProperties",
];

/** Refuses a field that the schema does not describe, before the task is paid for. */
function requireField(schema: unknown, path: string): void {
  let part = schema as Record<string, unknown> | undefined;
  for (const name of path.split(".")) {
    const fields = part?.properties as Record<string, typeof part> | undefined;
    if (!fields) part = /^\d+$/.test(name) && !part?.prefixItems ? (part?.items as typeof part) : undefined;
    else if (Object.hasOwn(fields, name) || OPENINGS.some((key) => part?.[key])) part = fields[name];
    else {
      const known = Object.keys(fields).join(", ");
      throw new Failure(`--expect ${path}: the schema has no field "${name}". There it has: ${known}.`, EXIT.usage);
    }
  }
}

function checkField(output: unknown, path: string, wanted: string): void {
  const value = fieldAt(output, path);
  const shown = value === undefined ? "missing" : JSON.stringify(value);
  if (value !== undefined && (value === wanted || shown === wanted)) return;
  throw new Failure(`The output's ${path} is ${shown}, and ${wanted} was expected.`, EXIT.unexpected);
}
