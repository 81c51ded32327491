// Work runs only while someone holds its rights. A key can be revoked or expire, and a sender can be revoked, made a guest
// or taken off a list. A person can leave, or lose a role or a share.
// All of these are found from what is stored, so none is missed in a race or a crash.
import { isFinal } from "@muster/protocol";
import type { SqlBool } from "kysely";
import { jsonBuildObject } from "kysely/helpers/postgres";
import { keyLapse } from "../access/key-records.ts";
import { personIdOf } from "../access/principals.ts";
import { writeAudit } from "../audit/record.ts";
import { peerOf, senderLapse } from "../conversations/standing.ts";
import { type App, asSystem, SYSTEM } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import type { TaskRef } from "../kernel/jobs.ts";
import { inRounds } from "../kernel/rounds.ts";
import { aliased, jsonListOf, q, sql } from "../kernel/sql.ts";
import { stopTree } from "../runs/finish.ts";
import { lockSession } from "../sessions/journal.ts";
import { lockTask } from "../tasks/records.ts";
import { reachProcess } from "../tools/processes/running.ts";
import { personLapses } from "./person-lapse.ts";

/** For expiry, and for work that was accepted just as its asker was revoked. A revocation itself is heard at once. */
const EVERY_MS = 2000;

interface Work extends TaskRef {
  /** It has not ended, or its result would wake a session. */
  open: SqlBool;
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
  const t = aliased<"tasks", "t">();
  const running = q
    .selectFrom("processes")
    .where("status", "=", sql.lit("running"))
    .where("gatewayId", "=", app.gatewayId);
  const open = t.or([
    t("t.status", "in", [sql.lit("queued" as const), sql.lit("running" as const)]),
    t("t.deliveryStatus", "=", sql.lit("pending" as const)).and("t.conversationId", "is", null),
  ]);
  const atWork = q
    .selectFrom("tasks as t")
    .where(open.or("t.id", "=", sql<string>`ANY(ARRAY${running.select("taskId")})`));
  const each = jsonBuildObject({
    taskId: t.ref("t.id"),
    sessionKey: t.ref("t.sessionKey"),
    open: open,
    processes: jsonListOf(running.select("id as item").where("taskId", "=", t.ref("t.id"))),
  });
  const work = t.fn.jsonAgg(each).orderBy("t.position", "desc").as("work");
  const asker = sql<string>`${t.ref("t.rights")} ->> 'asker'`;
  const via = sql<string | null>`${t.ref("t.rights")} ->> 'via'`;
  const [ofKeys, ofSenders, ofPeople] = await Promise.all([
    app.db.query(
      atWork
        .innerJoin("apiKeys as k", "k.id", "t.keyId")
        .select(["k.name", keyLapse.as("lapse"), work])
        .where(keyLapse, "is not", null)
        .groupBy("k.id"),
    ),
    app.db.query(
      atWork
        .innerJoin("tasks as root", (join) => join.on("root.id", "=", t.fn.coalesce("t.rootTaskId", "t.id")))
        .innerJoin("conversations as c", "c.id", "root.conversationId")
        .crossJoinLateral(({ ref }) => {
          const named = sql`substring(coalesce(${via}, ${asker}) FROM '^sender:[^:]*:[^:]*:(.*)$')`;
          return q
            .selectNoFrom([
              sql<string | null>`coalesce(${named}, ${ref("c.senderId")})`.as("id"),
              sql<boolean>`${ref("t.rights")} ->> 'trust' = 'owner' AND ${via} IS NULL`.as("asOwner"),
            ])
            .as("asker");
        })
        .select(({ ref }) => [peerOf(ref("asker.id")).as("peer"), "asker.asOwner", work])
        .where(t("t.keyId", "is", null).or(via, "is not", null))
        .groupBy(["c.id", "asker.id", "asker.asOwner"]),
    ),
    app.db.query(
      atWork
        .select(["t.agentId", "t.sessionKey", "t.rights", each.as("work")])
        .where(asker, "like", sql.lit("person:%"))
        .orderBy("t.position", "desc"),
    ),
  ]);
  const lapsed = [];
  for (const [personId, rows] of Map.groupBy(ofPeople, ({ rights }) => personIdOf(rights.asker) ?? "")) {
    const reasons = await personLapses(app, personId, rows);
    lapsed.push(
      ...rows.flatMap((row, index) => (reasons[index] ? [{ reason: reasons[index], work: [row.work] }] : [])),
    );
  }
  return [
    ...lapsed,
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
