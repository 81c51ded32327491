// A task for a program: it has a session of its own, and is final only when all the work beneath it is.
import { type Started, type StartTaskInput, textContent } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorize, authorizeKey } from "../access/authorize.ts";
import { signed } from "../access/principals.ts";
import { rightsOf } from "../access/rights.ts";
import { requireAgent, requireModel } from "../agents/find.ts";
import { admitFiles, admitRemote, insertFolder } from "../folders/records.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { advisoryLock } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
import { checkCallerTools } from "../tasks/caller-calls.ts";
import { startedSessionKey } from "../sessions/session-keys.ts";
import { findEarlierTask, idempotencyOf } from "../tasks/idempotency.ts";
import { outputCheck } from "../tasks/output-schema.ts";
import { checkReceiver } from "../webhooks/send.ts";
import { enqueueRun, type NewRun } from "./enqueue.ts";

/** Returns once the task, its session and its job are committed. */
export async function startTask(ctx: Ctx, { idempotencyKey, ...request }: StartTaskInput): Promise<Started> {
  authorizeKey(ctx, "start");
  const { app, actor } = ctx;
  const { message, images = [], instructions, outputSchema, timeoutSeconds, budget, metadata, callbackUrl } = request;
  const agent = requireAgent(ctx, request.agentId);
  const agentId = agent.id;
  authorize(ctx, "start", agentId);
  const tools = request.tools?.length ? request.tools : undefined;
  checkCallerTools(app, agent, tools);
  const model = request.model ? await requireModel(app, request.model) : null;
  if (outputSchema) await outputCheck(outputSchema, app.config.current.limits);
  if (callbackUrl) await checkReceiver(app, callbackUrl);
  const idempotency = idempotencyOf(idempotencyKey, { ...request, agentId });
  const rights = rightsOf(ctx, agentId);
  if (request.interactive) rights.attended = true;
  const content = [...textContent(message), ...images.map((image) => ({ type: "image", ...image }) as const)];
  const remote = request.git ? await admitRemote(ctx, request.git, { ...rights, agentId }) : null;
  return app.db.transaction(actor, async (tx) => {
    if (idempotency) {
      // Two of the same request at once must not both make a session.
      tx.write(advisoryLock(`start ${rights.keyId} ${idempotency.key}`));
      const first = await findEarlierTask(tx, { keyId: rights.keyId, agentId }, idempotency);
      if (first) return { taskId: first.id, sessionKey: first.sessionKey };
    }
    const folder = { files: await admitFiles(ctx, tx, request.files ?? []), remote };
    const input = {
      message: signed(actor, { role: "user", content } as const),
      folder,
      instructions,
      outputSchema,
      tools,
    };
    const run = { rights, input, idempotency, timeoutSeconds, budget, metadata, callbackUrl };
    return enqueueInOwnSession(app, tx, { agentId, model }, run);
  });
}

/** Also for a retry, which begins afresh from the stored input. Whatever a task is given must therefore be in `run`. */
export async function enqueueInOwnSession(
  app: App,
  tx: Tx,
  { agentId, model }: { agentId: string; model: string | null },
  run: Omit<NewRun, "id" | "kind" | "session">,
): Promise<Started> {
  const id = uuid();
  const key = startedSessionKey(agentId, id);
  const { asker, keyId, sessions } = run.rights;
  const { folder } = run.input;
  insertSession(tx, {
    key,
    agentId,
    folderId: folder && id,
    kind: "other",
    createdBy: keyId,
    starter: asker,
    model,
  });
  const rights = { ...run.rights, sessions: sessions && [...sessions, key] };
  const session = await lockSession(tx, key);
  const started = await enqueueRun(app, tx, { ...run, id, kind: "api", session, rights, whole: true });
  if (folder) insertFolder(tx, id, folder);
  return started;
}
