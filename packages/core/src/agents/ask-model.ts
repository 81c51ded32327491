import { type AssistantMessage, textContent } from "@muster/protocol";
import { type LoopRequest, runLoop } from "@muster/runtime";

type Question = Pick<LoopRequest, "model" | "sources" | "systemPrompt" | "silenceMs" | "failFastMs" | "signal"> & {
  question: string;
  onDelta?: LoopRequest["onDelta"];
};

/** One reply, with no tools and no session. Null if the signal aborted first. */
export async function askModel({ question, ...request }: Question): Promise<AssistantMessage | null> {
  let reply: AssistantMessage | null = null;
  await runLoop({
    onDelta: () => {},
    ...request,
    thinking: "off",
    messages: [{ role: "user", content: textContent(question) }],
    tools: [],
    cacheKey: "muster",
    async onAssistant(message) {
      reply = message;
      return "stop";
    },
    callTool: async () => "stop",
  });
  return reply;
}
