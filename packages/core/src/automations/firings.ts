// What every firing shares, whether a time, a webhook or a person caused it.
import { type Firing, type Started, textContent } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { canonicalUrl } from "../folders/remote.ts";
import type { App } from "../kernel/context.ts";
import { q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { enqueueRun } from "../runs/enqueue.ts";
import { enqueueInOwnSession } from "../runs/start.ts";
import { lockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
import { type AutomationRow, writeAutomation } from "./records.ts";
import type { Span } from "./schedule.ts";

const DUE = "[An automation that you set up is due. Your reply goes to the one who asked for it.]";

/** The previous firing's task, while any of its work or its retries' has not ended, or has a result that will yet wake a session. */
export async function openTaskOf(tx: Tx, { lastTaskId }: AutomationRow): Promise<string | null> {
  // As an array, the ids are looked up by index. A join with them could read the whole ledger.
  const open = await tx.query(
    q
      .withRecursive("tries(id)", (db) =>
        db
          .selectFrom("tasks")
          .select("id")
          .where("id", "=", lastTaskId)
          .union(
            db
              .selectFrom("tasks")
              .innerJoin("tries", "tries.id", "tasks.id")
              .select((eb) => eb.ref("retriedAs").$notNull().as("id"))
              .where("retriedAs", "is not", null),
          ),
      )
      .selectFrom("tasks")
      .select("id")
      .where((eb) => {
        const anyTry = sql<string>`ANY(ARRAY${eb.selectFrom("tries").select("tries.id")})`;
        return eb("id", "=", anyTry).or("rootTaskId", "=", anyTry);
      })
      .where((eb) =>
        eb("finishedAt", "is", null).or(
          eb("deliveryStatus", "=", sql.lit("pending")).and("conversationId", "is", null),
        ),
      )
      .limit(1),
  );
  return open.length > 0 ? lastTaskId : null;
}

/** `automation` is its row, with whatever this one firing has otherwise. */
export async function startFiring(
  app: App,
  tx: Tx,
  automation: AutomationRow & { model?: string | null },
): Promise<Started> {
  const { agentId, name, origin, timeoutSeconds, task, model = null } = automation;
  const rights = { ...automation.rights, firedBy: automation.id };
  const content = textContent(origin === "chat" ? `${DUE}\n${automation.message}` : automation.message);
  const input = { message: { role: "user", content } } as const;
  const scheduled = automation.schedule.kind !== "webhook";
  const run = { title: name, rights, timeoutSeconds, conversationId: automation.conversationRef, input, scheduled };
  let started: Started;
  if (task) {
    const { git, model: chosen = null, instructions, outputSchema, ...terms } = task.settings;
    const remote = git && { ...git, byAdmin: task.byAdmin };
    const folder = { files: [], remote: remote ? { ...remote, url: canonicalUrl(remote) } : null };
    const asked = { ...run, ...terms, input: { ...input, folder, instructions, outputSchema } };
    started = await enqueueInOwnSession(app, tx, { agentId, model: chosen }, asked);
  } else {
    const id = uuid();
    const named = automation.isolated ? null : automation.sessionKey;
    const key = named ?? `agent:${agentId}:automation:${id}`;
    const [label, starter] = [app.redactor.text(name), origin === "chat" ? rights.asker : null];
    if (!named) insertSession(tx, { key, agentId, kind: "automation", createdBy: rights.keyId, starter, label, model });
    started = await enqueueRun(app, tx, { ...run, id, kind: "automation", session: await lockSession(tx, key) });
  }
  writeAutomation(tx, automation.id, { lastTaskId: started.taskId });
  return started;
}

type FiringEntry =
  | { outcome: "started"; taskId: string; manual: boolean; deliveryId?: string | null }
  | { outcome: Exclude<Firing["outcome"], "started">; reason: string };

export async function recordFiring(
  tx: Tx,
  automationId: string,
  { first, last }: Span,
  entry: FiringEntry,
): Promise<void> {
  const lastDueAt = new Date(last);
  // Skips in a row share an entry, so a firing that waits for days does not fill the history.
  if (entry.outcome === "skipped") {
    const latest = q
      .selectFrom("automationFirings")
      .select((eb) => eb.fn.max("id").as("id"))
      .where("automationId", "=", automationId);
    const extended = await tx.query(
      q
        .updateTable("automationFirings")
        .set({ lastDueAt })
        .where("id", "=", latest)
        .where("reason", "=", entry.reason)
        .returning("id"),
    );
    if (extended.length > 0) return;
  }
  tx.write(
    q
      .insertInto("automationFirings")
      .values({ automationId, dueAt: new Date(first), lastDueAt, manual: false, ...entry }),
  );
}
