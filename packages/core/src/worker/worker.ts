import { setTimeout as sleep } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import { Logger, runMigrations, type TaskList } from "graphile-worker";
import { fireAutomation } from "../automations/fire.ts";
import { listenToChannels } from "../conversations/listen.ts";
import { sendPending } from "../conversations/send.ts";
import { stopAwaitingReply } from "../conversations/turn.ts";
import { stopAwaitingCaller } from "../tools/caller/answers.ts";
import { advanceEval } from "../evals/advance.ts";
import type { BusRelay } from "../kernel/bus-relay.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import type { Database } from "../kernel/database.ts";
import type { JobPayloads } from "../kernel/jobs.ts";
import { timeOutTask } from "../runs/cancel.ts";
import { deliverResults } from "../runs/delivery.ts";
import { liveAt } from "../runs/stop-mark.ts";
import { stopWaiting } from "../runs/wait.ts";
import { indexMessages } from "../sessions/search/entries.ts";
import { holdsOf } from "../tasks/holds.ts";
import { expireQuestion } from "../runs/questions.ts";
import { receiveFromChat, receivePress } from "./inbound.ts";
import { expireApproval } from "../tools/approvals/decide.ts";
import { sendWebhook } from "../webhooks/send.ts";
import { startEraser } from "./eraser.ts";
import { Heartbeat } from "./heartbeat.ts";
import { keepTakingJobs } from "./job-pool.ts";
import { gatherLate, keepFilesLate } from "./late-files.ts";
import { startNotifier } from "./notifier.ts";
import { startTraces } from "./observe.ts";
import { tendOutages } from "./outages.ts";
import { recoverTasks } from "./recover.ts";
import { startIndexer } from "./indexer.ts";
import { startRetention } from "./retention.ts";
import { watchRevocations } from "./revocation.ts";
import { Slots } from "./slots.ts";
import { tryRemote } from "./task-folder.ts";

/** A run keeps its job only until it has started. There are this many so that sends to slow receivers hold nothing up. */
const JOBS_AT_ONCE = 1000;
const SHUTTING_DOWN = new MusterError("unavailable", "The gateway is shutting down.");

export interface Worker {
  /** Why it can take no work, or null. */
  readonly problem: string | null;
  /** The runs and direct calls that are executing here. */
  readonly busy: number;
  /** Takes no new work, lets what runs go on until `deadline` aborts, and hands the rest back to the ledger. */
  drain(deadline: AbortSignal): Promise<void>;
}

export async function migrateQueue(db: Database): Promise<void> {
  await runMigrations({ pgPool: db.pool, logger: new Logger(() => () => {}) });
}

export async function startWorker(app: App, homeId: string, relay: BusRelay): Promise<Worker> {
  const { db } = app;
  const slots: Slots = new Slots(app, () => heartbeat.sawDeath);
  const heartbeat = new Heartbeat(app, homeId, relay, () => slots.noteBacklog());
  const logger = new Logger(() => (level, message) => {
    if (String(level) === "error" && !heartbeat.problem) app.log.error(app.redactor.text(message));
  });
  await startTraces(app);
  gatherLate.serve(app);
  liveAt.serve(app);
  await heartbeat.join();
  slots.open();
  startRetention(app);
  startIndexer(app);
  startEraser(app, homeId);
  watchRevocations(app);
  tendOutages(app);
  startNotifier(app);

  const handlers: { [Name in keyof JobPayloads]: (payload: JobPayloads[Name]) => Promise<void> } = {
    run: (ref) => slots.takeJob(ref),
    deliver: ({ sessionKey }) => db.transaction(SYSTEM, (tx) => deliverResults(app, tx, sessionKey)),
    timeOut: (ref) => timeOutTask(app, ref),
    stopWaiting: (payload) => stopWaiting(app, payload),
    keepFiles: (payload) => keepFilesLate(app, payload),
    tryRemote: (payload) => tryRemote(app, payload),
    stopAwaitingReply: (payload) => stopAwaitingReply(app, payload),
    stopAwaitingCaller: (payload) => stopAwaitingCaller(app, payload),
    send: (payload) => sendPending(app, payload),
    post: (payload) => sendWebhook(app, payload),
    fire: (payload) => fireAutomation(app, payload),
    index: (payload) => indexMessages(app, payload),
    evaluate: (payload) => advanceEval(app, payload),
    expireApproval: (payload) => expireApproval(app, payload),
    expireQuestion: (payload) => expireQuestion(app, payload),
  };
  const worker = {
    concurrentJobs: JOBS_AT_ONCE,
    pollInterval: 250,
    // A short `ttl` keeps a full gateway from hoarding jobs while another idles.
    localQueue: { size: 64, ttl: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const options = { logger, noHandleSignals: true, preset: { worker } };
  const stopTakingJobs = keepTakingJobs(options, handlers as TaskList, db.pool, (id) => (heartbeat.workerPoolId = id));

  const channels = listenToChannels(app, { message: receiveFromChat, press: receivePress });
  const holds = holdsOf(app);
  return {
    get problem() {
      return heartbeat.problem;
    },
    get busy() {
      return holds.size;
    },
    async drain(deadline) {
      slots.close();
      heartbeat.draining = true;
      const stopped = stopTakingJobs().catch(() => {});
      while (holds.size > 0 && !deadline.aborted) await sleep(20);
      await channels.stop();
      await heartbeat.stop();
      for (const hold of holds) hold.abort(SHUTTING_DOWN);
      for (let waits = 0; holds.size > 0 && waits < 150; waits++) await sleep(20);
      await Promise.race([stopped, sleep(2000, undefined, { ref: false })]);
      await recoverTasks(app, "released");
      await heartbeat.leave();
    },
  };
}
