import type { AssistantMessage, Usage } from "@muster/protocol";
import { priceOf } from "@muster/runtime";
import { modelSources } from "../agents/find.ts";
import { SYSTEM } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import { lockSession } from "../sessions/journal.ts";
import { setCallUncounted } from "../tasks/ledger.ts";
import { lockTask } from "../tasks/records.ts";
import { NO_USAGE, recordSpend } from "../tasks/spend.ts";
import type { ActiveRun } from "./active-run.ts";
import { BYTES_PER_TOKEN } from "./context-window.ts";

const STOPPED: AssistantMessage = { role: "assistant", content: [], stopReason: "aborted" };

/** Sees to it that each call to one model counts: what its provider does not report is estimated. */
export class Meter implements AsyncDisposable {
  readonly #run: ActiveRun;
  readonly #model: string;
  readonly #inputTokens: () => number;
  /** The call that has yet to be recorded. */
  #call: { outputBytes: number; reply?: AssistantMessage } | null = null;

  constructor(run: ActiveRun, model: string, inputTokens: () => number) {
    this.#run = run;
    this.#model = model;
    this.#inputTokens = inputTokens;
  }

  begin(): void {
    this.#call = { outputBytes: 0 };
  }

  readonly addOutput = (text: string): void => {
    if (this.#call) this.#call.outputBytes += Buffer.byteLength(text);
  };

  /** The reply with its usage complete. A request that was refused, or never arrived, cost nothing. */
  async read(reply: AssistantMessage): Promise<AssistantMessage> {
    const call = this.#call;
    if (!call) return reply;
    const { usage: reported = NO_USAGE, stopReason, refusal, passing } = reply;
    const streamed = Math.ceil(call.outputBytes / BYTES_PER_TOKEN);
    const served = stopReason !== "error" || streamed > 0 || (passing === "doubtful" && !refusal);
    const lacksInput = reported.inputTokens + reported.cacheReadTokens + reported.cacheWriteTokens === 0;
    // Anthropic's stream opens with a count of a few tokens, which only its last event puts right.
    const lacksOutput = streamed > reported.outputTokens && (reported.outputTokens === 0 || stopReason === "error");
    if (!served || !(lacksInput || lacksOutput)) return (call.reply = reply);
    return (call.reply = await this.#estimate(reply, {
      ...(lacksInput && { inputTokens: this.#inputTokens() }),
      ...(lacksOutput && { outputTokens: streamed }),
    }));
  }

  recorded(): void {
    this.#call = null;
  }

  /** Counts the call that was under way when the run's gateway died. Its request was the one that is now due. */
  async countLost(): Promise<void> {
    const reply = await this.#estimate(STOPPED, { inputTokens: this.#inputTokens() });
    await this.#run.commit(async (tx, task) => {
      await recordSpend(this.#run.app, tx, task, this.#model, reply, false);
      task.callUncounted = false;
      setCallUncounted(tx, task.id, false);
    });
  }

  async #estimate(reply: AssistantMessage, missing: Partial<Usage>): Promise<AssistantMessage> {
    const usage: Usage = { ...NO_USAGE, ...reply.usage, ...missing, estimated: true };
    return { ...reply, usage, cost: await priceOf(this.#model, modelSources(this.#run.app), usage) };
  }

  /** Counts a call that a cancel, a time limit or a shutdown cut short. A run that was taken over writes nothing. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#call) return;
    const { app, claim } = this.#run;
    const reply = this.#call.reply ?? (await this.read(STOPPED));
    try {
      await app.db.transaction(SYSTEM, async (tx) => {
        const [, task] = await Promise.all([lockSession(tx, claim.session.key), lockTask(tx, claim.task.id)]);
        const stopped = task.status === "cancelled" || task.status === "timed_out";
        if (task.lease !== claim.task.lease + (stopped ? 1 : 0)) return;
        await recordSpend(app, tx, task, this.#model, reply, false, this.#run.prompted);
        tx.publish({ topic: "changed", key: "tasks", sessionKey: task.sessionKey });
      });
    } catch (error) {
      if (!isDatabaseAway(error)) logFailure(app, "Could not count a stopped model call", error);
    }
  }
}
