// An erasure is an order in the database. Each step finds what is left of the person and commits by itself, so any
// gateway can go on from wherever another stopped.
import { ERASED_NAME, type Erasure, type ListErasuresInput, MusterError, type Page } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import { type App, asSystem, type Ctx, SYSTEM } from "../kernel/context.ts";
import { queryPage, toRecordPage } from "../kernel/record-pages.ts";
import { aliased, anyOf, now, q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { announceRights, requirePerson } from "../people/records.ts";
import { anyTask } from "../runs/delivery.ts";
import { stopTree } from "../runs/finish.ts";
import { tryLockSession } from "../sessions/journal.ts";
import type { SessionRow } from "../sessions/records.ts";
import { reachProcess } from "../tools/processes/running.ts";
import { lockCopies, stopCopies } from "./copies.ts";
import { LIVE_PROCESSES, removeSessions } from "./delete-session.ts";
import { eraseTurns, heardFrom, isMadeForItsFirstTask } from "./erase-turns.ts";
import { ERASURE_WANTED, orderRemoval } from "./folder-removals.ts";
import {
  askedBy,
  doneByOrFor,
  importedOf,
  importedSeqs,
  readSubject,
  type Subject,
  isTheirAutomation,
} from "./subject.ts";
import { erasePersonRows } from "./tables.ts";

const AUDIT_ROWS_AT_ONCE = 5000;
/** Their arguments are ids, roles and amounts, which say what happened and quote nobody. */
const WORDLESS_ACTIONS = ["person.create", "person.update", "person.role", "person.leave", "budget.set"] as const;

const t = aliased<"tasks", "t">();

const UNREMOVED = q
  .selectFrom(["folderRemovals as r", "gateways as g"])
  .select("r.personId")
  .where(({ ref }) => sql`${ref("g.homeId")} <> ALL(${ref("r.doneBy")})`);
const ERASURES = q.selectFrom("erasures as e").select((e) => [
  "e.personId",
  "e.startedAt",
  e
    .case()
    .when(e("e.finishedAt", "is", null).or("e.personId", "in", UNREMOVED))
    .then(sql.lit("under_way" as const))
    .else(sql.lit("done" as const))
    .end()
    .as("status"),
]);

/** It is answered once the order is stored. A repeat changes nothing, and says how far the erasure is. */
export async function erasePerson(ctx: Ctx, { id }: { id: string }): Promise<Erasure> {
  authorizeKey(ctx, "administer");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const { name, leftAt } = await requirePerson(await tx.orm(), id);
    if (!leftAt) throw new MusterError("conflict", `${name} has not left. Only someone who has can be erased.`);
    const order = q.insertInto("erasures").values({ personId: id });
    const added = await tx.query(order.onConflict((conflict) => conflict.doNothing()).returning("personId"));
    if (added.length > 0) {
      writeAudit(ctx, tx, { action: "person.erase", target: id });
      tx.publish(ERASURE_WANTED);
      tx.publish({ topic: "changed", key: "people" });
    }
    return (await tx.query(ERASURES.where("e.personId", "=", id)))[0] as Erasure;
  });
}

export async function listErasures(ctx: Ctx, input: ListErasuresInput = {}): Promise<Page<Erasure>> {
  authorizeKey(ctx, "administer");
  const e = aliased<"erasures", "e">();
  const asked = ERASURES.where(e.and({ "e.personId": input.personId }));
  const rows = await ctx.app.db.list(queryPage(input, asked, [e.ref("e.startedAt"), e.ref("e.personId")], "desc"));
  return toRecordPage(
    rows,
    input,
    (row) => row,
    (row) => [row.startedAt, row.personId],
  );
}

/** Does what can be done now, and returns whether the erasure is finished. */
export async function advanceErasure(app: App, personId: string, stop: AbortSignal): Promise<boolean> {
  const subject = await readSubject(app.db, personId);
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(q.deleteFrom("automations").where(isTheirAutomation(subject)));
    tx.publish({ topic: "changed", key: "automations" });
  });
  const touched = await app.db.query(
    q
      .selectFrom("tasks as t")
      .select(["t.id", "t.sessionKey"])
      .where(t.and([t.not(askedBy(subject)), heardFrom(subject)])),
  );
  const heard = Map.groupBy(touched, ({ sessionKey }) => sessionKey);
  let isWaiting = false;
  for (const key of await sessionsOf(app, subject, [...heard.keys()])) {
    if (stop.aborted) return false;
    const ids = heard.get(key)?.map(({ id }) => id) ?? [];
    if (!(await eraseInSession(app, subject, key, ids))) isWaiting = true;
  }
  if (isWaiting) return false;
  await eraseLabels(app, subject);
  for (let after: number | null = 0; after !== null; after = await eraseAudit(app, subject, after))
    if (stop.aborted) return false;
  return app.db.transaction(SYSTEM, async (tx) => {
    // Work that was still running can have handed something on to a session that had had its turn.
    if (await anyTask(tx, askedBy(subject))) return false;
    const open = q.updateTable("erasures").where("personId", "=", personId).where("finishedAt", "is", null);
    if ((await tx.query(open.set({ finishedAt: now }).returning("personId"))).length === 0) return true;
    orderRemoval(tx, subject.principals, null, personId);
    erasePersonRows(tx, subject);
    writeAudit(asSystem(app), tx, { action: "person.erased", target: personId });
    announceRights(tx);
    return true;
  });
}

/** The deepest first, so that a parent has no children left when its turn comes. */
async function sessionsOf(app: App, subject: Subject, others: string[]): Promise<string[]> {
  const worked = q.selectFrom("tasks as t").select("t.sessionKey").where(askedBy(subject));
  // The judges among such a session's replays can have been given the note.
  const noted = q
    .selectFrom("feedback as f")
    .innerJoin("tasks as t", "t.id", "f.taskId")
    .select("t.sessionKey")
    .where("f.giver", "=", anyOf(subject.principals))
    .where("f.note", "is not", null);
  const rows = await app.db.query(
    q
      .selectFrom("sessions as s")
      .select("s.key")
      .where((s) =>
        s.or([
          s("s.starter", "=", anyOf(subject.principals)),
          s("s.key", "=", anyOf(others)),
          s("s.key", "in", worked),
          s("s.key", "in", importedOf(subject).select("sessionKey")),
          s("s.key", "in", noted),
        ]),
      )
      .orderBy(({ fn }) => fn("cardinality", ["s.ancestors"]), "desc"),
  );
  return rows.map(({ key }) => key);
}

/** Returns false if it must wait: for work that it has stopped, or for another's run that has the context in memory. */
async function eraseInSession(app: App, subject: Subject, key: string, heard: string[]): Promise<boolean> {
  const affected = q
    .selectFrom("tasks as t")
    .where("t.sessionKey", "=", key)
    .where(t.or([askedBy(subject), t("t.id", "=", anyOf(heard))]));
  const running = LIVE_PROCESSES.select(["id", "gatewayId"]).where("taskId", "in", affected.select("t.id"));
  for (const { id, gatewayId } of await app.db.query(running))
    await reachProcess(app, gatewayId, { id, action: "kill", offset: 0 }, AbortSignal.timeout(30_000));
  return app.db.transaction(SYSTEM, async (tx) => {
    const session = await tryLockSession(tx, key);
    if (!session) return true;
    const isOpen = t("t.finishedAt", "is", null).or("t.deliveryStatus", "=", "pending");
    const [tasks, [executing]] = await Promise.all([
      tx.query(
        affected
          .select(["t.id", t.and([askedBy(subject)]).as("isOwn"), isOpen.as("isOpen")])
          .orderBy("t.position", "desc"),
      ),
      tx.query(q.selectFrom("tasks").select("id").where("sessionKey", "=", key).where("gatewayId", "is not", null)),
    ]);
    const open = tasks.filter((task) => task.isOpen);
    const ending = { status: "cancelled", error: "Cancelled, since words in it were erased." } as const;
    for (const { id: taskId } of open) await stopTree(app, tx, { taskId, sessionKey: key }, ending, true);
    const imported = await importedSeqs(tx, subject, key);
    const hasPart = tasks.length > 0 || imported.size > 0;
    if (open.length > 0 || (executing && hasPart)) return false;
    const copies = await lockCopies(tx, [key]);
    if (await stopCopies(app, tx, copies)) return false;
    if (copies.length > 0) {
      tx.write(
        q.updateTable("auditEntries").set({ arguments: null, reason: null }).where("sessionKey", "=", anyOf(copies)),
      );
      removeSessions(tx, copies, subject.id);
    }
    const own = tasks.flatMap(({ id, isOwn }) => (isOwn ? id : []));
    if (await isTheirsAlone(tx, subject, session)) {
      tx.write(q.updateTable("auditEntries").set({ arguments: null, reason: null }).where("sessionKey", "=", key));
      removeSessions(tx, [key], subject.id);
    } else if (hasPart) await eraseTurns(tx, subject, session, { own, heard, imported });
    return true;
  });
}

async function isTheirsAlone(tx: Tx, subject: Subject, { key, kind, starter }: SessionRow): Promise<boolean> {
  if (!isMadeForItsFirstTask({ kind }) && !subject.principals.includes(starter ?? "")) return false;
  const others = q
    .selectFrom("tasks as t")
    .select("t.id")
    .where("t.sessionKey", "=", key)
    .where(t.not(askedBy(subject)))
    .unionAll(q.selectFrom("sessions").select("key as id").where("parentKey", "=", key))
    .unionAll(q.selectFrom("automations").select("id").where("sessionKey", "=", key));
  return (await tx.query(others.limit(1))).length === 0;
}

/** Before the audit trail is emptied, since only that says who wrote a label. */
async function eraseLabels(app: App, subject: Subject): Promise<void> {
  const labelled = q
    .selectFrom("auditEntries as a")
    .select("a.sessionKey")
    .where("a.action", "=", "session.patch")
    .where(doneByOrFor(subject))
    .where(({ ref }) => sql`${ref("a.arguments")}::text ~ '"(label|ownerId)":"'`);
  const unlabel = q
    .updateTable("sessions")
    .set({ label: null, ownerId: null })
    .where((s) => s("starter", "=", anyOf(subject.principals)).or("key", "in", labelled));
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(unlabel);
    tx.publish({ topic: "changed", key: "sessions" });
  });
}

/** Each row keeps its time, action, target, outcome and ids. Returns where to go on from, or null at the end. */
async function eraseAudit(app: App, subject: Subject, after: number): Promise<number | null> {
  const stretch = q
    .selectFrom("auditEntries as a")
    .select("a.id")
    .where("a.id", ">", after)
    .where((a) => a.or([doneByOrFor(subject), a("a.target", "=", anyOf(subject.keyIds))]))
    .orderBy("a.id")
    .limit(AUDIT_ROWS_AT_ONCE);
  const empty = q.updateTable("auditEntries").set((row) => ({
    reason: null,
    arguments: sql`CASE WHEN ${row("action", "in", WORDLESS_ACTIONS)} THEN ${row.ref("arguments")} END`,
    actor: row.case().when("actorId", "=", anyOf(subject.principals)).then(ERASED_NAME).else(row.ref("actor")).end(),
  }));
  const rows = await app.db.transaction(SYSTEM, (tx) => tx.query(empty.where("id", "in", stretch).returning("id")));
  return rows.length < AUDIT_ROWS_AT_ONCE ? null : Math.max(...rows.map(({ id }) => id));
}
