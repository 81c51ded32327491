import { MusterError } from "@muster/protocol";
import { type App, type Ctx, type SessionActor, SYSTEM } from "../../kernel/context.ts";
import {
  advisoryLock,
  aliased,
  allOf,
  type Condition,
  now,
  q,
  type RowOf,
  secondsFromNow,
  sql,
} from "../../kernel/sql.ts";
import { type LogSlice, ProcessLog } from "./process-log.ts";

/** Whose processes. Work that is sandboxed does not see those that its session runs on the host. */
export interface Viewer {
  sessionKey: string;
  sandboxed: boolean;
}

export interface Ending {
  status: Exclude<RowOf<"processes">["status"], "running">;
  exitCode: number | null;
}

export type ProcessInfo = { sessionId: string } & Pick<
  RowOf<"processes">,
  "command" | "status" | "exitCode" | "startedAt" | "endedAt"
>;

const KEPT_SECONDS = 86_400;

const p = aliased<"processes", "p">();
/** A process that ran on a gateway which has gone is lost, though nothing was left to record that. */
const STATUS = p
  .case()
  .when(
    allOf(p("p.status", "=", sql.lit("running")), p("p.gatewayId", "not in", p.selectFrom("gateways").select("id"))),
  )
  .then(sql.lit<ProcessInfo["status"]>("lost"))
  .else(p.ref("p.status"))
  .end();
const RUNS = p(STATUS, "=", sql.lit("running"));
const ENDED_AT = p.fn.coalesce("p.endedAt", "p.startedAt");
const processes = q.selectFrom("processes as p");
const infos = processes.select([
  "p.id as sessionId",
  "p.command",
  STATUS.as("status"),
  "p.exitCode",
  "p.startedAt",
  "p.endedAt",
]);

function visibleTo({ sessionKey, sandboxed }: Viewer): Condition {
  return allOf(p("p.sessionKey", "=", sessionKey), sandboxed && p.ref("p.sandboxed"));
}

/** Also forgets ended processes: all after a day, and the session's oldest once it has as many as it may run. */
export async function insertProcess({ app, actor }: Ctx<SessionActor>, id: string, command: string): Promise<void> {
  const { sessionKey, rights, task } = actor;
  const limit = app.config.current.limits.backgroundProcesses;
  const ofSession = processes.select("p.id").where("p.sessionKey", "=", sessionKey);
  await app.db.transaction(actor, async (tx) => {
    tx.write(advisoryLock(`processes ${sessionKey}`));
    if ((await tx.query(ofSession.where(RUNS))).length >= limit) {
      throw new MusterError(
        "tool_error",
        `This session already runs ${limit} background processes (limits.backgroundProcesses). Kill one first.`,
      );
    }
    const starter = { sessionKey, taskId: task?.id ?? null, gatewayId: app.gatewayId, sandboxed: rights.sandboxed };
    tx.write(q.insertInto("processes").values({ id, command, ...starter }));
  });
  const oldest = ofSession.where(p.not(RUNS)).orderBy(ENDED_AT, "desc").offset(limit);
  const outdated = p.or([p(ENDED_AT, "<", secondsFromNow(-KEPT_SECONDS)), p("p.id", "in", oldest)]);
  await app.db.transaction(SYSTEM, async (tx) =>
    tx.write(q.deleteFrom("processes as p").where(p.not(RUNS)).where(outdated)),
  );
}

/** For a process that did not start, perhaps because its task was stopped. So this is not fenced. */
export async function deleteProcess(app: App, id: string): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => tx.write(q.deleteFrom("processes").where("id", "=", id)));
}

/** Not fenced, since a process outlives the task that started it. */
export async function endProcess(app: App, id: string, ending: Ending, log: LogSlice): Promise<void> {
  const ended = { ...ending, endedAt: now, log: Buffer.from(log.text), logStart: log.start };
  await app.db.transaction(SYSTEM, async (tx) => tx.write(q.updateTable("processes").set(ended).where("id", "=", id)));
}

export function listProcesses(app: App, viewer: Viewer): Promise<ProcessInfo[]> {
  return app.db.query(infos.where(visibleTo(viewer)).orderBy("p.startedAt").orderBy("p.id"));
}

/** Another session's process answers exactly as a missing one does. */
export async function findProcess(
  app: App,
  viewer: Viewer,
  id: string,
): Promise<ProcessInfo & Pick<RowOf<"processes">, "gatewayId" | "polled">> {
  const [row] = await app.db.query(
    infos.select(["p.gatewayId", "p.polled"]).where("p.id", "=", id).where(visibleTo(viewer)),
  );
  if (!row) throw new MusterError("tool_error", `This session has no process "${id}".`);
  return row;
}

export async function storedLog(app: App, id: string, offset: number): Promise<LogSlice> {
  const [row] = await app.db.query(
    processes.select(["p.log", p.fn.coalesce("p.logStart", "p.polled").as("start")]).where("p.id", "=", id),
  );
  const log = new ProcessLog(Infinity, row?.start);
  log.push(row?.log.toString() ?? "");
  return log.from(Math.max(offset, row?.start ?? 0));
}

export async function markPolled({ app, actor }: Ctx, id: string, offset: number): Promise<void> {
  const marked = q.updateTable("processes").set({ polled: offset }).where("id", "=", id).where("polled", "<", offset);
  await app.db.transaction(actor, async (tx) => tx.write(marked));
}
