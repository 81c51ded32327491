// A claim that fails leaves no trace in the ledger, so without these guards its task would be offered for ever.
import { setTimeout as sleep } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import { type App, SYSTEM } from "../kernel/context.ts";
import { isDatabaseAway, toPublicError } from "../kernel/failures.ts";
import type { TaskRef } from "../kernel/jobs.ts";
import { claimResource, releaseResource } from "../kernel/ownership.ts";
import { finishTask } from "../runs/finish.ts";
import { lockSession } from "../sessions/journal.ts";
import { beginTrial, type Ending } from "../tasks/ledger.ts";
import { lockTask } from "../tasks/records.ts";
import { allows } from "../tasks/states.ts";
import { type Claim, claimRun, type Offer } from "./claim.ts";
import { CLAIMING, readHistory, trialSeconds, verdictOn } from "./suspects.ts";

const TRIES = 3;
const PAUSE_MS = 500;

/** Ends the task if its claim keeps failing. */
export async function claimOrEnd(app: App, ref: TaskRef, offer: Offer): Promise<Claim | null> {
  for (let tries = 1; ; tries++) {
    try {
      return await claimRun(app, ref, offer);
    } catch (error) {
      if (isDatabaseAway(error)) throw error;
      if (tries === TRIES || error instanceof MusterError) {
        const cause = toPublicError(app, error).message;
        return endUnclaimed(app, ref, { status: "failed", error: `It could not be started. ${cause}` });
      }
      await sleep(PAUSE_MS);
    }
  }
}

/** Also records the claim before it is made, so that a task whose very claim kills the gateway is found at the scene. */
export async function claimWarily(app: App, ref: TaskRef, offer: Offer): Promise<Claim | null> {
  if (offer === "trial") {
    const history = await readHistory(app.db, ref.taskId);
    const verdict = verdictOn(history);
    if (verdict) return endUnclaimed(app, ref, { status: "lost", error: verdict });
    await app.db.transaction(SYSTEM, async (tx) => beginTrial(tx, ref.taskId, trialSeconds(history.deaths)));
  }
  // A suspect's job can be turned away while its trial is being claimed, and must not take that record with it.
  const kind = `${CLAIMING} ${offer}`;
  await claimResource(app, kind, ref.taskId);
  const claim = await claimOrEnd(app, ref, offer);
  await releaseResource(app, kind, ref.taskId);
  return claim;
}

function endUnclaimed(app: App, { taskId, sessionKey }: TaskRef, ending: Ending): Promise<null> {
  return app.db.transaction(SYSTEM, async (tx) => {
    const [, task] = await Promise.all([lockSession(tx, sessionKey), lockTask(tx, taskId)]);
    if (allows("start", task)) await finishTask(app, tx, task, ending);
    return null;
  });
}
