import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { LLMock } from "@copilotkit/aimock";
import { checkMessages } from "./anthropic.ts";
import { checkGemini } from "./gemini.ts";
import { checkCompletions, checkResponses, checkRouted } from "./openai.ts";
import { type Call, type Limits, refusalBy, sendRefusal } from "./rules.ts";

export interface HostedRequest {
  path: string;
  /** As it was sent, in the provider's own format. */
  body: Record<string, unknown>;
  headers: IncomingHttpHeaders;
  /** Why it was refused, if it was. */
  refused: string | undefined;
}

export interface Hosted extends AsyncDisposable {
  /** Anthropic's and Gemini's base URL. OpenAI's ends in `/v1`, and OpenRouter's in `/api/v1`. */
  url: string;
  requests: HostedRequest[];
  /** Makes every signature so far invalid, as a change of account does. */
  forgetSignatures(): void;
  stop(): Promise<void>;
}

const newSignature = (): string => randomBytes(18).toString("base64");
const KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key"];

/** Anthropic, OpenAI, Gemini and OpenRouter on loopback. It refuses what they do, and `mock` answers the rest. */
export async function startHosted(mock: LLMock, limits?: Partial<Limits>): Promise<Hosted> {
  const requests: HostedRequest[] = [];
  let signature = newSignature();

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url: path = "", headers, method } = incoming;
    const sent = await text(incoming);
    if (method !== "POST") return void response.writeHead(404).end();
    const body = JSON.parse(sent) as never;
    const refusal = await refusalBy(check(path, { body, headers, limits, signature }));
    requests.push({ path, body, headers, refused: refusal?.message });
    if (refusal) return sendRefusal(response, refusal);
    const keys = KEY_HEADERS.flatMap((name) => (headers[name] ? [[name, String(headers[name])]] : []));
    const answer = await fetch(mock.url + path, {
      method,
      headers: { "content-type": "application/json", ...Object.fromEntries(keys) },
      // aimock takes less than the providers do, and has no use for an image's bytes.
      body: sent.replace(/(?<="data":"|;base64,)[^"]{1000}[^"]*/g, ""),
    });
    const passed = [...answer.headers].filter(([name]) => name === "content-type" || name === "retry-after");
    response.writeHead(answer.status, Object.fromEntries(passed)).end(signed(await answer.text(), signature));
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    serve(incoming, response).catch((error: unknown) =>
      response.writeHead(418).end(`the mock threw: ${String(error)}`),
    );
  });
  await Promise.all([mock.start(), once(server.listen(0, "127.0.0.1"), "listening")]);

  async function stop(): Promise<void> {
    server.close().closeAllConnections();
    await mock.stop();
  }
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    requests,
    forgetSignatures: () => void (signature = newSignature()),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

async function check(path: string, call: Call<never>): Promise<void> {
  const [, gemini] = /\/models\/([^:]+):streamGenerateContent/.exec(path) ?? [];
  if (gemini) await checkGemini(call, gemini);
  else if (path.startsWith("/v1/messages")) await checkMessages(call);
  else if (path === "/v1/responses") await checkResponses(call);
  else if (path === "/v1/chat/completions") await checkCompletions(call);
  else if (path === "/api/v1/chat/completions") await checkRouted(call);
  else throw new Error(`no provider has ${path}`);
}

/** aimock signs with a constant, and gives Gemini's first call no signature at all. */
function signed(reply: string, signature: string): string {
  return reply
    .replace(/(?<="(?:signature|encrypted_content)":")[^"]+/g, signature)
    .replace('{"functionCall":', `{"thoughtSignature":"${signature}","functionCall":`);
}
