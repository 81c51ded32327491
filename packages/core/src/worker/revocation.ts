// Work runs only while someone holds its rights. A key can be revoked or expire, and a sender can be revoked, made a guest
// or taken off a list. All of these are found from what is stored, so none is missed in a race or a crash.
import { isFinal } from "@muster/protocol";
import { keyLapse } from "../access/key-records.ts";
import { writeAudit } from "../audit/record.ts";
import { type Peer, peerOf, senderLapse } from "../conversations/standing.ts";
import { type App, asSystem, SYSTEM } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import type { TaskRef } from "../kernel/jobs.ts";
import { inRounds } from "../kernel/rounds.ts";
import { sql } from "../kernel/sql.ts";
import { stopTree } from "../runs/cancel.ts";
import { lockSession } from "../sessions/journal.ts";
import { lockTask } from "../tasks/records.ts";
import { reachProcess } from "../tools/processes/running.ts";

/** For expiry, and for work that was accepted just as its asker was revoked. A revocation itself is heard at once. */
const EVERY_MS = 2000;

interface Work extends TaskRef {
  /** It has not ended, or its result would wake a session. */
  open: boolean;
  /** The background processes that it left running on this gateway. */
  processes: string[];
}

export function watchRevocations(app: App): void {
  const sweeps = inRounds(async () => {
    if (!stack.disposed) await sweep(app);
  });
  let latest: Promise<void> = Promise.resolve();
  const start = (): void => {
    latest = sweeps("", null).catch((error: unknown) => {
      if (!isDatabaseAway(error)) logFailure(app, "Could not stop revoked work", error);
    });
  };
  const stack = new DisposableStack();
  stack.use(setInterval(start, EVERY_MS));
  stack.use(app.bus.on("credentials", null, start));
  stack.use(app.bus.on("changed", "config", start));
  app.onStop(() => (stack.dispose(), latest));
}

async function sweep(app: App): Promise<void> {
  const lapsed = await findLapsed(app);
  const stops = [];
  // One at a time. A task that cannot be stopped must not shield the others.
  for (const { reason, work } of lapsed) {
    for (const each of work) stops.push(...(await Promise.allSettled([stopWork(app, each, reason)])));
  }
  const failed = stops.find((each) => each.status === "rejected");
  if (failed) throw failed.reason;
}

/** Work that a key started again is that key's, whoever asked first. The newest comes first, so that none takes a turn. */
async function findLapsed(app: App): Promise<{ reason: string; work: Work[] }[]> {
  const running = sql`FROM processes WHERE status = 'running' AND gateway_id = ${app.gatewayId}`;
  const open = sql`(t.status IN ('queued', 'running') OR (t.delivery_status = 'pending' AND t.conversation_id IS NULL))`;
  const atWork = sql`(${open} OR t.id = ANY(ARRAY(SELECT task_id ${running})))`;
  const work = sql`json_agg(json_build_object('taskId', t.id, 'sessionKey', t.session_key, 'open', ${open},
    'processes', ARRAY(SELECT id ${running} AND task_id = t.id)) ORDER BY t.position DESC) AS work`;
  const [ofKeys, ofSenders] = await Promise.all([
    app.db.query<{ name: string; lapse: string; work: Work[] }>(sql`
      SELECT k.name, ${keyLapse} AS lapse, ${work} FROM tasks t JOIN api_keys k ON k.id = t.key_id
      WHERE ${atWork} AND ${keyLapse} IS NOT NULL GROUP BY k.id`),
    app.db.query<{ peer: Peer; asOwner: boolean; work: Work[] }>(sql`
      SELECT ${peerOf(sql`asker.id`)} AS peer, t.rights ->> 'trust' = 'owner' AS "asOwner", ${work}
      FROM tasks t JOIN tasks root ON root.id = coalesce(t.root_task_id, t.id)
        JOIN conversations c ON c.id = root.conversation_id,
        coalesce(substring(t.rights ->> 'asker' FROM '^sender:[^:]*:[^:]*:(.*)$'), c.sender_id) AS asker (id)
      WHERE ${atWork} AND t.key_id IS NULL GROUP BY c.id, asker.id, 2`),
  ]);
  return [
    ...ofKeys.map(({ name, lapse, work }) => ({ reason: `The key "${name}" ${lapse}.`, work })),
    ...ofSenders.flatMap(({ peer, asOwner, work }) => {
      const reason = senderLapse(app, peer, asOwner);
      return reason ? [{ reason, work }] : [];
    }),
  ];
}

async function stopWork(app: App, { open, processes, ...ref }: Work, reason: string): Promise<void> {
  const { signal } = new AbortController();
  await Promise.all(processes.map((id) => reachProcess(app, app.gatewayId, { id, action: "kill", offset: 0 }, signal)));
  if (!open) return;
  await app.db.transaction(SYSTEM, async (tx) => {
    const [session, before] = await Promise.all([lockSession(tx, ref.sessionKey), lockTask(tx, ref.taskId)]);
    // Another gateway may have been first.
    if (isFinal(before.status) && before.deliveryStatus !== "pending") return;
    await stopTree(app, tx, ref, { status: "cancelled", error: reason }, true);
    writeAudit(asSystem(app), tx, { action: "task.cancel", target: ref.taskId, taskId: ref.taskId, reason, session });
  });
}
