// The tools that a task calls in this process.
import type { AnswerCallInput, CallerCall, CallerTool } from "@muster/protocol";
import { errorOf } from "./errors.ts";
import { type Link, retrying } from "./link.ts";
import { jsonSchemaOf, type OutputType, parse } from "./standard-schema.ts";

export interface ToolCallInfo {
  taskId: string;
  /** The same if the call is made again, as it is when this process stopped before its result was stored. */
  callId: string;
  /** Aborts when the task ends, or the wait for it does. */
  signal: AbortSignal;
}

export interface LocalTool<Args = unknown> {
  description: string;
  /** Without it or `jsonSchema`, the tool takes no arguments. */
  parameters?: OutputType<Args>;
  /** In place of the one that `parameters` gives. */
  jsonSchema?: Record<string, unknown>;
  /** A string goes to the model as it is, and any other value as JSON. So does the message of what it throws. */
  execute(args: Args, call: ToolCallInfo): unknown;
}

/** By name. `Args` has each one's arguments. */
export type LocalTools<Args> = { [Name in keyof Args]: LocalTool<Args[Name]> };

export function declare(tools: Record<string, LocalTool>): CallerTool[] {
  return Object.entries(tools).map(([name, { description, parameters, jsonSchema }]) => ({
    name,
    description,
    parameters: jsonSchema ?? (parameters && jsonSchemaOf(parameters, `tools.${name}.parameters`, "jsonSchema")),
  }));
}

/** Answers the task's calls until it ends. The calls of one reply run side by side. */
export async function serve(
  link: Link,
  id: string,
  tools: Record<string, LocalTool>,
  signal: AbortSignal,
): Promise<void> {
  const { tasks } = link.api;
  const send = (answer: AnswerCallInput): Promise<unknown> =>
    retrying(link, { signal }, (call) => tasks.answer.mutate(answer, call));

  async function answer(call: CallerCall): Promise<void> {
    const callId = call.id;
    const outcome = await execute(tools, call, { taskId: id, callId, signal });
    await send({ id, callId, ...outcome }).catch((error: unknown) => {
      const { type, message } = errorOf(error);
      if (type !== "too_large") throw error;
      return send({ id, callId, isError: true, result: `The tool ran, but its result could not be sent. ${message}` });
    });
  }

  for (;;) {
    const { calls, ended } = await retrying(link, { signal }, (call) =>
      tasks.calls.query({ id, timeoutSeconds: 25 }, call),
    );
    if (ended) return;
    await Promise.all(calls.map(answer));
  }
}

async function execute(
  tools: Record<string, LocalTool>,
  { name, arguments: given }: CallerCall,
  info: ToolCallInfo,
): Promise<{ result: string; isError?: true }> {
  const tool = Object.hasOwn(tools, name) && tools[name];
  // The model must not go on as if the tool had failed: the right program may still come and answer.
  if (!tool) throw new TypeError(`tools: task ${info.taskId} calls "${name}", which is not among them.`);
  try {
    const args = tool.parameters ? await parse(tool.parameters, given, (faults) => new Error(faults)) : given;
    const result = await tool.execute(args, info);
    return { result: typeof result === "string" ? result : (JSON.stringify(result) ?? "") };
  } catch (error) {
    return { result: error instanceof Error ? error.message : String(error), isError: true };
  }
}
