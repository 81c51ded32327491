import type { GitSource, InputFile, StartTaskInput, Task } from "@muster/protocol";
import { declare, type LocalTool, type LocalTools, serve } from "./caller-tools.ts";
import { GatewayError, TaskError } from "./errors.ts";
import { type FileData, upload } from "./files.ts";
import { type CallOptions, type Link, newIdempotencyKey, retrying } from "./link.ts";
import { answering, type OnQuestion } from "./questions.ts";
import { waitForTask } from "./send.ts";
import { jsonSchemaOf, type OutputType, parse } from "./standard-schema.ts";

/** The parts of a task that stay in this process. */
export interface LocalParts<Output = unknown, Args = unknown> {
  /** The gateway holds the model to its JSON Schema, and the client then parses the output with it. */
  output?: OutputType<Output>;
  /** The model may call them. They run here, while the result is awaited. */
  tools?: LocalTools<Args>;
  /** Answers the agent's questions while the result is awaited. Without it, or `interactive`, the agent asks none. */
  onQuestion?: OnQuestion | undefined;
}

export interface RunInput<Output = unknown, Args = unknown>
  extends Omit<StartTaskInput, "files" | "git" | "tools">, LocalParts<Output, Args> {
  /** `data` is uploaded first, and can be far larger than a `text`. */
  files?: (InputFile | { path: string; data: FileData })[] | undefined;
  /** Without a `ref`, the repository's default branch. */
  git?: (Omit<GitSource, "ref"> & { ref?: string | undefined }) | undefined;
}

export interface RunOptions extends CallOptions {
  /** Called once the task is committed. */
  onStarted?(started: { taskId: string; sessionKey: string }): void;
}

export interface RunResult<Output = unknown> extends Omit<Task, "output"> {
  taskId: string;
  status: "succeeded";
  output: Output;
}

/** A task that has been accepted. */
export interface StartedTask<Output = unknown> {
  taskId: string;
  sessionKey: string;
  /** Waits for all of its work. Throws a `TaskError` unless it succeeds. */
  result(): Promise<RunResult<Output>>;
  cancel(): Promise<Task>;
}

export async function start<Output, Args>(
  link: Link,
  { output, tools, onQuestion, idempotencyKey = newIdempotencyKey(), ...input }: RunInput<Output, Args>,
  options: CallOptions = {},
): Promise<StartedTask<Output>> {
  const { tasks } = link.api;
  const files: InputFile[] = [];
  for (const file of input.files ?? [])
    files.push("data" in file ? { path: file.path, fileId: (await upload(link, file.data, options)).fileId } : file);
  const request = {
    ...input,
    files: input.files && files,
    outputSchema: input.outputSchema ?? (output && jsonSchemaOf(output, "output", "outputSchema")),
    tools: tools && declare(tools as Record<string, LocalTool>),
    interactive: input.interactive ?? (onQuestion && true),
    idempotencyKey,
  };
  const started = await retrying(link, options, (call) => tasks.start.mutate(request, call));
  let waiting: Promise<RunResult<Output>> | undefined;
  return {
    ...started,
    // Two waits at once would each run every call.
    result: () =>
      (waiting ??= resume(link, started.taskId, { output, tools, onQuestion }, options).finally(
        () => (waiting = undefined),
      )),
    // Without the signal, so that whoever aborted the waiting can still cancel the work.
    cancel: () => retrying(link, {}, (call) => tasks.cancel.mutate({ id: started.taskId }, call)),
  };
}

export async function resume<Output, Args>(
  link: Link,
  taskId: string,
  { output: type, tools, onQuestion }: LocalParts<Output, Args> = {},
  options: CallOptions = {},
): Promise<RunResult<Output>> {
  const served = answering(link, taskId, onQuestion, options);
  const { signal } = served;
  const ending = waitForTask(link, taskId, { signal });
  const serving = tools ? serve(link, taskId, tools as Record<string, LocalTool>, signal).then(() => ending) : ending;
  const task = await Promise.race([ending, serving])
    .catch((error: unknown) => {
      throw error instanceof GatewayError ? new GatewayError({ ...error.data, taskId }, { cause: error }) : error;
    })
    .finally(() => served.stop());
  if (task.status !== "succeeded") throw new TaskError(task);
  const output = type ? await parse(type, task.output, (faults) => new TaskError(task, faults)) : task.output;
  return { ...task, taskId, status: task.status, output: output as Output };
}

export async function run<Output, Args>(
  link: Link,
  input: RunInput<Output, Args>,
  options: RunOptions = {},
): Promise<RunResult<Output>> {
  const started = await start(link, input, options);
  options.onStarted?.({ taskId: started.taskId, sessionKey: started.sessionKey });
  return started.result();
}
