// What a key may save as an automation.
import { MusterError, type Schedule, type UpdateAutomationInput } from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import { rightsOf } from "../access/rights.ts";
import { requireModel } from "../agents/find.ts";
import { requireConversation } from "../conversations/records.ts";
import { admitRemote } from "../folders/records.ts";
import type { App, Ctx, KeyActor } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import { checkSessionAgent } from "../runs/send.ts";
import { openSession } from "../sessions/create.ts";
import { outputCheck } from "../tasks/output-schema.ts";
import { checkReceiver } from "../webhooks/send.ts";

function refuse(message: string): never {
  throw new MusterError("invalid_request", message);
}

/** Looks names up, so call it outside a transaction. Returns the settings with a model's alias resolved. */
export async function checkSettings(
  ctx: Ctx<KeyActor>,
  settings: UpdateAutomationInput,
): Promise<UpdateAutomationInput> {
  const { app } = ctx;
  const { conversationRef, agentId, task } = settings;
  const owner = conversationRef ? (await requireConversation(ctx, conversationRef)).agentId : agentId;
  if (owner !== agentId) refuse(`conversationRef: the conversation belongs to agent "${owner}", not "${agentId}".`);
  if (!task) return settings;
  authorize(ctx, "operate", agentId);
  if (settings.sessionKey) refuse("sessionKey: a started task has a session of its own.");
  if (task.callbackUrl && conversationRef)
    refuse("task.callbackUrl: a result goes to a callback or to a chat, not both.");
  if (task.outputSchema) await outputCheck(task.outputSchema, app.config.current.limits);
  if (task.callbackUrl) await checkReceiver(app, task.callbackUrl);
  if (task.git) await admitRemote(ctx, task.git, { ...rightsOf(ctx, agentId), agentId });
  return task.model ? { ...settings, task: { ...task, model: await requireModel(app, task.model) } } : settings;
}

/** `kept` is the one that it has, sealed. */
export function sealedSecret(
  app: App,
  schedule: Schedule,
  given: string | undefined,
  kept: string | null,
): string | null {
  if (schedule.kind !== "webhook") return given ? refuse("secret: only a webhook has one.") : null;
  return given ? app.vault.seal(given) : (kept ?? refuse("secret: a webhook needs one, of 16 characters or more."));
}

/** The caller must be able to send to the session in which the firings will run. */
export async function checkSession(
  ctx: Ctx<KeyActor>,
  tx: Tx,
  { sessionKey, agentId }: UpdateAutomationInput,
): Promise<void> {
  authorize(ctx, "operate", agentId);
  if (!sessionKey) {
    if (!ctx.actor.grant.sessions) return;
    throw new MusterError("forbidden", "The key is limited to the sessions that it lists. Name one as sessionKey.", {
      rule: "key.sessions",
    });
  }
  const session = await openSession(ctx, tx, sessionKey, "operate");
  checkSessionAgent(session, agentId);
  if (session.incognito) {
    throw new MusterError(
      "invalid_request",
      "sessionKey: others can see and run an automation, so it cannot use an incognito session.",
    );
  }
}
