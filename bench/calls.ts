import assert from "node:assert/strict";
import { StringDecoder } from "node:string_decoder";
import { type InvokeOutput, textOf } from "@muster/protocol";
import { createParser } from "eventsource-parser";
import { Agent } from "undici";

export interface Server {
  url: string;
  adminKey: string;
}

/** Sends a message, and returns the whole reply. */
export type Chat = (message: string) => Promise<string>;

// `fetch` and `node:http` take several times the CPU, which the client would take from the system under test. Idle
// sockets are dropped before a Node server's default of 5 s, so that no call is sent on one that is being closed.
const agent = new Agent({ keepAliveMaxTimeout: 3000 });

/** With a body, it is a POST. The answer's text goes to `onText` as it comes. Anything but a 200 is thrown. */
function send(
  server: Server,
  path: string,
  body: unknown,
  onText: (text: string) => void,
  headers?: object,
): Promise<void> {
  const decoder = new StringDecoder();
  let refusal = "";
  return new Promise((resolve, reject) =>
    agent.dispatch(
      {
        origin: server.url,
        path,
        method: body === undefined ? "GET" : "POST",
        headers: { authorization: `Bearer ${server.adminKey}`, "content-type": "application/json", ...headers },
        body: JSON.stringify(body),
      },
      {
        onRequestStart() {},
        onResponseStart: (_, status) => (refusal = status === 200 ? "" : `${path} answered ${status}: `),
        onResponseData: (_, chunk) => (refusal ? (refusal += decoder.write(chunk)) : onText(decoder.write(chunk))),
        onResponseEnd: () => (refusal ? reject(new Error(refusal)) : resolve()),
        onResponseError: (_, error) => reject(error),
      },
    ),
  );
}

export async function get<T>(server: Server, path: string): Promise<T> {
  return post(server, path, undefined);
}

export async function post<T>(server: Server, path: string, body: unknown): Promise<T> {
  let answer = "";
  await send(server, path, body, (text) => (answer += text));
  return JSON.parse(answer) as T;
}

/** Resolves when the server ends its stream of events. */
export function stream<T>(
  server: Server,
  path: string,
  body: unknown,
  onEvent: (event: T) => void,
  headers?: object,
): Promise<void> {
  const parser = createParser({
    onEvent: ({ data }) => (data === "[DONE]" ? undefined : onEvent(JSON.parse(data) as T)),
  });
  return send(server, path, body, (text) => parser.feed(text), { accept: "text/event-stream", ...headers });
}

/** The text of a tool's result. */
export async function invoke(server: Server, tool: string, parameters: object): Promise<string> {
  const { result } = await post<InvokeOutput>(server, "/v1/tools/invoke", { tool, parameters });
  return textOf(result.content).trim();
}

/** Each turn is in a new session, through the OpenAI-compatible route. */
export function chatWith(server: Server): Chat {
  return async (content) => {
    const body = { model: "muster", messages: [{ role: "user", content }] };
    const { choices } = await post<{ choices: [{ message: { content: string } }] }>(
      server,
      "/v1/chat/completions",
      body,
    );
    return choices[0].message.content;
  };
}

export async function plainTurn(chat: Chat, id: number): Promise<void> {
  assert.equal(await chat(`ping: ${id}`), `heard ${id}`);
}

export async function shellTurn(chat: Chat, id: number): Promise<void> {
  // The shell does the sum, so an echo of the command cannot pass for its output.
  assert.equal(await chat(`run: echo $((${id} + 1))`), `printed ${id + 1}`);
}

/** Differs among the calls that are under way together, so that no system can answer several with one query. */
export function listLimit(id: number): number {
  return 1 + (id % 200);
}
