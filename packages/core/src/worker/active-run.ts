import {
  type AssistantMessage,
  isForModel,
  MusterError,
  partMedia,
  spokenOf,
  textOf,
  toolCallsOf,
} from "@muster/protocol";
import { type OpenCall, openCalls as openCallsIn } from "@muster/runtime";
import { attachFiles, gatherFiles } from "../folders/keep.ts";
import type { Folder } from "../folders/records.ts";
import type { App } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import { endTurn } from "../runs/end-turn.ts";
import { finishTask } from "../runs/finish.ts";
import { addNotice, keepSentFiles, postFiles, postText, settleDelivery } from "../runs/outbox.ts";
import { type Context, leaveOut } from "../sessions/context.ts";
import { appendMessage, lockedSession } from "../sessions/journal.ts";
import { CUT_OFF } from "../tasks/explain-failure.ts";
import { type Hold, withLease } from "../tasks/holds.ts";
import { type Ending, keepReply, parkForModel } from "../tasks/ledger.ts";
import type { ModelWait, Prompted, TaskRow } from "../tasks/records.ts";
import { recordSpend } from "../tasks/spend.ts";
import { callSite, inFolder, withOutsideTools } from "../tools/call-site.ts";
import { withCallerTools } from "../tools/caller/hand-out.ts";
import { withSearchTools } from "../tools/search/search-tools.ts";
import { withOutputTool } from "../tools/structured-output.ts";
import type { CallSite } from "../tools/tool.ts";
import { isCut } from "./answer.ts";
import type { BlockStream } from "./block-stream.ts";
import type { Claim } from "./claim.ts";
import { unansweredOver } from "./context-window.ts";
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
  /** Set once its session's folder is on this gateway's disk. */
  folder: Folder | null = null;
  /** What shapes its model calls at present. */
  prompted: Prompted | null = null;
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

  /** The calls of the latest reply that have no result yet. */
  openCalls(): OpenCall[] {
    const { entries } = this.context;
    const reply = entries.findLastIndex(({ message }) => message.role !== "toolResult");
    return openCallsIn(entries.slice(Math.max(0, reply)).map(({ message }) => message));
  }

  /** For the agent as it is now, so that a new policy applies at once. */
  async site(): Promise<CallSite> {
    const { session, task, input } = this.claim;
    const agent = this.app.config.current.agents.get(session.agentId);
    if (!agent) throw new MusterError("invalid_request", `The agent "${session.agentId}" is no longer in the config.`);
    const site = await withOutsideTools(this.app, callSite(agent, session, task.rights, null));
    const withOutput = await withOutputTool(this.app, inFolder(this.app, site), input);
    // The search tools come last, since they give way to any tool that has one of their names.
    return withSearchTools(await withCallerTools(withOutput, input));
  }

  /** Call it before a commit that may end the task. A child's files are kept by the task whose folder it works in. */
  async keepFiles(): Promise<void> {
    if (!this.folder || this.claim.session.ancestors.length > 0) return;
    const gathered = await gatherFiles(this.app, this.task, this.folder.id, this.signal);
    if (gathered.files.length > 0 || gathered.notice || this.task.files)
      this.task = await this.commit((tx, task) => attachFiles(this.app, tx, task, gathered));
  }

  /** Says something to the asker, once for each task. Call it between messages, since it ends the live text. */
  async notify(text: string): Promise<void> {
    if (!this.task.notices?.includes(text))
      this.task = await this.commit((tx, task) => addNotice(this.app, tx, task, text));
  }

  async finish(ending: Ending): Promise<void> {
    await this.keepFiles();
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

/** What follows a reply that failed or was cut off: another call, a wait for a model, or with null the task's failure. */
export type Recovery = "askAgain" | ModelWait | null;

interface Sequel {
  /** All of the text that the message ends, if it continues others. */
  text?: string;
  recovery?: Recovery;
  /** If the task fails here, an unanswered message that takes more tokens than this leaves the context. */
  room?: number;
}

/**
 * Stores a model's message with its usage and its calls. In the same commit, an answer ends the task, and a failure
 * ends or parks it. Returns whether the run has left this gateway.
 */
export async function storeReply(
  run: ActiveRun,
  model: string | null,
  said: AssistantMessage,
  { text = textOf(said.content), recovery = null, room = Infinity }: Sequel = {},
): Promise<boolean> {
  const { app } = run;
  const message = said.error ? { ...said, error: app.redactor.text(said.error) } : said;
  const calls = toolCallsOf(message);
  const openCalls = calls.length > 0 ? calls : null;
  const spoken = message.local ? text : spokenOf(text);
  // While a cut reply is being completed, what has been sent of it stands.
  const completing = recovery && (isCut(message) || isCut(run.context.entries.at(-1)?.message)) && !openCalls;
  const unsent = completing ? undefined : await run.blocks?.takeRest(spoken);
  const limit = app.config.current.limits.modelCallsPerRun;
  if (endingOf(message, spoken, recovery, run.task.modelCalls + 1 >= limit ? limit : null)) await run.keepFiles();
  const { seq, left } = await run.commit(async (tx, task) => {
    const result = spoken || task.result;
    const atLimit = message.passing !== "outage" && task.modelCalls + 1 >= limit;
    const ending = endingOf(message, spoken, recovery, atLimit ? limit : null);
    // The first failure of a wait stays in the transcript. The tries that follow it are only counted.
    const isProbe = !ending && task.modelWait && message.passing === "outage" && message.content.length === 0;
    const stored = isProbe ? 0 : appendMessage(app, tx, task.sessionKey, task.id, message);
    if (model) await recordSpend(app, tx, task, model, message, true, run.prompted);
    if (ending) {
      if (!isForModel(message)) leaveOut(tx, task.sessionKey, unansweredOver(run.context, room));
      await endWithReply(app, tx, { ...task, openCalls, result }, { ...ending, unsent }, message);
      return { seq: stored, left: true };
    }
    const { conversationId, id: taskId } = task;
    if (unsent && conversationId && openCalls)
      await postText(app, tx, { conversationId, taskId, isReply: true }, unsent);
    const kept = run.claim.session.incognito ? null : result;
    if (isForModel(message)) task.modelWait = null;
    keepReply(tx, task.id, { openCalls, result: kept, modelWait: task.modelWait });
    if (!recovery || recovery === "askAgain") return { seq: stored, left: false };
    await parkForModel(tx, task, recovery);
    return { seq: stored, left: true };
  });
  if (isForModel(message)) run.context.entries.push({ seq, message });
  return left;
}

/** The reply's files follow its text, as part of the same delivery. */
async function endWithReply(
  app: App,
  tx: Tx,
  task: TaskRow,
  ending: Ending,
  { files }: AssistantMessage,
): Promise<void> {
  if (!files) return endTurn(app, tx, task, ending);
  const unsent = partMedia(ending.unsent ?? task.result ?? "").text;
  await endTurn(app, tx, keepSentFiles(tx, task, files), { ...ending, unsent });
  const { conversationId, id: taskId } = task;
  if (!conversationId) return;
  postFiles(tx, { conversationId, taskId, isReply: true }, files);
  settleDelivery(tx, taskId);
}

function endingOf(
  message: AssistantMessage,
  spoken: string,
  recovery: Recovery,
  reachedLimit: number | null,
): Ending | null {
  const failed = message.stopReason === "error" || message.stopReason === "aborted";
  if (failed && !recovery) return { status: "failed", error: message.error ?? "The model's reply broke off." };
  if (isCut(message) && !recovery)
    return {
      status: "failed",
      error: message.error ?? CUT_OFF,
    };
  if (!recovery && toolCallsOf(message).length === 0) return { status: "succeeded", result: spoken };
  return reachedLimit
    ? { status: "failed", error: `Stopped after ${reachedLimit} model calls (limits.modelCallsPerRun).` }
    : null;
}
