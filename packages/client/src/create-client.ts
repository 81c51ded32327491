import type { AppRouter } from "@muster/gateway";
import type { EvalReport, Task, TaskFile, Upload } from "@muster/protocol";
import {
  createTRPCClient,
  createWSClient,
  httpBatchLink,
  httpLink,
  splitLink,
  type TRPCClient,
  type TRPCWebSocketClient,
  wsLink,
} from "@trpc/client";
import { GatewayError } from "./errors.ts";
import { type EvaluationOptions, waitForEvaluation } from "./evaluation.ts";
import { download, type FileData, upload } from "./files.ts";
import {
  invoke,
  type InvokeOptions,
  type ToolAnswer,
  type ToolDetails,
  type ToolName,
  type ToolParameters,
} from "./invoke.ts";
import { type CallOptions, iterate, type Link, type Observer } from "./link.ts";
import {
  type LocalParts,
  resume,
  run,
  type RunInput,
  type RunOptions,
  type RunResult,
  start,
  type StartedTask,
} from "./run.ts";
import { type MessageInput, type Run, send, waitForTask } from "./send.ts";

export interface ClientOptions {
  /** The gateway, such as `http://127.0.0.1:18789`. */
  url: string;
  /** Without one, a browser's sign-in cookie is used. */
  key?: string;
  /** How long the short paths keep trying while the gateway is away. By default, 60. */
  retrySeconds?: number;
  onConnectionChange?(state: "connecting" | "open" | "closed"): void;
  /** Calls that are made together share a request, and are answered together. */
  batch?: boolean;
  /** In place of the global ones. */
  fetch?: Parameters<typeof httpLink>[0]["fetch"];
  WebSocket?: new (url: string) => unknown;
}

export interface Client {
  /** The whole router. */
  api: TRPCClient<AppRouter>;
  /** Runs a task in a session of its own, and gives its final answer. Throws a `TaskError` unless it succeeds. */
  run<Output = unknown, Args = unknown>(
    input: RunInput<Output, Args>,
    options?: RunOptions,
  ): Promise<RunResult<Output>>;
  /** The first half of `run`: resolves once the task is committed. */
  start<Output = unknown, Args = unknown>(
    input: RunInput<Output, Args>,
    options?: CallOptions,
  ): Promise<StartedTask<Output>>;
  /** The second half, for a task that an earlier process started with this key. */
  resume<Output = unknown, Args = unknown>(
    taskId: string,
    parts?: LocalParts<Output, Args>,
    options?: CallOptions,
  ): Promise<RunResult<Output>>;
  /** Resolves once the message is committed, which happens once however often it has to be sent. */
  send(input: MessageInput, options?: CallOptions): Promise<Run>;
  invoke<Name extends ToolName>(
    tool: Name,
    parameters: NoInfer<ToolParameters<Name>>,
    options?: InvokeOptions,
  ): Promise<ToolAnswer<ToolDetails<Name>>>;
  /** The task once it and all the work beneath it have ended, whatever its status. */
  waitForTask(id: string, options?: CallOptions): Promise<Task>;
  /** The report of a run that `evals.start` began, once it has finished or been stopped. */
  waitForEvaluation(id: string, options?: EvaluationOptions): Promise<EvalReport>;
  /** Stores a file, whose `fileId` any number of tasks can then take. */
  upload(data: FileData, options?: CallOptions): Promise<Upload>;
  /** One of a task's `files`. Its body streams. */
  download(file: Pick<TaskFile, "url">, options?: CallOptions): Promise<Response>;
  /** Turns one of `api`'s subscriptions into a loop. */
  iterate<T>(subscribe: (observer: Observer<T>) => { unsubscribe(): void }, options?: CallOptions): AsyncIterable<T>;
  close(): Promise<void>;
}

/** Calls go over HTTP. Subscriptions share one WebSocket, which opens on first use, and reconnects and resumes by itself. */
export function createClient(options: ClientOptions): Client {
  const { key, fetch, retrySeconds = 60 } = options;
  const base = options.url.replace(/\/+$/, "");
  const url = `${base}/trpc`;
  const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};
  const http = { url, fetch, headers };
  const closing = new AbortController();
  let socket: TRPCWebSocketClient | undefined;

  function openSocket(): TRPCWebSocketClient {
    const opened = createWSClient({
      url: url.replace(/^http/, "ws"),
      WebSocket: options.WebSocket as typeof WebSocket | undefined,
      ...(key && { connectionParams: { key } }),
      lazy: { enabled: true, closeMs: 1000 },
      keepAlive: { enabled: true, intervalMs: 15_000, pongTimeoutMs: 15_000 },
      retryDelayMs: (attempt) => Math.min(100 * 2 ** attempt, 2000) * (0.5 + Math.random()),
    });
    const states = opened.connectionState.subscribe({
      next: ({ state }) =>
        options.onConnectionChange?.(({ idle: "closed", connecting: "connecting", pending: "open" } as const)[state]),
    });
    closing.signal.addEventListener("abort", () => states.unsubscribe());
    return opened;
  }

  const api = createTRPCClient<AppRouter>({
    links: [
      splitLink({
        condition: (operation) => operation.type === "subscription",
        // Made on first use, so that a client which never subscribes needs no WebSocket.
        true: (runtime) => (request) => wsLink<AppRouter>({ client: (socket ??= openSocket()) })(runtime)(request),
        false: options.batch ? httpBatchLink({ ...http, maxItems: 20 }) : httpLink(http),
      }),
    ],
  });
  const fetchPath: Link["fetch"] = (path, init) =>
    ((fetch as typeof globalThis.fetch | undefined) ?? globalThis.fetch)(`${base}/${path.replace(/^\//, "")}`, {
      ...init,
      headers: { ...http.headers, ...(init.headers as object) } as Record<string, string>,
    });
  const link: Link = { api, fetch: fetchPath, retryMs: retrySeconds * 1000, closed: closing.signal };
  return {
    api,
    run: (input, call) => run(link, input, call),
    start: (input, call) => start(link, input, call),
    resume: (taskId, parts, call) => resume(link, taskId, parts, call),
    send: (input, call) => send(link, input, call),
    invoke: (tool, parameters, call) => invoke(link, tool, parameters, call),
    waitForTask: (id, call) => waitForTask(link, id, call),
    waitForEvaluation: (id, call) => waitForEvaluation(link, id, call),
    upload: (data, call) => upload(link, data, call),
    download: (file, call) => download(link, file, call),
    iterate: (subscribe, call = {}) => iterate(link, call, subscribe),
    async close(): Promise<void> {
      closing.abort(new GatewayError({ type: "unavailable", message: "The client was closed." }));
      await socket?.close();
    },
  };
}
