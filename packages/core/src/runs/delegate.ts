import { MusterError, textContent, type UserMessage } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { passedOnBy } from "../access/rights.ts";
import { requireAgent, requireModel } from "../agents/find.ts";
import { type Ctx, type Rights, type SessionActor } from "../kernel/context.ts";
import type { Limits } from "../kernel/limits.ts";
import { q, sql } from "../kernel/sql.ts";
import { LEASE_LOST, type Tx } from "../kernel/transaction.ts";
import { refuseSession } from "../sessions/find.ts";
import { lockSession, tryLockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
import { visibleTo } from "../sessions/visibility.ts";
import { type TaskRow, TASKS } from "../tasks/records.ts";
import { enqueueRun } from "./enqueue.ts";

export interface Spawn {
  message: string;
  agentId?: string | undefined;
  label?: string | undefined;
  model?: string | undefined;
  /** 0 means no limit. */
  runTimeoutSeconds?: number | undefined;
}

/** Starts a child session with the caller's rights. Its result is delivered to the caller. */
export async function spawnChild(
  ctx: Ctx<SessionActor>,
  spawn: Spawn,
): Promise<{ taskId: string; childSessionKey: string }> {
  const { app, actor } = ctx;
  const { subagents } = requireAgent(ctx, actor.agentId);
  const agentId = spawn.agentId ?? actor.agentId;
  if (agentId !== actor.agentId && !subagents.allowAgents.some((each) => each === "*" || each === agentId)) {
    const rule = `agents.${actor.agentId}.subagents.allowAgents`;
    throw new MusterError("forbidden", `Agent "${actor.agentId}" may not spawn "${agentId}" (${rule}).`, { rule });
  }
  requireAgent(ctx, agentId);
  const model = spawn.model ? await requireModel(app, spawn.model) : subagents.model;
  const id = uuid();
  const key = `agent:${actor.agentId}:subagent:${agentId}:${id}`;

  await app.db.transaction(ctx.actor, async (tx) => {
    const parent = await lockSession(tx, actor.sessionKey);
    const asker = await askingTask(ctx, tx);
    const [children] = await tx.query(
      q
        .selectFrom("tasks as t")
        .innerJoin("sessions as c", "c.key", "t.sessionKey")
        .select((row) => row.fn.count<number>("t.sessionKey").distinct().as("active"))
        .where("t.requesterSessionKey", "=", parent.key)
        .where("t.deliveryStatus", "=", sql.lit("pending"))
        .where("t.finishedAt", "is", null)
        .where("c.parentKey", "=", parent.key),
    );
    checkLimit(ctx, "subagentDepth", parent.ancestors.length, "Sub-agents are already nested");
    checkLimit(ctx, "activeChildren", children?.active ?? 0, "The session's active children already number");
    checkLimit(ctx, "wakeUps", asker.wakeUps, "Runs that results started, one after another, already number");
    const { keyId: createdBy, sandboxed } = actor.rights;
    const label = app.redactor.value(spawn.label);
    insertSession(tx, { key, agentId, kind: "subagent", createdBy, parent, label, model, sandboxed });
    await enqueueRun(app, tx, {
      id,
      kind: "subagent",
      session: await lockSession(tx, key),
      rights: rightsUnder(actor, agentId),
      input: { message: messageFrom(actor, spawn.message) },
      parentTaskId: asker.id,
      deliverTo: { sessionKey: parent.key, askerTaskId: asker.id },
      hops: asker.hops,
      wakeUps: asker.wakeUps,
      timeoutSeconds: (spawn.runTimeoutSeconds ?? subagents.runTimeoutSeconds) || null,
    });
  });
  return { taskId: id, childSessionKey: key };
}

/** Queues a run in another session that the caller can see, with the caller's rights. */
export async function sendToSession(
  ctx: Ctx<SessionActor>,
  sessionKey: string,
  text: string,
): Promise<{ taskId: string }> {
  const { app, actor } = ctx;
  return app.db.transaction(ctx.actor, async (tx) => {
    const session =
      (await tryLockSession(tx, sessionKey, visibleTo(ctx, "chat"))) ??
      (await refuseSession(ctx, sessionKey, "chat", tx));
    requireAgent(ctx, session.agentId);
    const asker = await askingTask(ctx, tx);
    // A direct call's caller is outside: it gets the reply itself, or reads it from the task.
    const direct = asker.kind === "tool";
    if (!direct && sessionKey === actor.sessionKey) {
      throw new MusterError("invalid_request", "sessionKey: a session cannot send to itself.");
    }
    checkLimit(ctx, "hops", asker.hops, "Messages between sessions in this chain already number");
    return enqueueRun(app, tx, {
      kind: "chat",
      session,
      rights: rightsUnder(actor, session.agentId),
      input: { message: messageFrom(actor, text) },
      parentTaskId: asker.id,
      deliverTo: direct ? null : { sessionKey: actor.sessionKey, askerTaskId: asker.id },
      hops: asker.hops + 1,
      wakeUps: asker.wakeUps,
    });
  });
}

type Asker = Pick<TaskRow, "kind" | "hops" | "wakeUps"> & { id: string | null };

async function askingTask(ctx: Ctx<SessionActor>, tx: Tx): Promise<Asker> {
  // It has no task. This is the one that the real call would get.
  if (ctx.actor.dryRun) return { id: null, kind: "tool", hops: 0, wakeUps: 0 };
  const [, [task]] = await Promise.all([tx.fence(), tx.query(TASKS.where("t.id", "=", ctx.actor.task?.id ?? null))]);
  if (!task) throw LEASE_LOST;
  return task;
}

/** Under another agent, the scope `agent` would show that agent's sessions, which the caller cannot see. */
function rightsUnder(actor: SessionActor, workerId: string): Rights {
  const rights = passedOnBy(actor);
  return rights.widestScope === "agent" && workerId !== actor.agentId ? { ...rights, widestScope: "tree" } : rights;
}

function messageFrom(actor: SessionActor, text: string): UserMessage {
  return { role: "user", content: textContent(text), origin: { kind: "message", sessionKey: actor.sessionKey } };
}

function checkLimit({ app }: Ctx, name: keyof Limits, used: number, what: string): void {
  if (used < app.config.current.limits[name]) return;
  throw new MusterError("forbidden", `${what} ${used}, which is the limit (limits.${name}).`, {
    rule: `limits.${name}`,
  });
}
