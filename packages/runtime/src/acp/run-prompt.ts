import { ReadableStream as NodeStream } from "node:stream/web";
import * as acp from "@agentclientprotocol/sdk";
import type { AssistantMessage } from "@muster/protocol";
import { type RunningProgram, supervise } from "../program/supervise.ts";
import { type AcpRequest, type Program, ProgramFault } from "../program/types.ts";
import { AgentActivity } from "./agent-activity.ts";
import { promptBlocks } from "./prompt-blocks.ts";

/** How long an agent has to wind down after `session/cancel`. */
const CANCEL_GRACE_MS = 1000;
const CANCELLED = { outcome: "cancelled" } as const;

export function runPrompt(request: AcpRequest, program: Program): Promise<void> {
  return supervise(request, program, CANCEL_GRACE_MS, (running) =>
    converse(request, running, request.workspace ?? program.cwd),
  );
}

/** An "always" option is never chosen: the agent would remember it where nobody can see or revoke it. */
async function decide(
  { options }: acp.RequestPermissionRequest,
  signal: AbortSignal,
  ask: () => Promise<boolean>,
): Promise<acp.RequestPermissionOutcome> {
  const allow = options.find((option) => option.kind === "allow_once");
  const chosen = allow && !signal.aborted && (await ask()) ? allow : options.find(({ kind }) => kind === "reject_once");
  return chosen && !signal.aborted ? { outcome: "selected", optionId: chosen.optionId } : CANCELLED;
}

async function prompt(
  agent: acp.ClientContext,
  request: AcpRequest,
  running: RunningProgram,
  cwd: string,
): Promise<string> {
  const { protocolVersion, agentCapabilities } = await agent.request(acp.methods.agent.initialize, {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: { fs: { readTextFile: false, writeTextFile: false }, terminal: false },
  });
  if (protocolVersion !== acp.PROTOCOL_VERSION) {
    throw new ProgramFault(`speaks ACP version ${protocolVersion}, and Muster speaks ${acp.PROTOCOL_VERSION}`);
  }
  const { sessionId } = await agent.request(acp.methods.agent.session.new, { cwd, mcpServers: [] });
  if (request.signal.aborted) return "cancelled";
  const cancel = (): void => void agent.notify(acp.methods.agent.session.cancel, { sessionId }).catch(() => {});
  request.signal.addEventListener("abort", cancel);
  try {
    const takesImages = agentCapabilities?.promptCapabilities?.image === true;
    const blocks = promptBlocks(request.systemPrompt, running.transcript, takesImages);
    return (await agent.request(acp.methods.agent.session.prompt, { sessionId, prompt: blocks })).stopReason;
  } finally {
    request.signal.removeEventListener("abort", cancel);
  }
}

function faultOf(error: unknown): ProgramFault {
  if (error instanceof ProgramFault) return error;
  const data = error instanceof acp.RequestError && error.data ? ` ${JSON.stringify(error.data)}` : "";
  return new ProgramFault(`answered with an error: ${(error as Error).message}${data}`);
}

async function converse(request: AcpRequest, running: RunningProgram, cwd: string): Promise<AssistantMessage> {
  const { child, draft } = running;
  const activity = new AgentActivity(draft);
  // The SDK would answer or log what a handler throws, and go on.
  const broken = Promise.withResolvers<never>();
  const connection = acp
    .client({ name: "muster" })
    .onNotification(acp.methods.client.session.update, ({ params }) => {
      try {
        activity.take(params.update);
      } catch (error) {
        broken.reject(error);
      }
    })
    .onRequest(acp.methods.client.session.requestPermission, async ({ params }) => {
      const ask = (): Promise<boolean> =>
        child.excusing(() => request.requestPermission(activity.describe(params.toolCall)));
      return { outcome: await decide(params, request.signal, ask).catch((error) => (broken.reject(error), CANCELLED)) };
    })
    .connect({
      readable: NodeStream.from(child.messages()) as unknown as ReadableStream<acp.AnyMessage>,
      writable: new WritableStream({ write: (message) => child.send(message) }),
    });

  try {
    const prompted = prompt(connection.agent, request, running, cwd).catch((error) => Promise.reject(faultOf(error)));
    const reason = await Promise.race([broken.promise, prompted]);
    const cutShort = reason === "max_tokens" || reason === "max_turn_requests";
    if (reason !== "end_turn" && !cutShort) throw new ProgramFault(`ended its turn with the reason "${reason}"`);
    return { role: "assistant", content: draft.take(), stopReason: cutShort ? "length" : "stop", cost: activity.cost };
  } finally {
    connection.close();
  }
}
