import {
  agentsFor,
  type BudgetStatus,
  EACH_PERSON,
  isNearlySpent,
  type ListBudgetsInput,
  MusterError,
  type Page,
  PERIOD_LIMITS,
  type RecordPageInput,
  type SetBudgetInput,
  type StoredBudget,
} from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { ADMIN_GRANT } from "../access/key-records.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { listPage } from "../kernel/record-pages.ts";
import { refuseStale, revisionOf } from "../kernel/revision.ts";
import { advisoryLock, json, q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { type Limit, limitsOf, withSpending } from "./budgets.ts";
import { payersOf } from "./payers.ts";
import { settleSpending } from "./period-spend.ts";

const KINDS = ["all", "agent", EACH_PERSON, "person", "team", "key"];

/** By kind, and then by name. */
function sortName(subject: string, name: string): string {
  return `${KINDS.indexOf(subject === EACH_PERSON ? subject : (subject.split(":")[0] ?? ""))} ${name.toLowerCase()}`;
}

function placeOf({ subject, holder, rule }: Limit): [string, string] {
  return [sortName(subject, holder), `${subject} ${PERIOD_LIMITS.findIndex(({ key }) => rule.endsWith(key))}`];
}

/**
 * An admin gets every budget. Others get their own, their key's and their teams', those of the agents that they
 * oversee and, if that is all agents, the fleet's.
 */
export async function listBudgets(ctx: Ctx, input: ListBudgetsInput = {}): Promise<Page<BudgetStatus>> {
  authorizeKey(ctx, "read");
  const { app } = ctx;
  const { grant } = ctx.actor;
  const payers = await payersOf(app);
  const overseen = grant.sessions ? [] : agentsFor(grant, "oversee");
  const { person } = grant;
  const holders =
    grant.role === "admin"
      ? [
          ...payers.people.keys().map((id) => `person:${id}`),
          ...payers.budgets.keys().filter((each) => !each.startsWith("person:")),
        ]
      : [`key:${grant.id}`, ...(person ? [`person:${person.id}`, ...person.teams.map(({ id }) => `team:${id}`)] : [])];
  const agentIds = overseen ?? [...app.config.current.agents.keys()];
  const subjects = [...(overseen ? [] : ["all"]), ...agentIds.map((id) => `agent:${id}`), ...holders];
  const limits = subjects.flatMap((subject) => limitsOf(app, payers, subject));
  if (limits.length > 0) await settleSpending(app);
  if (input.nearlySpent)
    return listPage(input, (await withSpending(app, app.db, limits)).filter(isNearlySpent), placeOf);
  const { items, nextCursor } = listPage(input, limits, placeOf);
  return { items: await withSpending(app, app.db, items), nextCursor };
}

/** Everyone who can be given a budget, with what they have. */
export async function listBudgetHolders(ctx: Ctx, input: RecordPageInput = {}): Promise<Page<StoredBudget>> {
  authorizeKey(ctx, "administer");
  return listPage(input, await readHolders(ctx.app.db), ({ subject, name }) => [sortName(subject, name), subject]);
}

async function readHolders(reader: Reader): Promise<StoredBudget[]> {
  const [budgets, people, teams, keys] = await Promise.all([
    reader.query(q.selectFrom("budgets").selectAll()),
    reader.query(q.selectFrom("people").select(["id", "name"]).where("leftAt", "is", null)),
    reader.query(q.selectFrom("teams").select(["id", "name"])),
    reader.query(
      q
        .selectFrom("apiKeys")
        .select(["id", "name"])
        .where("revokedAt", "is", null)
        .whereRef("personId", "is distinct from", "id"),
    ),
  ]);
  const stored = new Map(budgets.map(({ subject, limits }) => [subject, limits]));
  const holders = [
    { subject: EACH_PERSON, name: "Each person" },
    ...people.map(({ id, name }) => ({ subject: `person:${id}`, name })),
    ...teams.map(({ id, name }) => ({ subject: `team:${id}`, name })),
    ...[ADMIN_GRANT, ...keys].map(({ id, name }) => ({ subject: `key:${id}`, name })),
  ];
  return holders.map((holder) => {
    const limits = stored.get(holder.subject) ?? {};
    return { ...holder, limits, revision: revisionOf(limits) };
  });
}

/** Replaces all of a subject's limits. With none, it has no budget. */
export async function setBudget(ctx: Ctx, { subject, baseRevision, ...limits }: SetBudgetInput): Promise<void> {
  authorizeKey(ctx, "administer");
  const isSet = Object.values(limits).some((limit) => limit !== undefined);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    tx.write(advisoryLock("budgets"));
    const holder = (await readHolders(tx)).find((each) => each.subject === subject);
    if (holder) refuseStale(`The budget of ${holder.name}`, baseRevision, holder.revision);
    const removed = await tx.query(q.deleteFrom("budgets").where("subject", "=", subject).returning("subject"));
    if (!holder && (isSet || removed.length === 0))
      throw new MusterError("not_found", `There is no person, team or valid key "${subject}".`);
    if (isSet) tx.write(q.insertInto("budgets").values({ subject, limits: json(limits) }));
    writeAudit(ctx, tx, { action: "budget.set", target: subject, arguments: limits });
    tx.publish({ topic: "changed", key: "budgets" });
  });
}
