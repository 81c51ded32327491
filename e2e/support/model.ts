import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type ModelRequest, viewOf, type WireRequest } from "./model-request.ts";
import { checkForAnyProvider } from "./providers/openai.ts";
import { type Limits, refusalBy, sendRefusal } from "./providers/rules.ts";

export interface Reply {
  /** Streamed a word at a time. With `status`, the error's message. */
  text?: string;
  thinking?: string;
  /** A string in `args` is sent as it is, valid JSON or not. */
  calls?: { name: string; args?: Record<string, unknown> | string; id?: string }[];
  chunkDelayMs?: number;
  /** Send this many words of the text, and the rest once `until` resolves. */
  pause?: { afterWords: number; until: Promise<void> };
  /** Send the text, then never finish. */
  hang?: true;
  /** Fail with this HTTP status. */
  status?: number;
  headers?: Record<string, string>;
  /** Halfway through the first call's arguments, drop the connection or, with "cleanly", end the response. */
  breakInArguments?: true | "cleanly";
  /** With null, none is sent. */
  finishReason?: string | null;
  /** By default, 100 in and 20 out. With null, none is sent. */
  usage?: { input: number; output: number } | null;
  /** After the text, the test writes the rest of the response itself. */
  rest?: (response: ServerResponse) => unknown;
  /** With `status`, the whole body. */
  body?: unknown;
}

/** A string is short for `{ text }`. */
export type Script = (request: ModelRequest) => Reply | string | Promise<Reply | string>;

export interface Model extends AsyncDisposable {
  /** A provider's `baseUrl`. */
  url: string;
  /** Every request so far, in order, refused ones included. */
  requests: ModelRequest[];
  stop(): Promise<void>;
}

let callCount = 0;

/** An OpenAI-compatible server on loopback that answers from `script`, and refuses what any hosted provider would. */
export async function startModel(
  script: Script,
  { record = true, checks = true, limits = {} as Partial<Limits> } = {},
): Promise<Model> {
  const requests: ModelRequest[] = [];

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    if (incoming.url !== "/v1/chat/completions") return fail(response, { status: 404, text: "no such route" });
    const request = viewOf((await json(incoming)) as WireRequest, incoming.headers);
    if (record) requests.push(request);
    response.on("close", () => (request.abandoned = !response.writableEnded));
    const refusal = checks && (await refusalBy(checkForAnyProvider({ ...request, limits })));
    if (refusal) return sendRefusal(response, refusal);
    const answer = await script(request);
    const reply: Reply = typeof answer === "string" ? { text: answer } : answer;
    return reply.status ? fail(response, reply) : stream(response, reply, request.model);
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    // 400 is not retried, so a bug in a script shows at once, in the task's error.
    serve(incoming, response).catch((error: unknown) =>
      fail(response, { status: 400, text: `the script threw: ${String(error)}` }),
    );
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 2048 }), "listening");

  async function stop(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { url, requests, stop, [Symbol.asyncDispose]: stop };
}

function fail(response: ServerResponse, { status = 500, text = "scripted failure", headers, body }: Reply): void {
  if (!response.headersSent) response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(JSON.stringify(body ?? { error: { message: text } }));
}

function words(text = ""): string[] {
  return text.match(/\s*\S+|\s+/g) ?? [];
}

async function stream(response: ServerResponse, reply: Reply, model: string): Promise<void> {
  const { calls = [], usage = { input: 100, output: 20 } } = reply;
  const frame = (fields: object): string =>
    `data: ${JSON.stringify({ id: "chatcmpl-scripted", object: "chat.completion.chunk", model, ...fields })}\n\n`;
  async function send(delta: object): Promise<void> {
    if (response.destroyed) return;
    if (reply.chunkDelayMs) await sleep(reply.chunkDelayMs);
    response.write(frame({ choices: [{ index: 0, delta, finish_reason: null }] }));
  }

  response.writeHead(200, { "content-type": "text/event-stream", ...reply.headers });
  await send({ role: "assistant" });
  for (const word of words(reply.thinking)) await send({ reasoning_content: word });
  for (const [index, word] of words(reply.text).entries()) {
    if (index === reply.pause?.afterWords) await reply.pause.until;
    await send({ content: word });
  }
  if (reply.hang || reply.rest) return void reply.rest?.(response);

  for (const [index, { name, args = {}, id = `call_${++callCount}` }] of calls.entries()) {
    const text = typeof args === "string" ? args : JSON.stringify(args);
    const half = Math.ceil(text.length / 2);
    await send({ tool_calls: [{ index, id, type: "function", function: { name, arguments: text.slice(0, half) } }] });
    if (reply.breakInArguments === "cleanly") return void response.end();
    if (reply.breakInArguments) return void response.write("\n", () => response.destroy());
    await send({ tool_calls: [{ index, function: { arguments: text.slice(half) } }] });
  }
  const { finishReason = calls.length > 0 ? "tool_calls" : "stop" } = reply;
  const tokens = usage && {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
  };
  response.write(frame({ choices: [{ index: 0, delta: {}, finish_reason: finishReason }] }));
  response.end(`${tokens ? frame({ choices: [], usage: tokens }) : ""}data: [DONE]\n\n`);
}
