import { followStep, type StepEnd, type StepEvent, type StepId, takeTurn, type Turn } from "@muster/core";
import { MusterError, type Usage } from "@muster/protocol";
import type { FastifyReply } from "fastify";
import { hangUpSignal } from "../http/event-stream.ts";

export interface Step {
  id: StepId;
  events: AsyncIterable<StepEvent>;
  signal: AbortSignal;
}

export async function startStep(reply: FastifyReply, turn: Turn): Promise<Step> {
  const { ctx } = reply.request;
  const receipt = await takeTurn(ctx, turn);
  // The work is accepted: whatever happens to this request, sending it again would run it again.
  reply.headers({
    "x-task-id": receipt.taskId,
    "x-session-key": encodeURI(receipt.sessionKey),
    "x-should-retry": "false",
  });
  const signal = hangUpSignal(reply);
  return { id: receipt, signal, events: followStep(ctx, receipt, signal, Boolean(turn.settings.outputSchema)) };
}

export function failureOf({ task: { id, status, error } }: StepEnd): MusterError {
  return new MusterError("run_failed", `The task ended as ${status}. ${error ?? ""}`.trim(), { taskId: id });
}

/** The Vercel AI SDK runs a stream that fails early again, unless the error's code reads as a 4xx status. */
export function streamedError(error: MusterError): object {
  return { ...error.toJSON(), code: "424", param: null };
}

export function noticesOf({ task }: StepEnd, ignored: string[]): string[] | undefined {
  return ignored.length > 0 ? [...ignored, ...(task.notices ?? [])] : task.notices;
}

/** OpenAI counts cached tokens as part of the input. */
export function inputTokensOf(usage: Usage): number {
  return usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
}
