import { isDeepStrictEqual } from "node:util";
import { type AgentInput, type Version, VERSION_FILES, type VersionSummary } from "@muster/protocol";
import { authorize, authorizeKey, viewFor } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import type { Ctx } from "../kernel/context.ts";
import { aliased, anyOf, q, sql } from "../kernel/sql.ts";
import { inState } from "../sessions/run-states.ts";
import { hasFeedback } from "../tasks/filter.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { currentVersion, requireVersion } from "./choose.ts";

const LISTED = 50;
/** A version's figures are of this many tasks at most. */
const COUNTED = 2000;

const t = aliased<"tasks", "t">();

export async function getVersion(ctx: Ctx, { id }: { id: string }): Promise<Version> {
  authorizeKey(ctx, "operate");
  return viewFor(ctx, ctx.app.secrets.value(await requireVersion(ctx, id)));
}

export function changesBetween(from: Version, to: Version): string[] {
  const file = ({ files }: Version, name: string): unknown => files.find((each) => each.name === name);
  return [
    ...VERSION_FILES.filter((name) => !isDeepStrictEqual(file(from, name), file(to, name))),
    ...(["model", "thinking", "skills", "tools"] as const).filter((part) => !isDeepStrictEqual(from[part], to[part])),
  ];
}

/** The latest versions and drafts, newest first, and the current one however old it is. */
export async function listVersions(ctx: Ctx, { agentId }: AgentInput): Promise<{ items: VersionSummary[] }> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  requireAgent(ctx, agentId);
  authorize(ctx, "operate", agentId);
  const current = await currentVersion(ctx, agentId);
  const all = q
    .selectFrom("agentVersions")
    .select(["id", "draft", "createdAt", "sealed"])
    .where("agentId", "=", agentId);
  const latest = (draft: boolean): typeof all =>
    all.where("draft", "=", draft).orderBy("createdAt", "desc").limit(LISTED);
  const rows = (
    await Promise.all([all.where("id", "=", current.id), latest(true), latest(false)].map((each) => app.db.query(each)))
  )
    .flat()
    .filter(({ id }, at, found) => found.findIndex((other) => other.id === id) === at)
    .toSorted((a, b) => b.createdAt.localeCompare(a.createdAt))
    .map(({ sealed, ...row }) => ({ ...row, version: JSON.parse(app.vault.open(sealed)) as Version }));
  const figures = await figuresOf(
    ctx,
    rows.map(({ id }) => id),
  );
  const items = rows.map(({ version, ...row }, at): VersionSummary => {
    const previous = rows.slice(at + 1).find(({ draft }) => !draft)?.version;
    return {
      ...row,
      current: row.id === current.id,
      model: version.model,
      previous: previous?.id ?? null,
      changed: previous ? changesBetween(previous, version) : [],
      ...(figures.find(({ id }) => id === row.id) as Figures),
    };
  });
  return { items };
}

type Figures = Pick<VersionSummary, "id" | "tasks" | "succeeded" | "meanCost" | "medianMs" | "good" | "bad">;

/** A cancelled task says nothing of its version. */
function figuresOf(ctx: Ctx, ids: string[]): Promise<Figures[]> {
  const count = t.fn.countAll<number>();
  const succeeded = t("t.status", "=", sql.lit("succeeded"));
  const duration = sql`round(1000 * date_part('epoch', ${t.ref("t.finishedAt")} - ${t.ref("t.startedAt")}))`;
  const counted = q
    .selectFrom("tasks as t")
    .select(["t.id", "t.status", "t.cost", "t.startedAt", "t.finishedAt"])
    .where("t.version", "=", aliased<"agentVersions", "v">().ref("v.id"))
    .where(inState("t", "ended"))
    .where("t.status", "<>", "cancelled")
    .where(t.not("t.inReplay"))
    .where(taskVisibleTo(ctx))
    .orderBy("t.position", "desc")
    .limit(COUNTED);
  const totals = q.selectFrom(counted.as("t")).select([
    count.as("tasks"),
    count.filterWhere(succeeded).as("succeeded"),
    t.fn.avg<number | null>("t.cost").as("meanCost"),
    t.fn
      .agg<number | null>("percentile_disc", [sql`0.5`])
      .withinGroupOrderBy(duration)
      .filterWhere(succeeded)
      .as("medianMs"),
    count.filterWhere(hasFeedback("good")).as("good"),
    count.filterWhere(hasFeedback("bad")).as("bad"),
  ]);
  return ctx.app.db.list(
    q
      .selectFrom("agentVersions as v")
      .crossJoinLateral(totals.as("total"))
      .select("v.id")
      .selectAll("total")
      .where("v.id", "=", anyOf(ids)),
  );
}
