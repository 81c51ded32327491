// An automation that a webhook fires.
import { gitSourceSchema, metadataSchema, MusterError, parseInput, type TriggerOutput } from "@muster/protocol";
import { z } from "zod";
import { lesserTrust } from "../access/rights.ts";
import { countFailure } from "../access/throttle.ts";
import { writeAudit } from "../audit/record.ts";
import { type App, asSystem, SYSTEM } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { q } from "../kernel/sql.ts";
import { lockSession } from "../sessions/journal.ts";
import { recordFiring, startFiring } from "./firings.ts";
import {
  announceChange,
  type AutomationRow,
  AUTOMATIONS,
  databaseTime,
  lockAutomation,
  obstacleTo,
} from "./records.ts";
import { fillIn, fillInMessage, type Happening, unmatchedPath } from "./template.ts";
import { deliveryIdOf, hasSecret, readHappening, type WebhookRequest } from "./webhook-delivery.ts";

const UNSIGNED = "The request does not have this webhook's secret. Check its address, its secret and how it is signed.";
const filledSchema = z.object({ git: gitSourceSchema.optional(), metadata: metadataSchema.optional() });

/** Returns once the task is committed. A delivery that has started a task never starts another. */
export async function receiveWebhook(
  app: App,
  id: string,
  request: WebhookRequest,
  address: string,
): Promise<TriggerOutput> {
  const [found] = await app.db.query(AUTOMATIONS.where("a.id", "=", id));
  const auth = found?.schedule.kind === "webhook" ? found.schedule.auth : null;
  if (!auth || !found?.secret || !(await hasSecret(auth, app.vault.open(found.secret), request))) {
    countFailure(app, address);
    throw new MusterError("unauthorized", UNSIGNED);
  }
  const happening = readHappening(request);
  if (auth === "github" && happening.event === "ping") return { ok: true, status: "ping", taskId: null };
  const named = deliveryIdOf(auth, request);
  const deliveryId = named && sha256(named);

  return app.db.transaction(SYSTEM, async (tx): Promise<TriggerOutput> => {
    lockAutomation(tx, id);
    const firings = q.selectFrom("automationFirings").select("taskId").where("automationId", "=", id);
    const [[automation], [first], now] = await Promise.all([
      tx.query(AUTOMATIONS.where("a.id", "=", id)),
      tx.query(firings.where("deliveryId", "=", deliveryId)),
      databaseTime(tx),
    ]);
    if (automation?.schedule.kind !== "webhook" || automation.secret !== found.secret)
      throw new MusterError("unauthorized", UNSIGNED);
    if (first) return { ok: true, status: "duplicate", taskId: first.taskId };
    // The reason names keys and senders, which are not the sending service's business.
    if (automation.stoppedReason ?? obstacleTo(app, automation))
      throw new MusterError("conflict", "The automation is stopped. Its page says why.");
    announceChange(tx, automation);
    const span = { first: now, last: now };
    const unmatched = unmatchedPath(automation.schedule.filter, happening);
    if (automation.paused || unmatched) {
      const reason = unmatched ? `The filter on ${unmatched} did not match.` : "It was paused.";
      await recordFiring(tx, id, span, { outcome: "skipped", reason });
      return { ok: true, status: unmatched ? "filtered" : "paused", taskId: null };
    }
    const { taskId, sessionKey } = await startFiring(app, tx, fromOutside(automation, happening));
    await recordFiring(tx, id, span, { outcome: "started", taskId, manual: false, deliveryId });
    const session = await lockSession(tx, sessionKey);
    writeAudit(asSystem(app), tx, {
      action: "automation.run",
      target: id,
      taskId,
      session,
      reason: "A webhook fired it.",
    });
    return { ok: true, status: "started", taskId };
  });
}

/** Anyone may have written the payload. So the work has no owner's memory, and cannot change what steers later work. */
export function fromOutside(automation: AutomationRow, happening: Happening): AutomationRow {
  const { rights, message, task } = automation;
  const { git, metadata } = task?.settings ?? {};
  const fill = <T>(value: T): T | string =>
    typeof value === "string" ? fillIn(value, happening).slice(0, 512) : value;
  const filled = parseInput(filledSchema, {
    git: git && { ...git, ref: fill(git.ref) },
    metadata: metadata && Object.fromEntries(Object.entries(metadata).map(([name, value]) => [name, fill(value)])),
  });
  return {
    ...automation,
    rights: { ...rights, trust: lesserTrust(rights.trust, "limited") },
    message: fillInMessage(message, happening),
    task: task && { ...task, settings: { ...task.settings, ...filled } },
  };
}
