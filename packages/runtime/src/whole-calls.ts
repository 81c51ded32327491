import type { AssistantMessageEvent } from "@earendil-works/pi-ai";
import type { LoopRequest } from "./types.ts";

/** Longer arguments are not tried again with each piece. Their call is known when its reply ends. */
const MAX_CHARS = 4096;

type CallEvent = Extract<AssistantMessageEvent, { type: "toolcall_start" | "toolcall_delta" }>;

/** Tells `onCall` of each call of one reply once its arguments parse. Some formats end no call before the reply ends. */
export function callWatcher(hooks: Pick<LoopRequest, "onCall">): (event: CallEvent) => void {
  const calls = new Map<number, { place: number; text: string | null }>();
  return (event) => {
    if (event.type === "toolcall_start") return void calls.set(event.contentIndex, { place: calls.size, text: "" });
    const call = calls.get(event.contentIndex);
    if (!call || call.text === null) return;
    const text = call.text + event.delta;
    call.text = text.length > MAX_CHARS ? null : text;
    const block = event.partial.content[event.contentIndex];
    const args = call.text !== null && event.delta.includes("}") && argumentsIn(text);
    if (!args || block?.type !== "toolCall") return;
    call.text = null;
    hooks.onCall?.(call.place, { name: block.name, arguments: args });
  };
}

/** An empty object does not count, since some servers send one ahead of the real arguments. */
function argumentsIn(text: string): Record<string, unknown> | null {
  try {
    return /^\s*\{\s*"/.test(text) ? (JSON.parse(text) as Record<string, unknown>) : null;
  } catch {
    return null;
  }
}
