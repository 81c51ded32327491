import { isDeepStrictEqual } from "node:util";
import { type ListVersionsInput, type Page, type Version, VERSION_FILES, type VersionSummary } from "@muster/protocol";
import { authorize, authorizeKey, viewFor } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import type { Ctx } from "../kernel/context.ts";
import { queryPage, toRecordPage } from "../kernel/record-pages.ts";
import { aliased, anyOf, q, sql } from "../kernel/sql.ts";
import { inState } from "../sessions/run-states.ts";
import { hasFeedback } from "../tasks/filter.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { currentVersion, requireVersion } from "./choose.ts";

/** A version's figures are of this many tasks at most. */
const COUNTED = 2000;

const t = aliased<"tasks", "t">();
const v = aliased<"agentVersions", "v">();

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

/** Versions and drafts, newest first. The first page has the current one, however old it is. */
export async function listVersions(ctx: Ctx, { agentId, ...input }: ListVersionsInput): Promise<Page<VersionSummary>> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  requireAgent(ctx, agentId);
  authorize(ctx, "operate", agentId);
  const current = await currentVersion(ctx, agentId);
  const before = v
    .selectFrom("agentVersions as earlier")
    .select("earlier.sealed")
    .whereRef("earlier.agentId", "=", "v.agentId")
    .where("earlier.draft", "=", false)
    .whereRef("earlier.createdAt", "<", "v.createdAt")
    .orderBy("earlier.createdAt", "desc")
    .limit(1);
  const all = q
    .selectFrom("agentVersions as v")
    .select(["v.id", "v.draft", "v.createdAt", "v.sealed", before.as("before")])
    .where("v.agentId", "=", agentId);
  const others = queryPage(input, all.where("v.id", "<>", current.id), [v.ref("v.createdAt"), v.ref("v.id")], "desc");
  const [found, own] = await Promise.all([
    app.db.list(others),
    input.cursor ? [] : app.db.query(all.where("v.id", "=", current.id)),
  ]);
  const page = toRecordPage(
    found,
    input,
    (row) => row,
    (row) => [row.createdAt, row.id],
  );
  const rows = [...own, ...page.items].toSorted((a, b) => b.createdAt.localeCompare(a.createdAt));
  const figures = await figuresOf(
    ctx,
    rows.map(({ id }) => id),
  );
  const open = (sealed: (typeof rows)[number]["sealed"]): Version => JSON.parse(app.vault.open(sealed)) as Version;
  const items = rows.map(({ sealed, before: earlier, ...row }): VersionSummary => {
    const [version, previous] = [open(sealed), earlier && open(earlier)];
    return {
      ...row,
      current: row.id === current.id,
      model: version.model,
      previous: previous ? previous.id : null,
      changed: previous ? changesBetween(previous, version) : [],
      ...(figures.find(({ id }) => id === row.id) as Figures),
    };
  });
  return { ...page, items };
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
    .where("t.version", "=", v.ref("v.id"))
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
