import { MusterError } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import { finishTask } from "../runs/finish.ts";
import { addNotice } from "../runs/notices.ts";
import type { Context } from "../sessions/context.ts";
import { lockedSession } from "../sessions/journal.ts";
import { type Hold, withLease } from "../tasks/holds.ts";
import type { Ending } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";
import { callSite, withOutsideTools } from "../tools/call-site.ts";
import type { CallSite } from "../tools/tool.ts";
import type { BlockStream } from "./block-stream.ts";
import type { Claim } from "./claim.ts";
import { DeltaStream } from "./delta-stream.ts";
import { SpokenStream } from "./spoken-stream.ts";

/** A claimed run. All that it stores goes through `commit`, and so through the fence. */
export class ActiveRun implements Disposable {
  readonly app: App;
  readonly claim: Claim;
  readonly signal: AbortSignal;
  /** The model's context, kept in step with what is stored. */
  readonly context: Context;
  /** The task as of the latest commit. */
  task: TaskRow;
  readonly blocks: BlockStream | null;
  readonly #hold: Hold;
  readonly #deltas: DeltaStream;
  #spoken: SpokenStream | null = null;

  constructor(app: App, claim: Claim, hold: Hold, blocks: BlockStream | null) {
    this.blocks = blocks;
    this.app = app;
    this.claim = claim;
    this.context = claim.context;
    this.task = claim.task;
    this.signal = hold.signal;
    this.#hold = hold;
    this.#deltas = new DeltaStream(app.bus, claim.session.key, claim.task.id, claim.session.lastSeq);
    this.signal.addEventListener("abort", () => this.#deltas[Symbol.dispose]());
  }

  stream(...delta: Parameters<DeltaStream["push"]>): void {
    if (this.signal.aborted) return;
    this.#hold.progressed = true;
    if (delta[0] !== "text") return this.#deltas.push(...delta);
    const spoken = (this.#spoken ??= new SpokenStream(this.app, this.task.model)).push(delta[1]);
    const { text, thinking, again } = spoken;
    if (again) this.#deltas.clear();
    if (thinking) this.#deltas.push("thinking", thinking);
    if (text) this.#deltas.push("text", text);
    this.blocks?.push(spoken);
  }

  async commit<T>(work: (tx: Tx, task: TaskRow) => Promise<T>): Promise<T> {
    this.#deltas.flush();
    const [result, lastSeq] = await withLease(this.app, this.claim.task, async (tx, task) => {
      this.task = task;
      return [await work(tx, task), lockedSession(tx, task.sessionKey).lastSeq] as const;
    });
    if (lastSeq !== this.#deltas.after) {
      // The live text ends here. What was held back of it is in the stored message.
      this.#spoken?.end();
      this.#spoken = null;
    }
    this.#deltas.after = lastSeq;
    return result;
  }

  /** For the agent as it is now, so that a new policy applies at once. */
  async site(): Promise<CallSite> {
    const { session, task } = this.claim;
    const agent = this.app.config.current.agents.get(session.agentId);
    if (!agent) throw new MusterError("invalid_request", `The agent "${session.agentId}" is no longer in the config.`);
    return withOutsideTools(this.app, callSite(agent, session, task.rights, null));
  }

  /** Says something to the asker, once for each task. Call it between messages, since it ends the live text. */
  async notify(text: string): Promise<void> {
    if (!this.task.notices?.includes(text))
      this.task = await this.commit((tx, task) => addNotice(this.app, tx, task, text));
  }

  async finish(ending: Ending): Promise<void> {
    await this.commit((tx, task) => finishTask(this.app, tx, task, ending));
  }

  [Symbol.dispose](): void {
    this.#deltas[Symbol.dispose]();
    const { task, session } = this.claim;
    // A delta can cross a cancel that another gateway made.
    const live = this.app.live.get(session.key);
    if (live?.taskId !== task.id || live.after > this.#deltas.after) return;
    this.app.bus.publish({ topic: "session", key: session.key, event: { type: "live", live: null } });
  }
}
