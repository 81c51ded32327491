import {
  type ConfigDocument,
  type ConfigRevision,
  type ConfigView,
  type DiffRevisionInput,
  type ListRevisionsInput,
  MusterError,
  type Page,
  type RevisionInput,
} from "@muster/protocol";
import { authorize } from "../../access/authorize.ts";
import type { App, Ctx } from "../../kernel/context.ts";
import { toPage } from "../../kernel/paging.ts";
import { diffDocuments } from "./mask.ts";
import { saveConfig } from "./save.ts";

/** Newest first. */
export async function listRevisions(ctx: Ctx, { limit, cursor }: ListRevisionsInput): Promise<Page<ConfigRevision>> {
  authorize(ctx, "administer");
  const orm = await ctx.app.db.orm();
  const rows = await orm.configRevision.findMany({
    where: cursor ? { id: { lt: Math.min(Number(cursor), 2 ** 31 - 1) } } : {},
    orderBy: { id: "desc" },
    take: limit + 1,
    omit: { sealed: true },
  });
  return toPage(
    rows,
    limit,
    ({ id, author, authorId, summary, createdAt }) => ({
      revision: String(id),
      author,
      authorId,
      summary,
      createdAt: createdAt.toISOString(),
    }),
    (row) => row.id,
  );
}

/** What a revision changed, as a unified diff with credentials masked. */
export async function diffRevision(ctx: Ctx, { revision, from }: DiffRevisionInput): Promise<{ diff: string }> {
  authorize(ctx, "administer");
  const { app } = ctx;
  const id = Number(revision);
  const after = await readRevision(app, id);
  const earlier = from === undefined ? Math.max(0, id - 1) : Number(from);
  const before = await readRevision(app, earlier);
  return { diff: await diffDocuments(app.redactor, before, after, [`revision ${earlier}`, `revision ${id}`]) };
}

/** Stores an old revision's content as a new one. */
export async function rollBackConfig(ctx: Ctx, { revision, baseRevision }: RevisionInput): Promise<ConfigView> {
  authorize(ctx, "administer");
  const document = await readRevision(ctx.app, Number(revision));
  return saveConfig(ctx, {
    baseRevision,
    summary: `Roll back to revision ${revision}`,
    isRollback: true,
    edit: () => document,
  });
}

async function readRevision(app: App, id: number): Promise<ConfigDocument> {
  if (id === 0) return {};
  const row = await (await app.db.orm()).configRevision.findUnique({ where: { id } });
  if (!row) throw new MusterError("not_found", `There is no revision ${id}.`);
  return JSON.parse(app.vault.open(row.sealed)) as ConfigDocument;
}
