import { existsSync } from "node:fs";
import { readdir, realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import {
  type ConfigDocument,
  type HomeImportReport,
  type ImportHomeInput,
  type ImportReport,
  MusterError,
} from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { importDocument } from "../config/managed/import.ts";
import type { Ctx } from "../kernel/context.ts";
import { offLoopApart } from "../kernel/off-loop.ts";
import { pathIn } from "../skills/shared.ts";
import { blockAt, readHomeConfig, takeWorkspaces, withCredentials } from "./home-config.ts";
import { leaveMarks, marked, markOf, type Move } from "./move.ts";
import type { Turn } from "./read-turns.ts";
import { bringSchedules } from "./schedules.ts";
import { bringSenders, readPeople } from "./senders.ts";
import { readState } from "./stores.ts";
import { bringTranscripts } from "./transcripts.ts";
import { bringSharedSkills, bringWorkspace } from "./workspaces.ts";

const ALWAYS_LEFT = [
  "Tool calls, images and summaries in transcripts: each turn comes as what was asked and what was answered",
  "The skills and plugins that come with OpenClaw",
];

/** Each thing is committed by itself and comes once, so a repeat finishes an import that was cut short. */
export async function importOpenClaw(ctx: Ctx, input: ImportHomeInput): Promise<HomeImportReport> {
  authorizeKey(ctx, "administer");
  const { app } = ctx;
  const home = await findHome(input.directory, app.homePath);
  const written = readHomeConfig(app, home);
  const { defaultId, sources } = takeWorkspaces(written, home, app.env["HOME"] || homedir());
  const state = await offLoopApart(readState, [home, defaultId]);
  const report: Move["report"] = { brought: [], before: [], left: [], todo: [] };
  const move: Move = { ctx, home, dryRun: input.dryRun, config: app.config.current, report };

  const config = await bringConfig(move, written, state.profiles, input.replaceConfig);
  const people = await readPeople(move);
  await bringSenders(move, people, state.pairings);
  const stored = await readdir(join(home, "agents")).catch(() => []);
  const turns = new Map<string, Turn[]>();
  for (const id of new Set([...sources.keys(), ...stored])) {
    const agent = sources.has(id) ? move.config.agents.get(id) : undefined;
    if (!agent) {
      report.left.push(`Agent "${id}": ${sources.has(id) ? "Muster" : "OpenClaw"}'s config does not have it`);
      continue;
    }
    const said = await bringTranscripts(move, people, id).catch((error: unknown) => {
      if (!(error instanceof MusterError) || error.type !== "invalid_request") throw error;
      report.left.push(error.message);
      return [];
    });
    turns.set(id, said);
    await bringWorkspace(move, people, agent, sources);
  }
  await bringSharedSkills(move);
  // Last, so that a job that is due finds its workspace and its session.
  await bringSchedules(move, people, state.jobs, {
    defaultId,
    turns,
    isOff: blockAt(written, "cron").enabled === false,
  });

  report.left.push(...state.others.map((name) => `${name}: set them up again`), ...ALWAYS_LEFT);
  if (state.pairings.length > 0)
    report.todo.push(
      "OpenClaw kept one memory for all senders, and it is now the owners'. Read it over on the Memory page.",
    );
  return app.redactor.value({ dryRun: input.dryRun, config, ...report });
}

async function findHome(directory: string, ownHome: string): Promise<string> {
  const home = await realpath(directory).catch(() => null);
  if (!home || !existsSync(join(home, "openclaw.json"))) {
    throw new MusterError(
      "not_found",
      `directory: there is no openclaw.json in ${directory.slice(0, 300)}. The folder must be on the gateway's machine, and open to its user.`,
    );
  }
  if (pathIn(home, ownHome) === null) return home;
  throw new MusterError("invalid_request", `directory: ${home} holds Muster's own home, so an import would change it.`);
}

/** Comes first: if the config is refused, nothing has been changed. */
async function bringConfig(
  move: Move,
  written: ConfigDocument,
  profiles: unknown[],
  again: boolean,
): Promise<ImportReport | null> {
  const { ctx, dryRun, report } = move;
  const { app } = ctx;
  const mark = markOf("config");
  if (app.config.path) {
    report.left.push(`The config: Muster's is the file ${app.config.path}, which it never writes`);
    return null;
  }
  if (!again && (await marked(app.db, [mark])).size > 0) {
    report.before.push("The config. To replace Muster's with it again, add --replace-config");
    return null;
  }
  const { document, left } = withCredentials(written, move.home, profiles, app.env);
  const imported = await importDocument(ctx, document, { dryRun, isWholeHome: true });
  if (!dryRun) await app.db.transaction(ctx.actor, (tx) => leaveMarks(tx, [mark]));
  move.config = imported.config;
  report.left.push(...left);
  return imported.report;
}
