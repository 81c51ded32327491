import { addAbortListener } from "node:events";
import { type AgentEvent, runAgentLoopContinue } from "@earendil-works/pi-agent-core";
import type * as pi from "@earendil-works/pi-ai";
import { estimateMessageTokens } from "@earendil-works/pi-ai/utils/estimate";
import type { AssistantMessage, Message } from "@muster/protocol";
import type { ResolvedModel } from "./models.ts";
import { fromPiReply, piConverter } from "./pi-messages.ts";
import { RequestBodies } from "./request-body.ts";
import { streamModel } from "./stream-model.ts";
import type { LoopRequest } from "./types.ts";

/**
 * Drives pi's loop over `transcript`, which `takeReply` extends; it returns whether another turn follows.
 * pi never sees a tool call. It would answer unknown and malformed ones itself, coerce the arguments of the rest,
 * and turn an error thrown by the gateway into a result for the model.
 */
export async function runTurns(
  request: LoopRequest,
  resolved: ResolvedModel,
  transcript: Message[],
  takeReply: (reply: AssistantMessage) => Promise<boolean>,
): Promise<void> {
  const { model } = resolved;
  const system: pi.Message = { role: "system", content: request.systemPrompt, toolsAdded: request.tools, timestamp: 0 };
  // Not `AbortSignal.any`, whose signal asks each of its sources whenever it is read, as it is for every token.
  const stop = new AbortController();
  const { signal } = stop;
  using _linked = addAbortListener(request.signal, () => stop.abort(request.signal.reason));
  let goOn = false;
  const convert = piConverter(model);
  const converted: pi.Message[] = [system];
  let taken = 0;
  let promptTokens = estimateMessageTokens(system);

  /** A step converts and measures only what it has added. */
  function catchUp(): pi.Message[] {
    for (const message of transcript.slice(taken).flatMap(convert)) {
      converted.push(message);
      promptTokens += estimateMessageTokens(message);
    }
    taken = transcript.length;
    return [...converted];
  }

  async function onEvent(event: AgentEvent): Promise<void> {
    if (event.type === "message_update" && !signal.aborted) {
      const update = event.assistantMessageEvent;
      if (update.type === "text_delta") request.onDelta("text", update.delta);
      if (update.type === "thinking_delta") request.onDelta("thinking", update.delta);
    } else if (event.type === "message_end" && event.message.role === "assistant") {
      const reply = fromPiReply(event.message);
      event.message.content = [];
      goOn = await takeReply(reply);
    }
  }

  const bodies = new RequestBodies();
  try {
    await runAgentLoopContinue(
      { messages: [system] },
      {
        model,
        convertToLlm: catchUp,
        finishTurn: () => ({ action: goOn ? "continue" : "end" }),
      },
      onEvent,
      signal,
      (_model, context) => streamModel(resolved, context, { ...request, signal, promptTokens, bodies }),
    );
  } catch (error) {
    // A hook that throws in mid-reply must not leave the request running.
    stop.abort();
    throw error;
  }
}
