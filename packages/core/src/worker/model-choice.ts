import type { AssistantMessage } from "@muster/protocol";
import { modelProblem, modelSources } from "../agents/find.ts";
import { byHealth, choiceOf, outageOf } from "../agents/model-health.ts";
import type { ModelWait, TaskRow } from "../tasks/records.ts";
import type { CallSite } from "../tools/tool.ts";
import type { ActiveRun } from "./active-run.ts";

/** How often one model is asked for a usable reply, and how often a doubtful failure is taken for an outage. */
const TRIES = 3;
const LONGEST_BACKOFF_MS = 60_000;
/** A run that has waited long is tried less often, so that its session does not fill with tries. */
const LONGEST_GAP_MS = 10_000;

interface Failure {
  reply: AssistantMessage;
  /** Others have had an answer since this run last failed, or this one was paid for, so the request may be at fault. */
  suspect: boolean;
}

/** Which of its models a run asks next and, when none is left, whether it waits for one or fails. */
export class ModelChoice {
  readonly #run: ActiveRun;
  /** The models that have failed since the last good reply. */
  readonly #failed = new Map<string, Failure>();
  readonly #unusable = new Map<string, number>();
  #models: string[] = [];
  #choice = (): string => "";

  constructor(run: ActiveRun) {
    this.#run = run;
  }

  /** A fallback that has no key would only hide the error of the model before it. */
  async update(site: CallSite): Promise<void> {
    const { app, task } = this.#run;
    const all = modelsOf(this.#run, site);
    const problems =
      all.length > 1 ? await Promise.all(all.map((model) => modelProblem(modelSources(app), model))) : [];
    this.#choice = () => choiceOf(app, site.agent, site.model);
    // After a wait, a model that failed for good before it is not asked again.
    const awaited = task.modelWait && task.modelWait.choice === this.#choice() && task.modelWait.models;
    this.#models = all.filter((model, index) =>
      awaited ? model in awaited : model === site.model || !problems[index],
    );
  }

  /** The models that may be asked now, in order. A run that was let out of its wait may try one that is down. */
  available(): string[] {
    const { app, task } = this.#run;
    return this.#models.filter((model) => {
      const { waitUntil, isDown } = outageOf(app, model);
      const isOpen = waitUntil <= Date.now() && (!isDown || task.modelWait !== null);
      return !this.#failed.has(model) && (isOpen || task.modelWait?.alone === model);
    });
  }

  /** How many unusable replies in a row the model has given. */
  unusableReplies(model: string): number {
    return this.#unusable.get(model) ?? 0;
  }

  noteSuccess(): void {
    this.#failed.clear();
    this.#unusable.clear();
  }

  /** `mayAskAgain` is false for an outside program, which could repeat what it has done. */
  noteFailure(model: string, reply: AssistantMessage, mayAskAgain: boolean): void {
    if (reply.passing === "unusable" && mayAskAgain) {
      this.#unusable.set(model, this.unusableReplies(model) + 1);
      if (this.unusableReplies(model) < TRIES) return;
    }
    const { app, task } = this.#run;
    const othersGetAnswers = outageOf(app, model).answeredAt > (task.modelWait?.triedAt ?? Infinity);
    this.#failed.set(model, {
      reply,
      suspect: othersGetAnswers || reply.content.length > 0 || !!reply.usage?.estimated,
    });
  }

  /** With no model available: what to wait for, or null if none can come back in time. */
  wait(): ModelWait | null {
    const { app, task } = this.#run;
    const now = Date.now();
    const {
      since = new Date(now).toISOString(),
      strikes = 0,
      doubts = 0,
      triedAt = 0,
      told = false,
    } = task.modelWait ?? {};
    const waitedMs = now - Date.parse(since);
    const deadline = Date.parse(since) + app.config.current.limits.modelOutageSeconds * 1000;
    const awaited = this.#models.flatMap((model) => {
      const failure = this.#failed.get(model);
      const { passing, refusal } = failure?.reply ?? {};
      const until = Math.max(outageOf(app, model).waitUntil, refusal?.retryAfterMs ? now + refusal.retryAfterMs : 0);
      const doubted = failure?.reply.passing === "doubtful" && !mayHaveCollided(task, model, failure.reply);
      const mayPass = doubted ? doubts + 1 < TRIES : !failure || passing === "outage" || passing === "doubtful";
      return mayPass && Math.max(now, until) < deadline ? [{ model, until, failure, doubted }] : [];
    });
    const [first] = awaited;
    if (!first) return null;
    const suspect = awaited.every(({ failure }) => failure?.suspect);
    const gapMs = suspect
      ? Math.min(1000 * 2 ** strikes - 1000, LONGEST_BACKOFF_MS)
      : Math.min(waitedMs / 100, LONGEST_GAP_MS);
    return {
      models: Object.fromEntries(awaited.map(({ model, until }) => [model, until])),
      model: first.model,
      reason: this.#reasonOf(first.model),
      choice: this.#choice(),
      since,
      triedAt: this.#failed.size > 0 ? now : triedAt,
      notBefore: Math.round(now + gapMs),
      strikes: strikes + Number(suspect),
      doubts: doubts + Number(awaited.every(({ doubted }) => doubted)),
      alone: awaited.find(({ failure }) => failure?.reply.refusal?.contextFull)?.model,
      told,
    };
  }

  /** Why no model is available. Undefined if the run has none at all. */
  reasonToFail(): string | undefined {
    return this.#models.map((model) => this.#reasonOf(model)).at(-1);
  }

  /** A provider's own words, after the colon, can quote a request. They are given only for this run's, unless it is private. */
  #reasonOf(model: string): string {
    const { app, claim } = this.#run;
    const own = this.#failed.get(model)?.reply.error;
    if (own && !claim.session.incognito) return app.redactor.text(own);
    return (own ?? outageOf(app, model).reason)?.split(": ", 1)[0] ?? `${model} is not available`;
  }
}

/** The server's requests share one window, and this one was not alone in it. So its size may not be the cause. */
export function mayHaveCollided(task: TaskRow, model: string, { passing, refusal }: AssistantMessage): boolean {
  return passing === "doubtful" && !!refusal?.contextFull && task.modelWait?.alone !== model;
}

/** An outside program chooses its own model, and its failure is its own. */
export function modelsOf({ app }: Pick<ActiveRun, "app">, { agent, model, session }: CallSite): string[] {
  if (agent.runtime.program) return [model ?? agent.runtime.type];
  // A fallback's answer would pass for that of the model that is being tried.
  if (session.kind === "replay") return model ? [model] : [];
  return byHealth(app, model ? [model, ...agent.fallbacks] : []);
}
