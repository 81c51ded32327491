// Whom work is counted to, and their budgets. Each gateway keeps these in memory, so that a turn costs no query.
import type { PeriodLimits } from "@muster/protocol";
import { principalName } from "../access/names.ts";
import { personIdOf } from "../access/principals.ts";
import { type App, perApp } from "../kernel/context.ts";
import { jsonListOf, q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import type { TaskRow } from "./records.ts";

export interface Payers {
  /** By subject. */
  budgets: Map<string, { limits: PeriodLimits; name: string | null }>;
  /** Names by id, of those who have not left. Empty unless some budget holds a person. */
  people: Map<string, string>;
  teams: { id: string; name: string; agents: string[]; members: string[] }[];
}

const stateOf = perApp((app) => {
  const state: { changes: number; payers?: Payers } = { changes: 0 };
  const forget = (): void => {
    state.changes++;
    delete state.payers;
  };
  app.bus.on("changed", "budgets", forget);
  app.bus.on("changed", "people", forget);
  app.bus.on("resync", null, forget);
  return state;
});

/** It reads only after a change. In a transaction, give that as the reader. */
export async function payersOf(app: App, reader: Reader = app.db): Promise<Payers> {
  const state = stateOf(app);
  if (state.payers) return state.payers;
  const { changes } = state;
  const members = q.selectFrom("teamMembers").select("personId as item");
  const [budgets, teams] = await Promise.all([
    reader.query(
      q.selectFrom("budgets").select(({ ref }) => ["subject", "limits", principalName(ref("subject")).as("name")]),
    ),
    reader.query(
      q
        .selectFrom("teams")
        .select(["id", "name", "agents"])
        .select(({ ref }) => jsonListOf(members.where("teamId", "=", ref("teams.id"))).as("members"))
        .orderBy("id"),
    ),
  ]);
  const people = budgets.some(({ subject }) => subject.startsWith("person:"))
    ? await reader.query(q.selectFrom("people").select(["id", "name"]).where("leftAt", "is", null))
    : [];
  const payers = {
    budgets: new Map(budgets.map((budget) => [budget.subject, budget])),
    people: new Map(people.map(({ id, name }) => [id, name])),
    teams,
  };
  if (changes === state.changes) state.payers = payers;
  return payers;
}

export function personOf({ rights }: Pick<TaskRow, "rights">): string | null {
  return personIdOf(rights.asker);
}

/** The ids of the teams that have any of these agents. If the person is in some of them, only those. */
export function teamsWith({ teams }: Payers, agentIds: string[], personId: string | null = null): string[] {
  const holding = teams.filter(({ agents }) => agentIds.some((id) => agents.includes(id)));
  const own = holding.filter(({ members }) => personId !== null && members.includes(personId));
  return (own.length > 0 ? own : holding).map(({ id }) => id);
}

/** Work that an agent hands on stays its teams' work. */
export function teamsOf(payers: Payers, task: Pick<TaskRow, "agentId" | "rights">): string[] {
  return teamsWith(payers, [task.agentId, ...(task.rights.through ?? [])], personOf(task));
}
