import type { GitSource, InputFile, StartTaskInput, Task } from "@muster/protocol";
import { GatewayError, TaskError } from "./errors.ts";
import { type FileData, upload } from "./files.ts";
import { type CallOptions, type Link, newIdempotencyKey, retrying } from "./link.ts";
import { waitForTask } from "./send.ts";

/** What the client uses of a Standard Schema, which Zod, Valibot and ArkType all are. */
export interface OutputType<Output = unknown> {
  readonly "~standard": {
    readonly types?: { readonly output: Output } | undefined;
    readonly validate: (value: unknown) => Validated<Output> | Promise<Validated<Output>>;
    readonly jsonSchema?: { readonly input: (options: { target: "draft-2020-12" }) => Record<string, unknown> };
  };
}

type Validated<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { key: PropertyKey })[] | undefined;
      }[];
    };

export interface RunInput<Output = unknown> extends Omit<StartTaskInput, "files" | "git"> {
  /** `data` is uploaded first, and can be far larger than a `text`. */
  files?: (InputFile | { path: string; data: FileData })[] | undefined;
  /** Without a `ref`, the repository's default branch. */
  git?: (Omit<GitSource, "ref"> & { ref?: string | undefined }) | undefined;
  /** The gateway holds the model to its JSON Schema, and the client then parses the output with it. */
  output?: OutputType<Output>;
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

export async function start<Output>(
  link: Link,
  { output: type, idempotencyKey = newIdempotencyKey(), ...input }: RunInput<Output>,
  options: CallOptions = {},
): Promise<StartedTask<Output>> {
  const { tasks } = link.api;
  const files: InputFile[] = [];
  for (const file of input.files ?? [])
    files.push("data" in file ? { path: file.path, fileId: (await upload(link, file.data, options)).fileId } : file);
  const request = {
    ...input,
    files: input.files && files,
    outputSchema: input.outputSchema ?? (type && jsonSchemaOf(type)),
    idempotencyKey,
  };
  const started = await retrying(link, options, (call) => tasks.start.mutate(request, call));
  const { taskId } = started;
  return {
    ...started,
    async result(): Promise<RunResult<Output>> {
      const task = await waitForTask(link, taskId, options).catch((error: unknown) => {
        throw error instanceof GatewayError ? new GatewayError({ ...error.data, taskId }, { cause: error }) : error;
      });
      if (task.status !== "succeeded") throw new TaskError(task);
      return { ...task, taskId, status: task.status, output: type ? await parse(type, task) : (task.output as Output) };
    },
    // Without the signal, so that whoever aborted the waiting can still cancel the work.
    cancel: () => retrying(link, {}, (call) => tasks.cancel.mutate({ id: taskId }, call)),
  };
}

export async function run<Output>(
  link: Link,
  input: RunInput<Output>,
  options: RunOptions = {},
): Promise<RunResult<Output>> {
  const started = await start(link, input, options);
  options.onStarted?.({ taskId: started.taskId, sessionKey: started.sessionKey });
  return started.result();
}

function jsonSchemaOf(type: OutputType): Record<string, unknown> {
  const { jsonSchema } = type["~standard"] ?? {};
  if (jsonSchema) return jsonSchema.input({ target: "draft-2020-12" });
  throw new TypeError(
    "output: expected a schema that can give its JSON Schema, as Zod 4's can. Pass a JSON Schema as outputSchema.",
  );
}

/** A refinement is not part of a JSON Schema, so the gateway can have passed what fails here. */
async function parse<Output>(type: OutputType<Output>, task: Task): Promise<Output> {
  const parsed = await type["~standard"].validate(task.output);
  if (!parsed.issues) return parsed.value;
  const faults = parsed.issues.map(({ path = [], message }) => {
    const place = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
    return place ? `${place}: ${message}` : message;
  });
  throw new TaskError(task, faults.join("; "));
}
