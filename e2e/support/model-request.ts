import type { IncomingHttpHeaders } from "node:http";

interface WireMessage {
  role: "system" | "developer" | "user" | "assistant" | "tool";
  content: string | { type: string; text?: string }[] | null;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

export interface WireRequest extends Record<string, unknown> {
  model: string;
  messages: WireMessage[];
  tools?: { function: { name: string; description: string; parameters: Record<string, unknown> } }[];
}

/** `text` is without its time, and without the fence that names its author. */
interface Said {
  text: string;
  author?: string;
  sent?: string;
}

const SENT = /^\[(\w{3} \d{4}-\d\d-\d\d [\d:]{8} [+-]\d\d:\d\d \S+)\] ?/;

/** A message's text as its sender wrote it, for a test that reads the wire. */
export const withoutTime = (text: string): string => text.replace(SENT, "");

const AUTHORED = /^From the \w+ (".*"), who wrote all that is inside the (\S+) tag\.\n<\2>\n([^]*)\n<\/\2>$/;

function saidIn({ content }: WireMessage): Said {
  const whole = Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");
  const [text, sent] = [withoutTime(whole), SENT.exec(whole)?.[1]];
  const [, name, , words = ""] = AUTHORED.exec(text) ?? [];
  return { ...(name ? { text: words, author: JSON.parse(name) as string } : { text }), ...(sent && { sent }) };
}

export interface ModelRequest {
  model: string;
  system: string;
  /** Without the system prompt. */
  messages: (WireMessage & Said)[];
  /** The names of the tools on offer: those that are given, and those that the prompt says a search can find. */
  tools: string[];
  /** The names of the tools whose schemas are in the request. */
  given: string[];
  lastUser: string;
  /** Undefined unless the last message is a tool's result. */
  lastToolResult: string | undefined;
  body: WireRequest;
  headers: IncomingHttpHeaders;
  /** The caller hung up before the reply was complete. */
  abandoned: boolean;
}

const DIRECTORY = /then use tool_call: (.*)\.$/m;

export function viewOf(body: WireRequest, headers: IncomingHttpHeaders): ModelRequest {
  const all = body.messages.map((message) => ({ ...message, ...saidIn(message) }));
  const system = all.find(({ role }) => role === "system" || role === "developer");
  const messages = all.filter((message) => message !== system);
  const last = messages.at(-1);
  const given = body.tools?.map((tool) => tool.function.name) ?? [];
  const named = DIRECTORY.exec(system?.text ?? "")?.[1]?.split(/[,;] /) ?? [];
  return {
    model: body.model,
    system: system?.text ?? "",
    messages,
    tools: [...given, ...named],
    given,
    lastUser: messages.findLast(({ role }) => role === "user")?.text ?? "",
    lastToolResult: last?.role === "tool" ? last.text : undefined,
    body,
    headers,
    abandoned: false,
  };
}
