import { resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { ConfigDocument, ImportConfigInput, ImportReport } from "@muster/protocol";
import { describeProviders } from "@muster/runtime";
import { z } from "zod";
import { authorize } from "../../access/authorize.ts";
import { definitionOf } from "../../channels/registry.ts";
import type { Config } from "../../kernel/config.ts";
import type { App, Ctx } from "../../kernel/context.ts";
import { describeAt, type Path } from "../config-error.ts";
import { configSchema } from "../config-schema.ts";
import { prepareValues } from "../prepare-values.ts";
import { modelProblem } from "../../agents/find.ts";
import { parseDocument, readConfigText, saveConfig } from "./save.ts";

/** Settings that are reported whole, however much they hold. */
const WHOLE =
  /^(?:models\.providers[.[][^.]+|agents\.(?:list\[\d+\]|entries[.[][^.]+|defaults\.\w+)|channels\.\w+|bindings\[\d+\]|\w+\.(?!providers|list|entries|defaults)\w+)$/;

/** Replaces the managed config with what Muster can use of an `openclaw.json`. What it leaves is not stored. */
export async function importConfig(ctx: Ctx, input: ImportConfigInput): Promise<ImportReport> {
  authorize(ctx, "administer");
  return (await importDocument(ctx, readConfigText(ctx.app, input.text), input)).report;
}

/** The caller has authorized it. With `isWholeHome`, it also brings what OpenClaw keeps beside its config. */
export async function importDocument(
  ctx: Ctx,
  written: ConfigDocument,
  { dryRun, directory, baseRevision, isWholeHome = false }: Omit<ImportConfigInput, "text"> & { isWholeHome?: boolean },
): Promise<{ report: ImportReport; config: Config }> {
  const { app } = ctx;
  const left: string[] = [];
  const kept = prepareValues(configSchema, written, [], null, (path, message) => left.push(describeAt(path, message)));
  const document = JSON.parse(JSON.stringify(kept), (key, value: unknown) =>
    key === "workspace" && directory && typeof value === "string" && !/^[~$]/.test(value)
      ? resolve(directory, value)
      : value,
  ) as ConfigDocument;
  // Each reading of a large config takes a while, so other work gets a turn between them.
  await setImmediate();
  const config = parseDocument(app, document);
  const models = new Set([...config.agents.values()].flatMap((agent) => [agent.model, ...agent.fallbacks]));
  const problems = await Promise.all(
    Array.from(models, (model) => modelProblem({ providers: config.providers, env: app.env }, model)),
  );
  let before = app.config.current;
  const saved = dryRun
    ? null
    : await saveConfig(ctx, {
        baseRevision,
        summary: "Import an OpenClaw config",
        given: document,
        edit: () => document,
        check: (replacing) => (before = replacing),
      });
  const replaced =
    pathsOf(before.written, []).length > 0 &&
    `The whole of revision ${before.revision} is replaced, its providers and keys included. A rollback brings it back.`;

  const report = app.redactor.value({
    took: pathsOf(document, []),
    left: [...new Set([...left, ...config.warnings])],
    differences: [...(replaced ? [replaced] : []), ...differences(config, isWholeHome)],
    problems: [...new Set(problems.filter((problem) => problem !== null)), ...keyless(config, app.env)],
    baseRevision: before.revision,
    revision: saved?.revision ?? null,
  });
  return { report, config };
}

/** OpenClaw keeps most keys outside its config, and a provider that is not on this machine usually wants one. */
function keyless({ providers }: Config, env: App["env"]): string[] {
  return describeProviders({ providers, env }).flatMap(({ id, builtIn, baseUrl }) => {
    const isRemote = baseUrl?.startsWith("https:");
    if (builtIn || !isRemote || providers[id]?.apiKey || providers[id]?.headers) return [];
    return [`Provider "${id}" has no API key. If it needs one, set models.providers.${id}.apiKey in the config.`];
  });
}

function pathsOf(value: unknown, path: Path): string[] {
  if (typeof value !== "object" || value === null) return [z.core.toDotPath(path)];
  const inner = Object.entries(value).flatMap(([key, item]) =>
    pathsOf(item, [...path, Array.isArray(value) ? Number(key) : key]),
  );
  if (inner.length === 0 || !WHOLE.test(z.core.toDotPath(path))) return inner;
  const id = typeof path.at(-1) === "number" && "id" in value ? ` (${String(value.id)})` : "";
  return [z.core.toDotPath(path) + id];
}

function differences({ agents, channels, written }: Config, isWholeHome: boolean): string[] {
  const says = (key: string): boolean => JSON.stringify(written).includes(`"${key}":`);
  const ownWorkspaces = [...agents.values()].filter(
    (agent) => !JSON.stringify(written).includes(agent.workspace) && agent.workspace.endsWith(`workspaces/${agent.id}`),
  );
  return [
    !says("ask") &&
      'tools.exec.ask: a model\'s command runs on the host only by approval, and is confined unless sandbox.mode is set. Set "off" to run them all on the host.',
    !says("visibility") && 'tools.sessions.visibility: a session sees only itself and its sub-agents ("tree").',
    "tools.exec.env: commands get PATH, HOME, the locale and the time zone, and only what this setting adds.",
    "tools.fs: file tools are confined to the workspace.",
    !isWholeHome &&
      "auth: provider keys come from the gateway's environment or models.providers. OpenClaw's auth profiles are not read.",
    ...channels
      .filter(({ channel }) => !definitionOf(channel).callsIn)
      .map(
        ({ channel, account }) =>
          `channels.${channel}: the account "${account}" connects once this is saved, so stop OpenClaw's use of it.${isWholeHome ? "" : " Senders who were paired there must pair again."}`,
      ),
    ...ownWorkspaces.map(
      (agent) =>
        `workspace: agent "${agent.id}" ${isWholeHome ? "" : "has none set, and "}works in ${agent.workspace}.`,
    ),
  ].filter((line) => line !== false);
}
