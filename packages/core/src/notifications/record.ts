// Stores an event for each rule that wants it, in the transaction of its cause. With no such rule it sends no statement.
// It takes no lock, so causes do not wait for one another. worker/notifier.ts sends what is stored.
import type { NotificationEvent } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { principalName } from "../access/names.ts";
import type { NotificationRuleConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { json, type now, q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { payersOf, teamsOf } from "../tasks/payers.ts";
import type { TaskRow } from "../tasks/records.ts";

const QUOTED_CHARS = 1000;

/** What people or models wrote, by the name that it has in a webhook's `data`. An error counts, since it can quote them. */
type Words = Record<string, string | null>;

/** A summary is stored under the type that it counts, so that it fills that type's window. */
export type StoredType = NotificationEvent | "notification.test";

export interface NotificationBody {
  /** One sentence, with nobody's words in it. */
  headline: string;
  data: object;
  words: Words;
}

export interface Cause extends Omit<NotificationBody, "words"> {
  type: NotificationEvent;
  /** Whose work it concerns. A rule that is limited gets only what concerns its own agents or team. */
  agents: string[];
  teams: string[];
  /** A later cause with the same name is dropped. */
  once?: string;
  taskId?: string;
  words?: Words;
}

export function isWanted(app: App, ...types: NotificationEvent[]): boolean {
  return app.config.current.notifications.some(({ on }) => types.some((type) => on.includes(type)));
}

function wants({ on, agents, team }: NotificationRuleConfig, cause: Cause): boolean {
  if (!on.includes(cause.type) || (team !== null && !cause.teams.includes(team))) return false;
  return agents?.some((id) => cause.agents.includes(id)) ?? true;
}

export function notify(app: App, tx: Tx, cause: Cause): void {
  const rules = app.config.current.notifications.filter((rule) => wants(rule, cause));
  if (rules.length === 0) return;
  const { type, agents, once = null, taskId = null } = cause;
  const { headline, data } = app.redactor.view({ headline: cause.headline, data: cause.data });
  const words = Object.fromEntries(Object.entries(cause.words ?? {}).map(([name, text]) => [name, quote(app, text)]));
  for (const { id: ruleId, includeText } of rules) {
    const body = { headline, data, words: includeText ? words : {} };
    storeNotification(tx, { ruleId, type, agentId: taskId && agents[0], taskId, once }, body);
  }
}

/** Cut after it is redacted, since no rule would know half of a secret. */
function quote(app: App, text: string | null): string | null {
  const redacted = app.redactor.view(app.redactor.brief(text));
  if (redacted === null || redacted.length <= QUOTED_CHARS) return redacted;
  return `${redacted.slice(0, QUOTED_CHARS).toWellFormed()} [... the rest is left out ...]`;
}

interface NewNotification {
  ruleId: string;
  type: StoredType;
  agentId?: string | null | undefined;
  taskId?: string | null;
  once?: string | null;
  count?: number;
  sentAt?: typeof now;
}

/** Returns its id. */
export function storeNotification(tx: Tx, values: NewNotification, body: NotificationBody): string {
  const id = uuid();
  tx.write(
    q
      .insertInto("notifications")
      .values({ ...values, id, body: json(body) })
      .onConflict((conflict) => conflict.doNothing()),
  );
  return id;
}

type TaskEvent = "approval.requested" | "question.asked" | "task.failed" | "delivery.failed";

const HEADLINES: Record<TaskEvent, (work: string, task: TaskRow) => string> = {
  "approval.requested": (work) => `An approval waits in ${work}.`,
  "question.asked": (work) => `A question waits in ${work}.`,
  "task.failed": (work, { status }) => `A failure ended ${work} (${status}).`,
  "delivery.failed": (work) => `A message from ${work} could not be delivered.`,
};

/** Nothing is quoted of an incognito session. */
export async function notifyOfTask(
  app: App,
  tx: Tx,
  task: TaskRow,
  type: TaskEvent,
  data: object,
  words: Words,
): Promise<void> {
  if (!isWanted(app, type)) return;
  const { id: taskId, agentId, sessionKey, kind, status, parentTaskId, rights, title } = task;
  const [session] = await tx.query(
    q
      .selectFrom("sessions")
      .select(["incognito", principalName(sql`${rights.asker}::text`).as("askerName")])
      .where("key", "=", sessionKey),
  );
  const { incognito, askerName } = session ?? { incognito: true, askerName: null };
  notify(app, tx, {
    type,
    taskId,
    agents: [agentId],
    teams: teamsOf(await payersOf(app, tx), task),
    headline: HEADLINES[type](`a task of agent ${agentId}${askerName ? ` for ${askerName}` : ""}`, task),
    data: {
      taskId,
      agentId,
      sessionKey,
      kind,
      status,
      parentTaskId,
      asker: rights.asker,
      askerName,
      incognito,
      ...data,
    },
    words: incognito ? {} : { title, ...words },
  });
}
