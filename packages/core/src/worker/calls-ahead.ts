// Starts the calls of a reply that only look before their turn: together, and while the model is still writing. Each
// result waits here until its turn, so results are stored in the model's order, by the same path as any other.
import { addAbortListener } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { MusterError } from "@muster/protocol";
import type { OpenCall } from "@muster/runtime";
import { auditUnused, callsAheadOf } from "../runs/open-calls.ts";
import { withLease } from "../tasks/holds.ts";
import { setCallsAhead } from "../tasks/ledger.ts";
import { admitCall, type CallEnd, type CallRequest, callTool } from "../tools/call.ts";
import { mendCall } from "../tools/mend/mend-call.ts";
import { modelToolName } from "../tools/names.ts";
import type { CallSite } from "../tools/tool.ts";
import type { ActiveRun } from "./active-run.ts";

/** Starting early costs a commit, which a reply that ends within this time is spared. */
const EARLY_AFTER_MS = 25;
/** The task's row holds the arguments of each call that is ahead. */
const MAX_ARGUMENT_CHARS = 4096;

interface Started {
  request: CallRequest;
  stop: AbortController;
  /** Null if it stopped where it needs a person, and so must be made at its turn. */
  end: Promise<CallEnd | null>;
  needsTurn?: true;
}

export class CallsAhead implements Disposable {
  readonly #run: ActiveRun;
  readonly #site: () => Promise<CallSite>;
  readonly #onAbort: Disposable;
  /** In step with the calls that have no answer yet, from the first. Nothing starts ahead of a call that cannot. */
  readonly #started: Started[] = [];
  /** The whole calls of the reply that is being written. */
  #written: CallRequest[] = [];
  #timer: NodeJS.Timeout | undefined;
  #starting: Promise<void> = Promise.resolve();
  /** Some of the started calls have had their turn. */
  #isTaking = false;
  /** An earlier holder of the task started these, and their results went with it. */
  #hasLeftovers: boolean;
  #disposed = false;

  constructor(run: ActiveRun, site: () => Promise<CallSite>) {
    this.#run = run;
    this.#site = site;
    this.#hasLeftovers = callsAheadOf(run.task).length > 0;
    this.#onAbort = addAbortListener(run.signal, () => this.#stop(0));
  }

  /** Takes each call of a reply as soon as its arguments are whole. */
  readonly written = (place: number, request: CallRequest): void => {
    const { app, task } = this.#run;
    const { modelCallsPerRun, parallelCalls } = app.config.current.limits;
    // The calls of a run's last allowed reply are not run. The row's count may be one reply old.
    if (place !== this.#written.length || place >= parallelCalls || task.modelCalls + 2 >= modelCallsPerRun) return;
    this.#written.push(request);
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#starting = this.#starting.then(() => this.#startWritten());
      // The end of the reply takes up a failure.
      this.#starting.catch(() => {});
    }, EARLY_AFTER_MS);
  };

  /** Call it before a reply is stored. What was started and is not among the calls to run is given up. */
  async replyEnded(calls: OpenCall[]): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#written = [];
    await this.#starting;
    const differs = this.#started.findIndex(({ request }, place) => {
      const { call, flaw } = calls[place] ?? {};
      return flaw || call?.name !== request.name || !isDeepStrictEqual(call.arguments, request.arguments);
    });
    if (differs >= 0) await this.#note([], differs);
  }

  /** How the first of the open calls ended, if it ran with others or early. With null, it must be made now. */
  async take(open: OpenCall[]): Promise<CallEnd | null> {
    const flawed = open.findIndex(({ flaw }) => flaw);
    const sound = open.slice(0, flawed < 0 ? undefined : flawed);
    const wasEmpty = this.#started.length === 0;
    // A long row of calls goes in groups, so that each group costs one commit.
    if (sound.length > 1 && (wasEmpty || !this.#isTaking)) {
      const fit = this.#fitting(
        await this.#site(),
        sound.map(({ call }) => call),
      );
      if (fit.length > (wasEmpty ? 1 : 0)) await this.#start(fit);
    }
    if (this.#hasLeftovers) await this.#note([]);
    const end = (await this.#started[0]?.end) ?? null;
    if (this.#started[0]?.needsTurn) {
      // The run may be parked now, and only what has run is to be left on record.
      await Promise.allSettled(this.#started.map((each) => each.end));
      await this.#note([]);
    }
    this.#started.shift();
    this.#isTaking = this.#started.length > 0;
    return end;
  }

  async #startWritten(): Promise<void> {
    const site = await this.#site();
    const mended = this.#written.map(({ name, arguments: given }) => {
      const { tool, args } = mendCall(site, name, given);
      return { name: modelToolName(tool?.name ?? name), arguments: args };
    });
    const fit = this.#fitting(site, mended);
    if (fit.length > 0) await this.#start(fit);
  }

  /** Of the calls that have no answer, those that can start now. */
  #fitting(site: CallSite, calls: CallRequest[]): CallRequest[] {
    const { app, claim } = this.#run;
    const { parallelCalls } = app.config.current.limits;
    if (parallelCalls === 1 || claim.input.replay?.calls) return [];
    const next = calls.slice(this.#started.length, parallelCalls);
    const unfit = next.findIndex((call) => !mayGoAhead(site, call));
    return next.slice(0, unfit < 0 ? undefined : unfit).map(({ name, arguments: args }) => ({ name, arguments: args }));
  }

  /** They are on record before they run, so that no crash or cancel can hide them from the audit trail. */
  async #start(requests: CallRequest[]): Promise<void> {
    await this.#note(requests);
    const { app, claim, signal } = this.#run;
    signal.throwIfAborted();
    if (this.#disposed) return;
    const { id, lease } = claim.task;
    for (const request of requests) {
      const stop = new AbortController();
      const end = callTool<CallEnd | null>(
        {
          app,
          ahead: true,
          signal: stop.signal,
          task: { id, lease, commit: (work) => this.#run.commit(work) },
          site: this.#site,
          onParked: () => ((started.needsTurn = true), null),
          store: async (ended) => ended,
        },
        request,
      );
      // A failure is met at the call's turn, if that comes.
      end.catch(() => {});
      const started: Started = { request, stop, end };
      this.#started.push(started);
    }
  }

  /** Records the calls that are ahead, with `added`, after giving up those from `keep` on. */
  async #note(added: CallRequest[], keep = this.#started.length): Promise<void> {
    const { app, claim } = this.#run;
    const kept = [...this.#started.slice(0, keep), ...added.map((request) => ({ request, needsTurn: false }))];
    const unused = this.#hasLeftovers ? 0 : keep;
    this.#stop(keep);
    // Not `run.commit`, which would end the live text.
    await withLease(app, claim.task, async (tx, task) => {
      const givenUp = callsAheadOf(task).filter(({ number }) => number >= task.answeredCalls + unused);
      auditUnused(app, tx, task, givenUp);
      const ahead = kept.flatMap(({ request, needsTurn }, place) =>
        needsTurn ? [] : { ...request, number: task.answeredCalls + place },
      );
      setCallsAhead(tx, task.id, ahead);
    });
    this.#hasLeftovers = false;
  }

  #stop(from: number): void {
    for (const { stop } of this.#started.splice(from)) stop.abort(this.#run.signal.reason);
  }

  [Symbol.dispose](): void {
    this.#disposed = true;
    clearTimeout(this.#timer);
    this.#onAbort[Symbol.dispose]();
    this.#stop(0);
  }
}

function mayGoAhead(site: CallSite, request: CallRequest): boolean {
  try {
    const { tool, approval } = admitCall(site, request);
    return Boolean(tool.parallel) && !approval && JSON.stringify(request.arguments).length <= MAX_ARGUMENT_CHARS;
  } catch (error) {
    // It gets its refusal at its turn.
    if (error instanceof MusterError) return false;
    throw error;
  }
}
