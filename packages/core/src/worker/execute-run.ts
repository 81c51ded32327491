import { textOf } from "@muster/protocol";
import { personIdOf } from "../access/principals.ts";
import { adapterOf } from "../channels/registry.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { isDatabaseAway, isOutage, logFailure, toPublicError } from "../kernel/failures.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { parseChatCommand } from "../runs/chat-command.ts";
import { type Place, placeOf } from "../runs/outbox.ts";
import type { Hold } from "../tasks/holds.ts";
import { addStrike } from "../tasks/ledger.ts";
import { ActiveRun } from "./active-run.ts";
import { BlockStream } from "./block-stream.ts";
import { runCommand } from "./chat-commands.ts";
import type { Claim } from "./claim.ts";
import { AgentLoop } from "./agent-loop.ts";
import { observeRun } from "./observe.ts";
import { personLapses } from "./person-lapse.ts";
import { openFolder } from "./task-folder.ts";

/** Runs until the task ends, parks or stops being this gateway's. If it is left unfinished, recovery takes it up. */
export async function executeRun(app: App, claim: Claim, hold: Hold): Promise<void> {
  hold.take(claim.task.lease);
  try {
    await execute(app, claim, hold);
  } catch (error) {
    if (!isNoFault(hold, error)) {
      logFailure(app, "A run broke off", error);
      await app.db.transaction(SYSTEM, async (tx) => addStrike(tx, claim.task));
    }
  }
}

function isNoFault(hold: Hold, error: unknown): boolean {
  return hold.signal.aborted || error === LEASE_LOST || isOutage(error);
}

/** The run neither waits for the sign nor fails with it. */
function showWorking({ account, address }: Place, messageId: string): Disposable {
  const done = new AbortController();
  void adapterOf(account.channel)
    .then((adapter) => adapter.showWorking?.(account, { address, messageId, signal: done.signal }))
    .catch(() => {});
  return { [Symbol.dispose]: () => done.abort() };
}

async function execute(app: App, claim: Claim, hold: Hold): Promise<void> {
  using _observed = observeRun(app, claim);
  const { conversationId } = claim.task;
  const place = conversationId ? await placeOf(app, app.db, conversationId) : undefined;
  using run = new ActiveRun(app, claim, hold, BlockStream.open(app, claim.task, place?.account));
  using _working = place && claim.input.chat && showWorking(place, claim.input.chat.messageId);
  try {
    const command = claim.input.message.local && parseChatCommand(textOf(claim.input.message.content));
    if (command) return await runCommand(run, command);
    // An automation's rights were stored long ago, and its first call must not come before the next sweep.
    const { kind, rights } = claim.task;
    const personId = (kind === "automation" || rights.firedBy) && personIdOf(rights.asker);
    const [lapse] = personId ? await personLapses(app, personId, [claim.task]) : [];
    if (lapse) return await run.finish({ status: "failed", error: lapse });
    const { folderId } = claim.session;
    if (folderId && !(run.folder = await openFolder(run, folderId))) return;
    await new AgentLoop(run).start();
  } catch (error) {
    if (isNoFault(hold, error) || isDatabaseAway(error)) throw error;
    await run.finish({ status: "failed", error: toPublicError(app, error).message });
  }
}
