// A replay is a task of its replayer's, in a session of its own that begins with a copy of the original's context.
import { MusterError, type ReplayInput, type Started, type Version } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorizeKey } from "../access/authorize.ts";
import { combineRights, rightsOf } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import { admitRemote, insertFolder } from "../folders/records.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { advisoryLock, json, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { enqueueRun, type NewRun } from "../runs/enqueue.ts";
import { lockSession } from "../sessions/journal.ts";
import { insertSession, type SessionRow } from "../sessions/records.ts";
import { findEarlierTask, idempotencyOf } from "../tasks/idempotency.ts";
import { type FolderSource, readInput } from "../tasks/records.ts";
import { chooseVersion } from "../versions/choose.ts";
import { requireReplayable } from "../versions/replayed.ts";
import { readMemory, readPromptRecords } from "../versions/store.ts";
import { holdsMemory, type Original, readOriginal, requireSource, type Source } from "./original.ts";

const NO_MEMORY = "The task's prompt had a memory that is not yours or has been deleted. The replay lacks it.";
const HEARD_MORE = "The task was given further messages while it ran. The replay is not.";

export interface Plan {
  agentId: string;
  /** A past task, or a case that was written down. */
  from: Source | (Original & { title: string });
  version: Version | "original";
  /** Present if tools are live. */
  folder: FolderSource | undefined;
  terms: Pick<NewRun, "idempotency" | "metadata">;
}

export async function replayTask(ctx: Ctx, { idempotencyKey, ...request }: ReplayInput): Promise<Started> {
  authorizeKey(ctx, "operate");
  const from = await requireSource(ctx, request.id);
  const { agentId } = from.task;
  const agent = requireAgent(ctx, agentId);
  requireReplayable(agent);
  const version = request.version === "original" ? "original" : await chooseVersion(ctx, agent, request.version);
  const folder = request.tools === "live" ? await liveFolder(ctx, from) : undefined;
  const idempotency = idempotencyOf(idempotencyKey, request);
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    if (idempotency) {
      const keyId = ctx.actor.grant.id;
      tx.write(advisoryLock(`start ${keyId} ${idempotency.key}`));
      const first = await findEarlierTask(tx, { keyId, agentId }, idempotency);
      if (first) return { taskId: first.id, sessionKey: first.sessionKey };
    }
    const started = await enqueueReplay(ctx, tx, { agentId, from, version, folder, terms: { idempotency } });
    const args = { version: version === "original" ? version : version.id, tools: request.tools };
    const session = await lockSession(tx, started.sessionKey);
    writeAudit(ctx, tx, {
      action: "task.replay",
      target: request.id,
      taskId: started.taskId,
      session,
      arguments: args,
    });
    return started;
  });
}

/** The folder as the task first had it, or an empty one. It looks a name up, so call it outside a transaction. */
export async function liveFolder(ctx: Ctx<KeyActor>, source: Source | null): Promise<FolderSource> {
  const input = source && (await readInput(ctx.app.db, source.task.id));
  if (input?.tools)
    throw new MusterError("conflict", "The task's tools ran in its caller's process, so they can only be recorded.");
  const { files = [], remote = null } = input?.folder ?? {};
  if (!source || !remote) return { files, remote: null };
  const { agentId, git } = source.task;
  const asItWas = { ...remote, ref: git?.commit ?? remote.ref };
  return { files, remote: await admitRemote(ctx, asItWas, { ...rightsOf(ctx, agentId), agentId }) };
}

export async function enqueueReplay(ctx: Ctx<KeyActor>, tx: Tx, plan: Plan): Promise<Started> {
  const { agentId, from, version, folder } = plan;
  // Under the lock, so that an erasure either comes first or finds the copy.
  const source = "task" in from ? { task: from.task, session: await lockSession(tx, from.session.key) } : null;
  const { input, calls, heardMore } = source ? await readOriginal(ctx, tx, source) : (from as Original);
  const base = source ? (await readPromptRecords(tx, source.task.id)).at(-1)?.record : undefined;
  const chosen = version === "original" ? base && { ...base, id: base.version } : version;
  if (!chosen) throw new MusterError("conflict", "The task has no original version: none was kept for it.");
  const memory = await readMemory(tx, base?.memory);
  const hasMemory = memory !== null && holdsMemory(ctx, agentId, memory.holder);
  const replay = {
    version: chosen.id,
    ...(!folder && { base, calls }),
    ...(hasMemory && { memory: base?.memory }),
    notices: [base?.memory && !hasMemory ? NO_MEMORY : [], heardMore ? HEARD_MORE : []].flat(),
  };
  const own = rightsOf(ctx, agentId);
  const { folder: _folder, ...asked } = input;
  const { id: replayOf, timeoutSeconds, budget } = source?.task ?? {};
  return enqueueInReplaySession(
    ctx,
    tx,
    { agentId, model: chosen.model, original: source?.session },
    {
      ...plan.terms,
      title: "task" in from ? from.task.title : from.title,
      replayOf,
      timeoutSeconds,
      budget,
      // The asker's words steer live tools, which therefore get no more than the asker had.
      rights: source && folder ? { ...combineRights(own, source.task.rights), keyId: own.keyId } : own,
      input: { ...asked, ...(folder && { folder }), thinking: chosen.thinking, replay },
    },
  );
}

/** The session is archived from the start, so that replays do not fill the list. The caller has locked `original`. */
export async function enqueueInReplaySession(
  { app, actor }: Ctx<KeyActor>,
  tx: Tx,
  { agentId, model, original }: { agentId: string; model: string | null; original: SessionRow | undefined },
  run: Omit<NewRun, "id" | "kind" | "session">,
): Promise<Started> {
  const id = uuid();
  const key = `agent:${agentId}:replay:${id}`;
  const { folder } = run.input;
  const maker = { createdBy: actor.grant.id, starter: actor.principal.id };
  insertSession(tx, { key, agentId, kind: "replay", model, folderId: folder && id, ...maker });
  const limits = folder &&
    original && { guest: original.guest, sandboxed: original.sandboxed, voices: json(original.voices) };
  tx.write(
    q
      .updateTable("sessions")
      .set({ archived: true, copyOf: original?.key ?? null, ...limits })
      .where("key", "=", key),
  );
  const rights = { ...run.rights, sessions: run.rights.sessions && [...run.rights.sessions, key] };
  const session = await lockSession(tx, key);
  const started = await enqueueRun(app, tx, { ...run, id, kind: "replay", session, rights, whole: true });
  if (folder) insertFolder(tx, id, folder);
  return started;
}
