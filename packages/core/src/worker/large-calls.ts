import { type AssistantMessage, commaCounter, jsonExcess, tooManyValues, toolCallsOf } from "@muster/protocol";
import type { Limits } from "../kernel/limits.ts";

/** Holds the calls of each reply, taken together, to the limits on a request's JSON. */
export class CallLimits {
  readonly #limits: Limits;
  readonly #counters: ReturnType<typeof commaCounter>[] = [];
  #commas = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Whether a piece of a call's arguments is still worth parsing. */
  readonly admit = (call: number, piece: string): boolean => {
    this.#commas += (this.#counters[call] ??= commaCounter())(piece);
    return this.#commas <= this.#limits.jsonValues;
  };

  /** Past the limits, the calls lose their arguments before anything else walks them, and are answered with the reason. */
  enforce(reply: AssistantMessage): void {
    const calls = toolCallsOf(reply);
    const given = calls.map((call) => call.arguments);
    const excess = tooManyValues(this.#commas, this.#limits) ?? jsonExcess(given, this.#limits);
    this.#commas = this.#counters.length = 0;
    if (!excess) return;
    const flaw = `The JSON of this reply's calls ${excess.fault} (${excess.rule}), so their arguments were dropped.`;
    for (const call of calls) Object.assign(call, { arguments: {}, flaw });
  }
}
