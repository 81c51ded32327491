import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { type AssistantMessage, type Message, textContent, type ToolCall } from "@muster/protocol";
import { onTestFinished } from "vitest";
import { type LoopRequest, runLoop } from "../src/index.ts";

export const user = (text: string): Message => ({ role: "user", content: textContent(text) });

export function calling(...ids: string[]): AssistantMessage {
  const content = ids.map((id, index): ToolCall => ({ type: "toolCall", id, name: "echo", arguments: { index } }));
  return { role: "assistant", content, stopReason: "toolUse" };
}

export function result(toolCallId: string, text: string): Message {
  return { role: "toolResult", toolCallId, toolName: "echo", content: textContent(text), isError: false };
}

/** A server on loopback that ends with the test. */
export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Runs the loop on `local/small` at `url`, and returns what its hooks saw. Replies pass through JSON, as in storage. */
export async function run(url: string, overrides: Partial<LoopRequest> = {}) {
  const seen = {
    replies: [] as AssistantMessage[],
    calls: [] as (ToolCall & { flaw?: string })[],
    text: "",
    thinking: "",
  };
  const models = [{ id: "small", cost: { input: 2, output: 10 } }];
  await runLoop({
    model: "local/small",
    sources: { providers: { local: { baseUrl: url, models } }, env: {} },
    thinking: "off",
    systemPrompt: "Be brief.",
    messages: [user("hello")],
    tools: [
      { name: "echo", description: "Echoes", parameters: { type: "object", properties: { n: { type: "number" } } } },
    ],
    cacheKey: "session",
    silenceMs: 10_000,
    signal: new AbortController().signal,
    onDelta: (channel, text) => void (seen[channel] += text),
    onAssistant: async (message) => void seen.replies.push(JSON.parse(JSON.stringify(message))),
    callTool: async (call, flaw) => {
      seen.calls.push({ ...call, flaw });
      return { content: textContent(`result ${seen.calls.length}`), isError: false };
    },
    ...overrides,
  });
  return seen;
}
