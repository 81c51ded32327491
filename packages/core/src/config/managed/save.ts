import {
  type ConfigDocument,
  type ConfigView,
  MusterError,
  type PatchConfigInput,
  type SetConfigInput,
} from "@muster/protocol";
import { referenceProblem } from "@muster/runtime";
import mergePatch from "json-merge-patch";
import { findApprovers } from "../../access/approvers.ts";
import { authorize } from "../../access/authorize.ts";
import { principalOf } from "../../access/principals.ts";
import { writeAudit } from "../../audit/record.ts";
import type { AgentConfig, Config } from "../../kernel/config.ts";
import { type App, type Ctx } from "../../kernel/context.ts";
import { DEFAULT_LIMITS } from "../../kernel/limits.ts";
import { refuseStale } from "../../kernel/revision.ts";
import { q } from "../../kernel/sql.ts";
import { fillProviders } from "../../secrets/placeholders.ts";
import { changedParts } from "../changes.ts";
import { parseConfig, readJson5 } from "../parse-config.ts";
import { admitAgents } from "../succession.ts";
import { patchNamedAgents } from "./agent-paths.ts";
import { checkDestinations } from "./destinations.ts";
import { diffDocuments, maskDocument, unmaskDocument } from "./mask.ts";

export interface Change {
  baseRevision?: string | undefined;
  summary: string;
  /** Gets a copy of the stored document, and may be called again if another change gets in first. */
  edit(document: ConfigDocument): ConfigDocument;
  /** What the change itself says. A credential in it may go to a new address; one that is only kept may not. */
  given?: unknown;
  /** The result is a revision that was accepted before. */
  isRollback?: true;
  dryRun?: boolean | undefined;
  /** Throws to refuse the result. */
  check?(before: Config, after: Config): void;
}

export function getConfig(ctx: Ctx): ConfigView {
  authorize(ctx, "administer");
  return viewOf(ctx.app);
}

export function setConfig(
  ctx: Ctx,
  { baseRevision, document, summary = "Edit the config", dryRun }: SetConfigInput,
): Promise<ConfigView> {
  authorize(ctx, "administer");
  return saveConfig(ctx, {
    baseRevision,
    summary,
    dryRun,
    // An editor shows a stored ${VAR} as it is, so here only a credential's value counts as given.
    given: (typeof document === "string" ? document : JSON.stringify(document)).replaceAll("${", ""),
    edit: () => (typeof document === "string" ? readConfigText(ctx.app, document) : document),
  });
}

export function patchConfig(ctx: Ctx, { baseRevision, patch }: PatchConfigInput): Promise<ConfigView> {
  authorize(ctx, "administer");
  return saveConfig(ctx, {
    baseRevision,
    summary: describePatch(patch),
    given: patch,
    edit: (document) => applyPatch(document, patchNamedAgents(document, patch)),
  });
}

export function describePatch(patch: ConfigDocument): string {
  return `Change ${Object.keys(patch).join(", ") || "nothing"}`.slice(0, 200);
}

export function applyPatch(target: unknown, patch: ConfigDocument): ConfigDocument {
  return mergePatch.apply(structuredClone(target ?? {}), patch) as ConfigDocument;
}

export function readConfigText(app: App, text: string): ConfigDocument {
  checkSize(text, app.config.current.limits.configBytes);
  return readJson5(text);
}

/** A megabyte of config takes over half a second to read, and every gateway reads each revision. */
function checkSize(text: string, limit: number): void {
  if (Buffer.byteLength(text) <= limit) return;
  const rule = "limits.configBytes";
  throw new MusterError("too_large", `The config is over ${limit} bytes (${rule}).`, { rule });
}

/** A refusal can quote a value after its variables were expanded, so it is redacted. */
export function parseDocument(app: App, document: ConfigDocument): Config {
  const text = JSON.stringify(document);
  // The document's own limit, so that a config that is over it can still raise it.
  const limit = (document.limits as ConfigDocument | null | undefined)?.configBytes;
  checkSize(text, typeof limit === "number" ? limit : DEFAULT_LIMITS.configBytes);
  try {
    return parseConfig(text, { env: app.env, home: app.homePath, baseDir: app.homePath, toolNames: app.toolNames });
  } catch (error) {
    throw error instanceof MusterError ? new MusterError(error.type, app.redactor.text(error.message)) : error;
  }
}

/** Gives the function that loads the latest revision, which a config in a file lacks. */
export function requireManaged({ config }: App): NonNullable<App["config"]["refresh"]> {
  if (config.refresh) return config.refresh.bind(config);
  throw new MusterError(
    "conflict",
    `The config is the file ${config.path}, which Muster never writes. Edit it there, or unset MUSTER_CONFIG.`,
  );
}

/** Stores the next revision with its audit row, and serves it before returning. The caller has authorized it. */
export async function saveConfig(ctx: Ctx, change: Change): Promise<ConfigView> {
  const { app } = ctx;
  const { config } = app;
  const refresh = requireManaged(app);
  for (;;) {
    await refresh();
    if (config.error) throw new MusterError("conflict", `This gateway cannot load the latest config. ${config.error}`);
    const before = config.current;
    refuseStale(`The config, now at revision ${before.revision},`, change.baseRevision, before.revision);
    const document = unmaskDocument(app.redactor, change.edit(structuredClone(before.written)), before.written);
    const text = JSON.stringify(document);
    if (text === JSON.stringify(before.written)) return { ...viewOf(app), ...(change.dryRun && { diff: "" }) };
    const after = parseDocument(app, document);
    change.check?.(before, after);
    if (!change.isRollback) checkDestinations(before, after, change.given, app.env);
    if (change.dryRun) return rehearse(ctx, before, after);
    const id = Number(before.revision) + 1;
    const summary = app.redactor.text(change.summary);
    const author = principalOf(ctx.actor);
    const stored = await app.db.transaction(ctx.actor, async (tx) => {
      const inserted = await tx.query(
        q
          .insertInto("configRevisions")
          .values({ id, sealed: app.vault.seal(text), author: author.name, authorId: author.id, summary })
          .onConflict((conflict) => conflict.doNothing())
          .returning("id"),
      );
      if (inserted.length === 0) return false;
      await admitAgents(tx, after, change.isRollback ? "stored" : "edit");
      writeAudit(ctx, tx, {
        action: "config.change",
        target: `revision ${id}`,
        arguments: { summary, changed: changedParts(before, after) },
      });
      tx.publish({ topic: "changed", key: "config" });
      return true;
    });
    if (!stored) continue;
    await refresh();
    return { ...viewOf(app), warnings: await warningsOf(app, before, config.current) };
  }
}

/** The config's own warnings, and one for each model or approver that the change gives to an agent in vain. */
async function warningsOf(app: App, before: Config, after: Config): Promise<string[]> {
  const added = (of: (agent?: AgentConfig) => string[]): string[] => {
    const agents = [...after.agents.values()];
    return [
      ...new Set(
        agents.flatMap((agent) => of(agent).filter((each) => !of(before.agents.get(agent.id)).includes(each))),
      ),
    ];
  };
  const sources = { providers: fillProviders(app, after.providers), env: app.env };
  const modelsOf = (agent?: AgentConfig): string[] =>
    agent && !agent.runtime.program ? [agent.model ?? [], agent.fallbacks].flat() : [];
  const unusable = added(modelsOf).flatMap((model) => {
    const problem = referenceProblem(model, sources);
    return problem ? `${model} cannot be used. ${problem}` : [];
  });
  const unknown: string[] = [];
  for (const name of added((agent) => agent?.approvals.approvers ?? []))
    if ((await findApprovers(app.db, [name])).length === 0)
      unknown.push(`The approver ${name} is nobody now: no such person, key or team with members was found.`);
  return app.redactor.value([...after.warnings, ...unusable, ...unknown]);
}

async function rehearse({ app, actor }: Ctx, before: Config, after: Config): Promise<ConfigView> {
  const undo = new Error("A dry run stores nothing");
  await app.db
    .transaction(actor, async (tx) => {
      await admitAgents(tx, after, "edit");
      throw undo;
    })
    .catch((error: unknown) => error === undo || Promise.reject(error));
  const names: [string, string] = [`revision ${before.revision}`, "the dry run"];
  const diff = await diffDocuments(app.redactor, before.written, after.written, names);
  return { ...viewOf(app), warnings: await warningsOf(app, before, after), diff };
}

export function viewOf({ config, redactor }: App): ConfigView {
  const { revision, written, warnings } = config.current;
  return {
    source: config.path ? "file" : "database",
    revision,
    document: maskDocument(redactor, written),
    warnings: redactor.value(warnings),
  };
}
