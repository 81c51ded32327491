// OpenClaw's /hooks/wake and /hooks/agent. Whoever has the config's token can start work, and reads nothing back.
import { type AgentHookInput, MusterError, textContent, type WakeHookInput } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { ADMIN_GRANT } from "../access/key-records.ts";
import { UNLIMITED } from "../access/rights.ts";
import { countFailure } from "../access/throttle.ts";
import { requireAgent, requireModel } from "../agents/find.ts";
import { findAccount } from "../channels/registry.ts";
import { chatNamed } from "../config/heartbeat-schema.ts";
import { conversationAt } from "../conversations/addresses.ts";
import type { AgentConfig, HooksConfig } from "../kernel/config.ts";
import { type App, asSystem, type Rights, SYSTEM } from "../kernel/context.ts";
import { isSameSecret } from "../kernel/digest.ts";
import { advisoryLock, json, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { untrusted } from "../kernel/untrusted.ts";
import { enqueueRun } from "../runs/enqueue.ts";
import { lockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
import { mainSessionKey } from "../sessions/session-keys.ts";
import { waitForAnswer } from "../tasks/final-answer.ts";
import { findEarlierTask, idempotencyOf } from "../tasks/idempotency.ts";
import { heartbeatChat, heartbeatId } from "./heartbeats.ts";
import { announceChange, AUTOMATIONS, databaseTime, setNextTime } from "./records.ts";
import { bearerOf, type WebhookRequest } from "./webhook-delivery.ts";

/** An admin wrote the token into the config, so the work is counted to the admin key. */
const HOOK = { asker: "hook", keyId: ADMIN_GRANT.id, firedBy: "hook" } as const;
const WAKE = "Something has happened. Act on it if need be. If nobody needs to hear of it, reply NO_REPLY.";

export function admitHook(app: App, headers: WebhookRequest["headers"], address: string): HooksConfig {
  const { hooks } = app.config.current;
  if (!hooks) throw new MusterError("not_found", "Hooks are off. Set hooks.enabled and hooks.token in the config.");
  if (isSameSecret(bearerOf(headers) ?? headers["x-openclaw-token"] ?? "", hooks.token)) return hooks;
  countFailure(app, address);
  throw new MusterError("unauthorized", "Send hooks.token as Authorization: Bearer, or as x-openclaw-token.");
}

function refuse(message: string): never {
  throw new MusterError("invalid_request", message);
}

function agentFor(app: App, hooks: HooksConfig, agentId = app.config.current.defaultAgentId): AgentConfig {
  if (hooks.agents?.includes(agentId) === false) refuse(`agentId: "${agentId}" is not in hooks.allowedAgentIds.`);
  return requireAgent(asSystem(app), agentId);
}

/** A caller names only sessions of its own kind, since it would read and steer any other. */
function namedSession(hooks: HooksConfig, agentId: string, given: string): string {
  if (!hooks.allowRequestSessionKey) refuse("sessionKey: it needs hooks.allowRequestSessionKey.");
  const name = given.replace(/^agent:[^:]*:/, "");
  const starts = (prefix: string): boolean => [given, name].some((each) => each.toLowerCase().startsWith(prefix));
  if (hooks.sessionKeyPrefixes?.some(starts) === false)
    refuse("sessionKey: it is not in hooks.allowedSessionKeyPrefixes.");
  return `agent:${agentId}:hook:${name.replace(/^hook:/, "")}`;
}

function limitedTo(sessionKey: string, conversationId: string | null): Rights {
  const conversations = { ids: conversationId ? [conversationId] : [], ofSessions: null };
  return { ...UNLIMITED, ...HOOK, trust: "limited", sessions: [sessionKey], conversations };
}

/** The event is a turn of the main session, with a guest's rights. Its reply goes where a heartbeat's does. */
export function wakeByHook(
  app: App,
  hooks: HooksConfig,
  input: WakeHookInput,
): Promise<{ mode: WakeHookInput["mode"] }> {
  const agent = agentFor(app, hooks, input.agentId);
  const agentId = agent.id;
  const sessionKey = input.sessionKey ? namedSession(hooks, agentId, input.sessionKey) : mainSessionKey(agentId);
  const message = `${WAKE}\n${untrusted([input.text], "event", "a hook")}`;
  return app.db.transaction(SYSTEM, async (tx) => {
    if (input.sessionKey) insertSession(tx, { key: sessionKey, agentId, kind: "automation", createdBy: HOOK.keyId });
    const [beat] = input.mode === "now" ? [] : await tx.query(AUTOMATIONS.where("a.id", "=", heartbeatId(agentId)));
    const session = await lockSession(tx, sessionKey);
    const conversationId = await heartbeatChat(app, tx, agent);
    const rights: Rights = { ...limitedTo(sessionKey, conversationId), trust: "guest" };
    if (!beat?.nextAt) {
      const run = { kind: "automation", title: `Wake: ${input.text}`, session, rights, conversationId } as const;
      await enqueueRun(app, tx, { ...run, input: { message: { role: "user", content: textContent(message) } } });
      return { mode: "now" };
    }
    await limitWaiting(app, tx, sessionKey);
    const id = uuid();
    const later = {
      id,
      name: "Wake",
      origin: "hook",
      agentId,
      message,
      sessionKey,
      conversationId,
      catchUp: true,
    } as const;
    const schedule = json({ kind: "once", at: beat.nextAt } as const);
    tx.write(q.insertInto("automations").values({ ...later, schedule, keyId: HOOK.keyId, rights: json(rights) }));
    setNextTime(tx, id, Date.parse(beat.nextAt), await databaseTime(tx));
    announceChange(tx, later);
    return { mode: input.mode };
  });
}

async function limitWaiting(app: App, tx: Tx, sessionKey: string): Promise<void> {
  const limit = app.config.current.limits.automationsPerAsker;
  const waiting = q
    .selectFrom("automations")
    .select("id")
    .where("sessionKey", "=", sessionKey)
    .where("origin", "=", "hook");
  if ((await tx.query(waiting)).length < limit) return;
  const rule = "limits.automationsPerAsker";
  throw new MusterError("rate_limited", `${limit} events already wait for the next heartbeat (${rule}).`, { rule });
}

/** Returns once the task is committed. */
export async function runByHook(app: App, hooks: HooksConfig, request: AgentHookInput): Promise<{ taskId: string }> {
  const { idempotencyKey, waitForCompletion: _waits, ...input } = request;
  const { message, name, channel, to, accountId = "default", thinking, timeoutSeconds } = input;
  const agentId = agentFor(app, hooks, input.agentId).id;
  const named = input.sessionKey && namedSession(hooks, agentId, input.sessionKey);
  if (input.sessionMode === "persistent" && !named) refuse("sessionKey: a persistent session needs one.");
  const delivers = input.deliver && (channel ?? to ?? input.accountId) !== undefined;
  if (delivers && !(channel && to)) refuse("A destination needs both channel and to.");
  const account = delivers && findAccount(app.config.current.channels, { channel: channel ?? "", account: accountId });
  if (delivers && !account) refuse(`channel: the config has no ${channel} account "${accountId}".`);
  const model = input.model ? await requireModel(app, input.model) : null;
  // As in OpenClaw, the same key with another request is another run.
  const sameRequest = idempotencyOf(idempotencyKey, { ...input, idempotencyKey });
  const idempotency = sameRequest && { ...sameRequest, key: `hook ${sameRequest.requestHash}` };

  return app.db.transaction(SYSTEM, async (tx) => {
    if (idempotency) {
      tx.write(advisoryLock(idempotency.key));
      const first = await findEarlierTask(tx, { keyId: HOOK.keyId, agentId }, idempotency);
      if (first) return { taskId: first.id };
    }
    const key = named && input.sessionMode === "persistent" ? named : `agent:${agentId}:hook:${uuid()}`;
    insertSession(tx, {
      key,
      agentId,
      kind: "automation",
      createdBy: HOOK.keyId,
      label: app.redactor.text(name),
      model,
    });
    const session = await lockSession(tx, key);
    if (model && session.model !== model) refuse(`model: the session keeps the model that it began with.`);
    const conversationId = account ? await conversationAt(tx, agentId, { ...account, ...chatNamed(to ?? "") }) : null;
    const rights = limitedTo(key, conversationId);
    const run = {
      kind: "automation",
      title: name,
      session,
      rights,
      conversationId,
      timeoutSeconds,
      idempotency,
    } as const;
    return enqueueRun(app, tx, {
      ...run,
      input: { message: { role: "user", content: textContent(message) }, thinking },
    });
  });
}

/** How a run that `runByHook` started has ended. Its text is not for the caller. */
export async function waitForHookRun(
  app: App,
  id: string,
  signal: AbortSignal,
): Promise<{ status: string; deliveryStatus: string }> {
  const { status, finishedAt, deliveryStatus } = await waitForAnswer(
    asSystem(app),
    { id, timeoutSeconds: 3600 },
    signal,
  );
  return { status: status === "succeeded" ? "ok" : finishedAt ? "error" : "running", deliveryStatus };
}
