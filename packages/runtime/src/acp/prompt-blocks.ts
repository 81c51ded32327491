import type { ContentBlock } from "@agentclientprotocol/sdk";
import { type Message, textOf } from "@muster/protocol";

/** The agent compacts its own context but cannot shorten a prompt, so the oldest turns are left out past this. */
const MAX_CONTEXT_CHARS = 200_000;

function earlierTurns(messages: Message[]): string {
  const lines: string[] = [];
  let room = MAX_CONTEXT_CHARS;
  for (const { role, content } of messages.toReversed()) {
    const text = textOf(content);
    if (!text) continue;
    if (text.length > room) {
      lines.push(JSON.stringify({ role, text: text.slice(text.length - room) }), "[What came before is left out.]");
      break;
    }
    room -= text.length;
    // As JSON, so that no message can pose as another.
    lines.push(JSON.stringify({ role, text }));
  }
  return lines.toReversed().join("\n");
}

/** ACP has no system prompt, and each run is a new session, so both go ahead of the new message. */
export function promptBlocks(systemPrompt: string, transcript: Message[], takesImages: boolean): ContentBlock[] {
  const firstNew = transcript.findLastIndex((message) => message.role !== "user") + 1;
  const earlier = earlierTurns(transcript.slice(0, firstNew));
  const sent = transcript.findLast((message) => message.role === "user")?.sent;
  const context = [
    systemPrompt && `<instructions>\n${systemPrompt}\n</instructions>`,
    earlier && `<earlier_turns>\n${earlier}\n</earlier_turns>`,
    sent && `The time is ${sent}.`,
    firstNew === transcript.length && "Continue.",
  ];
  const fresh = transcript.slice(firstNew).flatMap((message) => (message.role === "user" ? message.content : []));
  return [
    ...context.flatMap((text): ContentBlock[] => (text ? [{ type: "text", text }] : [])),
    ...fresh.map((block): ContentBlock => {
      return block.type === "image" && !takesImages ? { type: "text", text: "[An image is left out.]" } : block;
    }),
  ];
}
