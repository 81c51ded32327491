import { type AssistantMessage, isForModel, MusterError, spokenOf, type ToolCall, toolCallsOf } from "@muster/protocol";
import { openCalls, type ToolStep } from "@muster/runtime";
import { modelSources, NO_MODEL } from "../agents/find.ts";
import { noteReply } from "../agents/model-health.ts";
import { sha256 } from "../kernel/digest.ts";
import { joinSteers, waitingSteers } from "../runs/steer.ts";
import { parkForModel } from "../tasks/ledger.ts";
import { exhaustedBudget } from "../tasks/spend.ts";
import { mendCalls } from "../tools/mend/mend-call.ts";
import type { CallSite } from "../tools/tool.ts";
import { type ActiveRun, type Recovery, storeReply } from "./active-run.ts";
import {
  isAtCallersLimit,
  isCut,
  judgeAsAsked,
  MAX_CONTINUATIONS,
  readCutParts,
  withRequestsToGoOn,
  withRequestToAnswer,
} from "./answer.ts";
import { toolCaller } from "./call-tool.ts";
import { CallsAhead } from "./calls-ahead.ts";
import { sentTime } from "./clock.ts";
import { compact } from "./compact.ts";
import { cutToFit, requestMessages, tokensOf } from "./context-window.ts";
import { engineOf } from "./engines.ts";
import { keepPrompt } from "./keep-prompt.ts";
import { CallLimits } from "./large-calls.ts";
import { Meter } from "./meter.ts";
import { mayHaveCollided, ModelChoice } from "./model-choice.ts";
import { tokenScaleIn, withTokenScale } from "./model-fit.ts";
import { type Prompt, promptAt } from "./prompt.ts";
import { RefusedContent } from "./refused-content.ts";
import { storeReplyFiles } from "./reply-files.ts";
import { cutUnsentImages, makeSendable } from "./sendable.ts";
import { tellOfLoss } from "./task-folder.ts";

/** How often a run halves its room because a provider says that the context is full. */
const MAX_SHRINKS = 3;
/** Below this it is the prompt that does not fit, and a smaller context would only lose the conversation. */
const SMALLEST_ROOM = 2000;

/** What holds from one start of the loop to the next. */
interface Stretch {
  model: string;
  /** The tokens that messages may take. */
  room: number;
  prompt: Prompt;
  meter: Meter;
  /** An outside program acts by itself, so asking it again could repeat what it has done. */
  isProgram: boolean;
  /** The texts of the cut reply that the next one is to continue. */
  cutParts: string[];
}

/**
 * Drives the agent's loop. The loop runs on by itself until something must change between two model calls: another
 * model takes over, a reply is asked for again, a message steers, the context is compacted or a budget ends the run. It
 * is then started again from the stored transcript, so a tool that has run is never run again.
 */
export class AgentLoop {
  readonly #run: ActiveRun;
  readonly #ahead: CallsAhead;
  readonly #callTool: (call: ToolCall, flaw?: string) => Promise<ToolStep>;
  readonly #choice: ModelChoice;
  readonly #refused = new RefusedContent();
  #model: string | null = null;
  /** By model: the room that was left after its provider refused a request which the estimate said would fit. */
  readonly #shrunk = new Map<string, number>();
  #shrinks = 0;
  #continuations = 0;
  #goOn = true;

  constructor(run: ActiveRun) {
    this.#run = run;
    // Policy can differ by provider, so a call is judged for the model that made it.
    const site = async (): Promise<CallSite> => ({ ...(await run.site()), model: this.#model });
    this.#ahead = new CallsAhead(run, site);
    this.#callTool = toolCaller(run, site, this.#ahead);
    this.#choice = new ModelChoice(run);
  }

  async start(): Promise<void> {
    using _ahead = this.#ahead;
    while (this.#goOn) {
      this.#goOn = false;
      this.#run.signal.throwIfAborted();
      await this.#loop();
    }
  }

  async #loop(): Promise<void> {
    const run = this.#run;
    const { app, claim } = run;
    const base = await run.site();
    await this.#choice.update(base);
    const models = this.#choice.available();
    // Open calls come first, and need no model: nothing may stand between a call and its result.
    const hasOpenCalls = this.#hasOpenCalls();
    const [model = hasOpenCalls ? base.model : null, next] = models;
    if (!model) return this.#waitForModel();
    const site = { ...base, model: (this.#model = model) };
    const engine = engineOf(run, site);
    const prompt = await promptAt(app, site, run.context, claim.input);
    run.prompted = await keepPrompt(run, model, prompt);
    const room = Math.min(prompt.room, this.#shrunk.get(model) ?? Infinity);
    const isProgram = Boolean(site.agent.runtime.program);
    const cutParts = isCut(run.context.entries.at(-1)?.message) ? await readCutParts(app.db, run.task) : [];
    await using meter = new Meter(run, model, () => Math.ceil((prompt.tokens + this.#size(room)) * prompt.tokenScale));
    const stretch: Stretch = { model, room, prompt, meter, isProgram, cutParts };
    if (!hasOpenCalls && !(await this.#prepare(stretch, isProgram ? [] : models))) return;
    for (const notice of prompt.notices) await run.notify(notice);

    const { limits } = app.config.current;
    const messages = withRequestsToGoOn(requestMessages(run.context, room));
    if (!hasOpenCalls && !isProgram) meter.begin();
    const callLimits = new CallLimits(limits);
    await engine({
      model,
      sources: modelSources(app),
      thinking: prompt.thinking,
      tokenScale: prompt.tokenScale,
      systemPrompt: prompt.systemPrompt,
      tools: prompt.tools,
      mustCall: claim.input.mustCall,
      sampling: claim.input.sampling,
      // Chance mends most unusable replies, so the first repeat is the same request.
      messages: this.#choice.unusableReplies(model) > 1 ? withRequestToAnswer(messages) : messages,
      cacheKey: sha256(claim.session.key).slice(0, 32),
      silenceMs: limits.modelSilenceSeconds * 1000,
      failFastMs: next ? limits.modelStartSeconds * 1000 : undefined,
      signal: run.signal,
      onDelta(channel, text) {
        meter.addOutput(text);
        // A continuation is shown only once it is known how much of it is a repeat.
        run.stream(channel, channel === "text" && stretch.cutParts.length > 0 ? "" : text);
      },
      onArguments: meter.addOutput,
      admitArguments: callLimits.admit,
      onCall: this.#ahead.written,
      onAssistant: async (reply) => {
        callLimits.enforce(reply);
        await mendCalls(site, reply);
        await this.#ahead.replyEnded(isForModel(reply) ? openCalls([reply]) : []);
        return this.#takeReply(stretch, reply);
      },
      callTool: (call, flaw) => this.#answer(stretch, call, flaw),
    });
  }

  async #waitForModel(): Promise<void> {
    const wait = this.#choice.wait();
    if (!wait) throw new MusterError("invalid_request", this.#choice.reasonToFail() ?? NO_MODEL);
    await this.#run.commit((tx, task) => parkForModel(tx, task, wait));
  }

  /** Takes in steering messages and makes the context fit. False if no call can be made. Throws if a budget is used up. */
  async #prepare(stretch: Stretch, summarizers: string[]): Promise<boolean> {
    const run = this.#run;
    const { app, context } = run;
    const { model, room, prompt, meter, isProgram, cutParts } = stretch;
    if (run.task.callUncounted && !isProgram) await meter.countLost();
    await this.#checkBudget();
    if (run.task.steered && cutParts.length === 0)
      context.entries.push(...(await run.commit((tx, task) => joinSteers(app, tx, task, sentTime))));
    if (run.folder && cutParts.length === 0) await tellOfLoss(run, run.folder);
    await this.#makeSendable(stretch);
    const cut = Math.max(cutToFit(context, room, prompt.room), cutUnsentImages(context.entries));
    if (cut > 0) {
      const { outage } = await compact(run, cut, summarizers, { ...prompt, room });
      if (outage) {
        this.#choice.noteFailure(outage.model, outage.reply, false);
        this.#restart();
        return false;
      }
      await this.#checkBudget();
    }
    if (this.#size(room) <= prompt.room) return true;
    await this.#takeReply(stretch, tooLarge(model, prompt));
    return false;
  }

  /** Returns whether a message before the last has changed. */
  async #makeSendable({ model, prompt }: Stretch): Promise<boolean> {
    const run = this.#run;
    const trial = this.#refused.trialFor(model);
    const { notices, rewound } = await makeSendable(run.context, { model, prompt }, trial, run.signal);
    for (const notice of notices) await run.notify(notice);
    return rewound;
  }

  async #checkBudget(): Promise<void> {
    const exhausted = await exhaustedBudget(this.#run.app, this.#run.task);
    if (!exhausted) return;
    if (this.#run.task.conversationId) await this.#run.notify(exhausted.notice);
    throw new MusterError("forbidden", exhausted.error);
  }

  #size(room: number): number {
    return tokensOf(requestMessages(this.#run.context, room));
  }

  async #takeReply(stretch: Stretch, reply: AssistantMessage): Promise<"stop" | undefined> {
    const run = this.#run;
    const { model, room, prompt, meter, isProgram, cutParts } = stretch;
    if (reply.source) noteReply(run.app, model, reply, run.task.id);
    const { message, text } = judgeAsAsked(
      isProgram ? "The agent's program" : model,
      withTokenScale(await meter.read(reply), requestMessages(run.context, room), prompt),
      cutParts.join(""),
      run.claim.input,
    );
    const recovery = isAtCallersLimit(reply, run.claim.input) ? null : this.#recoveryFrom(stretch, message);
    const { reply: stored, notices } = this.#refused.confirm(model, message);
    for (const notice of notices) await run.notify(notice);
    const isAnswer = !recovery && isForModel(message) && !isCut(message) && toolCallsOf(message).length === 0;
    const files = isAnswer && text.includes("MEDIA:") && (await storeReplyFiles(run, model, spokenOf(text)));
    const left = await storeReply(run, model, files ? { ...stored, files } : stored, {
      text,
      recovery,
      room: prompt.room,
    });
    meter.recorded();
    stretch.cutParts = [];
    if (left) return "stop";
    return recovery ? this.#restart() : undefined;
  }

  #recoveryFrom({ model, room, prompt, isProgram }: Stretch, reply: AssistantMessage): Recovery {
    if (isForModel(reply)) {
      this.#choice.noteSuccess();
      this.#continuations = isCut(reply) ? this.#continuations + 1 : 0;
      return isCut(reply) && !isProgram && this.#continuations <= MAX_CONTINUATIONS ? "askAgain" : null;
    }
    if (this.#refused.tryWithout(model, reply, this.#run.context)) return "askAgain";
    const overflows = reply.refusal?.contextFull && !mayHaveCollided(this.#run.task, model, reply);
    const tried = overflows ? Math.min(room, this.#size(room)) : 0;
    const smallest = Math.floor(SMALLEST_ROOM / prompt.tokenScale);
    if (tried > smallest && this.#shrinks < MAX_SHRINKS) {
      this.#shrinks++;
      this.#shrunk.set(model, Math.max(smallest, Math.floor(tried / 2)));
      return "askAgain";
    }
    this.#choice.noteFailure(model, reply, !isProgram);
    return this.#choice.available().length > 0 ? "askAgain" : this.#choice.wait();
  }

  async #answer(stretch: Stretch, call: ToolCall, flaw: string | undefined): Promise<ToolStep> {
    const run = this.#run;
    const { model, room, prompt, meter, isProgram } = stretch;
    const step = await this.#callTool(call, flaw);
    if (step === "stop") return step;
    if (await this.#makeSendable(stretch)) return this.#restart();
    const messages = requestMessages(run.context, room);
    const isLast = !this.#hasOpenCalls();
    const mustPause =
      isLast &&
      (tokensOf(messages) > room ||
        Boolean(run.folder?.remadeAt) ||
        tokenScaleIn(run.context, model) !== prompt.tokenScale ||
        !this.#choice.available().includes(model) ||
        (run.task.steered && (await waitingSteers(run.app.db, run.task)).length > 0) ||
        (await exhaustedBudget(run.app, run.task)) !== null);
    const fitted = messages.at(-1);
    if (mustPause || fitted?.role !== "toolResult") return this.#restart();
    if (isLast && !isProgram) meter.begin();
    return { content: fitted.content, isError: fitted.isError };
  }

  #hasOpenCalls(): boolean {
    return this.#run.openCalls().length > 0;
  }

  #restart(): "stop" {
    this.#goOn = true;
    return "stop";
  }
}

function tooLarge(model: string, { windowTokens, tokens, tokenScale }: Prompt): AssistantMessage {
  const window = windowTokens ? `context window of ${windowTokens} tokens` : "context window";
  const error = `The latest message does not fit ${model}'s ${window}, of which the prompt and tools take about ${Math.ceil(tokens * tokenScale)}.`;
  return { role: "assistant", content: [], stopReason: "error", error };
}
