import { randomUUID } from "node:crypto";
import { type AssistantMessage, textContent, textOf, toolCallsOf } from "@muster/protocol";
import { answerCalls } from "../program/answer-calls.ts";
import type { RunningProgram } from "../program/supervise.ts";
import { ProgramFault } from "../program/types.ts";
import { isForModel } from "../transcript.ts";
import type { LoopRequest } from "../types.ts";
import { deltaSchema, parseWire, resultSchema, stepSchema, toolCallSchema } from "./wire.ts";

/** Thrown when a hook or an abort ends the run. */
export class Stopped extends Error {}

/** What a program may ask of the gateway while it answers, and the meaning of its answer. */
export class GatewayMethods {
  readonly #request: LoopRequest;
  readonly #running: RunningProgram;
  /** Whether the last stored message can stand as the run's end. */
  #answered = false;

  constructor(request: LoopRequest, running: RunningProgram) {
    this.#request = request;
    this.#running = running;
  }

  delta(params: unknown): void {
    const { channel, text } = parseWire(deltaSchema, params, "assistant.delta");
    this.#running.draft.add(channel, text);
  }

  /** The shipped subprocess's message is stored whole. Of any other, only known fields are, so it cannot forge the rest. */
  async step(params: unknown, shipped: boolean): Promise<object> {
    const message = shipped ? (params as AssistantMessage) : outsideStep(params);
    this.#running.draft.take();
    return { results: await this.#store(message) };
  }

  async toolCall(params: unknown): Promise<object | undefined> {
    const { id = `call_${randomUUID()}`, usage, cost, ...call } = parseWire(toolCallSchema, params, "tool.call");
    const content = [...this.#running.draft.take(), { type: "toolCall" as const, id, ...call }];
    return (await this.#store({ role: "assistant", content, stopReason: "toolUse", usage, cost }))[0];
  }

  lastMessage(result: unknown): AssistantMessage | undefined {
    const { text, usage, cost } = parseWire(resultSchema, result, "result");
    const streamed = this.#running.draft.take();
    if (text === undefined && !textOf(streamed)) {
      if (this.#answered) return undefined;
      throw new ProgramFault("sent a result with no text");
    }
    const thinking = streamed.filter((block) => block.type === "thinking");
    const content = text === undefined ? streamed : [...thinking, ...textContent(text)];
    return { role: "assistant", content, stopReason: "stop", usage, cost };
  }

  /** Stores the message and runs its calls, so that no program can leave a call without its result. */
  #store(message: AssistantMessage): Promise<object[]> {
    return this.#running.child.excusing(async () => {
      if (this.#request.signal.aborted || (await this.#request.onAssistant(message)) === "stop") throw new Stopped();
      this.#answered = !isForModel(message) || toolCallsOf(message).length === 0;
      if (this.#answered) return [];
      const exchange: LoopRequest["messages"] = [message];
      if (!(await answerCalls(this.#request, exchange))) throw new Stopped();
      return exchange
        .filter((each) => each.role === "toolResult")
        .map(({ content, isError }) => ({ content, isError }));
    });
  }
}

function outsideStep(params: unknown): AssistantMessage {
  const { content, stopReason, ...rest } = parseWire(stepSchema, params, "assistant.step");
  const said = content.filter((block) => block.type !== "toolCall");
  if (stopReason === "error") return { role: "assistant", content: said, stopReason, ...rest };
  const usual = said.length < content.length ? "toolUse" : "stop";
  return { role: "assistant", content, stopReason: stopReason === "length" ? stopReason : usual, ...rest };
}
