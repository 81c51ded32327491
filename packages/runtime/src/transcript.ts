import { type AssistantMessage, type Message, type ToolCall, toolCallsOf } from "@muster/protocol";

export interface OpenCall {
  call: ToolCall;
  flaw: string | undefined;
}

export { isForModel } from "@muster/protocol";

/** The calls at the end of a transcript that have no result. They pair by position, since models repeat ids. */
export function openCalls(messages: Message[]): OpenCall[] {
  const index = messages.findLastIndex((message) => message.role !== "toolResult");
  const last = messages[index];
  if (last?.role !== "assistant") return [];
  return toolCallsOf(last)
    .slice(messages.length - 1 - index)
    .map((call) => ({ call, flaw: flawOf(call, last) }));
}

/** Read from the stored message alone, so that a flawed call is still refused after a restart. */
function flawOf(call: ToolCall, message: AssistantMessage): string | undefined {
  if (message.stopReason === "length") return "The reply reached the output limit, so the arguments may be cut off.";
  return flawOfCall(call);
}

export function flawOfCall(call: ToolCall & { argumentsError?: string }): string | undefined {
  return call.flaw ?? (call.argumentsError && `The arguments are not a JSON object: ${call.argumentsError}`);
}
