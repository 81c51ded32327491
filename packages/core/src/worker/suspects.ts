// A gateway's death says nothing of which task caused it. So the runs that were there for two are tried apart, and a
// death counts against a run only if it was the one on trial, or the only task there.
import type { App } from "../kernel/context.ts";
import type { TaskRef } from "../kernel/jobs.ts";
import { aliased, anyOf, type Condition, jsonListOf, now, q } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { notify } from "../notifications/record.ts";
import { inState } from "../sessions/run-states.ts";
import { recordDeath } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";

/** The index `tasks_suspects` has this number too. */
const SUSPECT_DEATHS = 2;
const MAX_STRIKES = 3;
/** From here on, progress no longer excuses a run. */
const MAX_DEATHS = 10;
const FIRST_TRIAL_SECONDS = 10;
const LONGEST_TRIAL_SECONDS = 1800;
/** More suspects than this are tried in groups, which shrink by this factor at each further death. */
const GROUPS = 8;

/** `deaths` counts every gateway that died under a task; `strikes`, those laid to it since its last progress. */
interface History {
  deaths: number;
  strikes: number;
}

export interface Witness extends History {
  /** Where its trial stood when the gateway died. */
  trial: "none" | "open" | "passed";
}

export interface Suspect extends History, TaskRef {}

/** Begins the kind of resource by which a gateway records that it is claiming a task. */
export const CLAIMING = "claim";

const t = aliased<"tasks", "t">();
const SUSPECT = t("t.deaths", ">=", t.lit(SUSPECT_DEATHS)).and(t.ref("t.head"));
const UNCLAIMED = inState("t", "ready", "awaitingSlot");
export const AWAITS_TRIAL = t.and([SUSPECT, UNCLAIMED]);

export function isSuspect({ deaths, head }: TaskRow): boolean {
  return head && deaths >= SUSPECT_DEATHS;
}

/** Why the run gets no further attempt, or null. */
export function verdictOn({ deaths, strikes }: History): string | null {
  if (strikes >= MAX_STRIKES)
    return `Its gateway stopped, or it broke off, in ${MAX_STRIKES} attempts with no progress.`;
  return strikes > 0 && deaths >= MAX_DEATHS ? `Its gateway stopped in ${deaths} of its attempts.` : null;
}

export async function readHistory(db: Reader, taskId: string): Promise<History> {
  const [history] = await db.query(q.selectFrom("tasks").select(["deaths", "strikes"]).where("id", "=", taskId));
  return history ?? { deaths: 0, strikes: 0 };
}

/** The history of each task that was on one gateway, after that gateway's death. */
export function afterDeath<T extends Witness>(witnesses: T[]): T[] {
  const onTrial = witnesses.filter(({ trial }) => trial === "open");
  // The last is for a run that kills more slowly than the longest trial lasts.
  const groups = [witnesses, onTrial, witnesses.filter(({ deaths }) => deaths >= MAX_DEATHS)];
  const culprit = groups.find((group) => group.length === 1)?.[0];
  return witnesses.map((each) => ({
    ...each,
    // Or each trial of the culprit would lengthen the next trials of all who have passed theirs.
    deaths: each.deaths + (each.trial === "passed" && onTrial.length > 0 ? 0 : 1),
    strikes: each === culprit ? each.strikes + 1 : each.trial === "passed" ? 0 : each.strikes,
  }));
}

/** Those of `waiting`, which has the most suspect first, that a gateway may try next, and how many of them at once. */
export function nextToTry<T extends History>(onTrial: History[], waiting: T[]): { next: T[]; room: number } {
  const [first] = waiting;
  const isAlike = (each: History): boolean => each.deaths === first?.deaths && each.strikes === first.strikes;
  const next = waiting.filter(isAlike);
  const atOnce = first?.strikes ? 1 : Math.ceil(next.length / GROUPS);
  return { next, room: onTrial.every(isAlike) ? Math.max(0, atOnce - onTrial.length) : 0 };
}

/** A run that outlasts its trial goes on, and no longer holds up the next. Each death makes a trial longer. */
export function trialSeconds(deaths: number): number {
  return Math.min(FIRST_TRIAL_SECONDS * 3 ** (deaths - SUSPECT_DEATHS), LONGEST_TRIAL_SECONDS);
}

export async function readSuspects(db: Reader, gatewayId: string): Promise<{ onTrial: Suspect[]; waiting: Suspect[] }> {
  const onTrialHere = t.and([t("t.gatewayId", "=", gatewayId), t("t.trialUntil", ">", now)]);
  const rows = await db.query(
    q
      .selectFrom("tasks as t")
      .select(["t.id as taskId", "t.sessionKey", "t.deaths", "t.strikes", UNCLAIMED.as("waits")])
      .where(SUSPECT)
      .where(t.or([UNCLAIMED, onTrialHere]))
      .orderBy("t.strikes", "desc")
      .orderBy("t.deaths", "desc")
      .orderBy("t.position"),
  );
  return { onTrial: rows.filter(({ waits }) => !waits), waiting: rows.filter(({ waits }) => waits) };
}

/**
 * Moves the gateways that `dead` selects from `gateways as g` to the dead ones, and counts each one's death for its
 * tasks. Returns whether there were any.
 */
export async function buryGateways(app: App, tx: Tx, dead: Condition): Promise<boolean> {
  const buried = await tx.query(
    q
      .deleteFrom("gateways as g")
      .where(dead)
      .returning(({ selectFrom }) => {
        const claims = selectFrom("resourceOwners")
          .select("key as item")
          .where("kind", "^@", CLAIMING)
          .whereRef("gatewayId", "=", "g.id");
        const kept = ["g.id", "g.host", "g.version", "g.slots", "g.startedAt", "g.heartbeatAt"] as const;
        return [...kept, jsonListOf(claims).as("claiming")];
      }),
  );
  for (const { claiming, ...gateway } of buried) {
    const { id, heartbeatAt: lastBeat } = gateway;
    const rows = await tx.query(
      q
        .selectFrom("tasks as t")
        .select(["t.id", "t.kind", "t.deaths", "t.strikes", "t.trialUntil"])
        .where(t("t.gatewayId", "=", id).or(t.and([t("t.id", "=", anyOf(claiming)), t.ref("t.head"), UNCLAIMED])))
        .orderBy("t.id")
        .forNoKeyUpdate(),
    );
    const { runIds = [], directCallIds = [] } = Object.groupBy(rows, ({ kind }) =>
      kind === "tool" ? "directCallIds" : "runIds",
    );
    const record = {
      ...gateway,
      foundAt: now,
      runIds: runIds.map((task) => task.id),
      directCallIds: directCallIds.map((task) => task.id),
    };
    // One that had only stalled came back, and can die again.
    tx.write(
      q
        .insertInto("deadGateways")
        .values(record)
        .onConflict((known) => known.column("id").doUpdateSet(record)),
    );
    notify(app, tx, {
      type: "gateway.down",
      agents: [],
      teams: [],
      headline: `The gateway on ${gateway.host} stopped answering. Tasks that it had: ${rows.length}.`,
      data: { gatewayId: id, host: gateway.host, lastSeenAt: lastBeat, tasks: rows.length },
    });
    const witnesses = rows.map(({ trialUntil, ...row }): Witness & { id: string } => ({
      ...row,
      trial: trialUntil === null ? "none" : trialUntil > lastBeat ? "open" : "passed",
    }));
    for (const witness of afterDeath(witnesses)) recordDeath(tx, witness, witness.deaths >= SUSPECT_DEATHS);
  }
  return buried.length > 0;
}
