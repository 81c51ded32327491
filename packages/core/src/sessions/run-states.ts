// Where a task stands, by name. The state is not stored: it follows from six columns, and this is the one place that
// says how. tasks/ledger.ts makes the transitions, and docs/concepts/architecture.md draws them.
import { isFinal } from "@muster/protocol";
import type { RawBuilder } from "kysely";
import { type Condition, type RowOf, sql } from "../kernel/sql.ts";

export type RunState =
  /** Another run of its session goes first. A command that is answered at once starts from here too. */
  | "behind"
  /** A gateway may claim it. */
  | "ready"
  /** It found no slot. It has no job: a gateway that has a slot takes it from the ledger. */
  | "awaitingSlot"
  /** One gateway has it. */
  | "executing"
  /** It waits for an approval, a result, a reply or a model. It belongs to no gateway, so none can lose it. */
  | "parked"
  /** Its message has joined another task's run. It has no attempt of its own, and ends when that run does. */
  | "joined"
  | "ended";

export const TRANSITIONS = {
  promote: { from: ["behind"], to: "ready" },
  join: { from: ["behind"], to: "joined" },
  awaitSlot: { from: ["ready"], to: "awaitingSlot" },
  suspect: { from: ["awaitingSlot"], to: "ready" },
  start: { from: ["behind", "ready", "awaitingSlot"], to: "executing" },
  park: { from: ["executing"], to: "parked" },
  resume: { from: ["parked"], to: "ready" },
  disown: { from: ["executing"], to: "ready" },
  end: { from: ["behind", "ready", "awaitingSlot", "executing", "parked", "joined"], to: "ended" },
} as const satisfies Record<string, { from: RunState[]; to: RunState }>;

export type Transition = keyof typeof TRANSITIONS;

export type StateColumns = Pick<RowOf<"tasks">, "status" | "gatewayId" | "parked" | "awaitsSlot" | "head" | "attempts">;

export function stateOf(task: StateColumns): RunState {
  if (isFinal(task.status)) return "ended";
  if (task.gatewayId !== null) return "executing";
  if (task.parked !== null) return "parked";
  if (task.awaitsSlot) return "awaitingSlot";
  if (task.head || task.attempts > 0) return "ready";
  return task.status === "queued" ? "behind" : "joined";
}

export function allows(transition: Transition, task: StateColumns): boolean {
  return TRANSITIONS[transition].from.some((state) => state === stateOf(task));
}

const column = (alias: string, name: keyof StateColumns): RawBuilder<unknown> => sql.ref(`${alias}.${name}`);

/** The states that one column tells, in the words of the partial indexes. */
function marksIn(alias: string): Partial<Record<RunState, Condition>> {
  return {
    ended: sql`${column(alias, "status")} NOT IN ('queued', 'running')`,
    executing: sql`${column(alias, "gatewayId")} IS NOT NULL`,
    parked: sql`${column(alias, "parked")} IS NOT NULL`,
    awaitingSlot: sql`${column(alias, "awaitsSlot")}`,
  };
}

/** `stateOf` in a query, for the tasks under `alias`. No index serves it. */
export function stateIn(alias: string): RawBuilder<RunState> {
  const marked = Object.entries(marksIn(alias)).map(([state, mark]) => sql`WHEN ${mark} THEN ${sql.lit(state)}`);
  return sql`CASE ${sql.join(marked, sql` `)}
    WHEN ${column(alias, "head")} OR ${column(alias, "attempts")} > 0 THEN 'ready'
    WHEN ${column(alias, "status")} = 'queued' THEN 'behind' ELSE 'joined' END`;
}

/** The tasks under `alias` that are in one of these states. `executing` alone has an index, and so has `awaitingSlot`. */
export function inState(alias: string, ...states: [RunState, ...RunState[]]): RawBuilder<boolean> {
  const mark = states.length === 1 && marksIn(alias)[states[0]];
  return mark ? sql`(${mark})` : sql`(${stateIn(alias)} IN (${sql.join(states.map((state) => sql.lit(state)))}))`;
}
