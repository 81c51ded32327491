// Hands stored notifications to the outboxes, and turns a storm into a summary. Any gateway may do a round, one at a time.
import type { NotificationEvent, NotificationType } from "@muster/protocol";
import type { SelectQueryBuilder } from "kysely";
import { outageOf } from "../agents/model-health.ts";
import type { NotificationRuleConfig } from "../kernel/config.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { aliased, anyOf, now, q, secondsFromNow, sql, type Tables } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import {
  isWanted,
  type NotificationBody,
  notify,
  storeNotification,
  type StoredType,
} from "../notifications/record.ts";
import { postText } from "../runs/outbox.ts";
import { payersOf, teamsWith } from "../tasks/payers.ts";
import { postWebhook } from "../webhooks/outbox.ts";
import { repeat } from "./repeat.ts";

const ROUND_MS = 1000;
/** A shorter wait for a model is a rate limit at work, not an outage. */
const DOWN_AFTER_SECONDS = 10;
const MODEL_DOWN = "model ";
const NAMED_IN_SUMMARY = 10;

/** `alone` are sent one by one within `limits.notificationSeconds`. Each approval needs an answer, and a failure does not. */
const STORMS: Record<NotificationEvent, { alone: number; plural: string }> = {
  "approval.requested": { alone: 10, plural: "approvals were requested" },
  "question.asked": { alone: 10, plural: "questions were asked" },
  "task.failed": { alone: 1, plural: "tasks failed" },
  "delivery.failed": { alone: 1, plural: "deliveries failed" },
  "budget.nearly_spent": { alone: 10, plural: "budgets are nearly spent" },
  "budget.spent": { alone: 10, plural: "budgets are spent" },
  "provider.down": { alone: 3, plural: "models went down" },
  "gateway.down": { alone: 3, plural: "gateways went down" },
};

const n = aliased<"notifications", "n">();
const WAITING = n("n.sentAt", "is", null);

export function startNotifier(app: App): void {
  repeat(app, ROUND_MS, "Could not send notifications", () => sendNotifications(app));
}

export async function sendNotifications(app: App): Promise<void> {
  const { notifications: rules, limits } = app.config.current;
  if (rules.length === 0) return;
  await app.db.transaction(SYSTEM, async (tx) => {
    const lock = sql<boolean>`pg_try_advisory_xact_lock(hashtextextended('notifications', 0))`;
    const [turn] = await tx.query(q.selectNoFrom(lock.as("isMine")));
    if (!turn?.isMine) return;
    if (isWanted(app, "provider.down")) await watchModels(app, tx);
    const sent = q
      .selectFrom("notifications as s")
      .select(({ fn }) => fn.sum<number | null>("s.count").as("count"))
      .where("s.ruleId", "=", n.ref("n.ruleId"))
      .where("s.type", "=", n.ref("n.type"))
      .where("s.count", ">", sql.lit(0));
    const window = limits.notificationSeconds;
    const since = sql<string>`${n.fn.min("n.createdAt")} - make_interval(secs => ${window})`;
    const lines = await tx.query(
      q
        .selectFrom(
          q
            .selectFrom("notifications as n")
            .select(["n.ruleId", "n.type", n.fn.countAll<number>().as("waiting"), since.as("since")])
            .where(WAITING)
            .groupBy(["n.ruleId", "n.type"])
            .as("n"),
        )
        .select((line) => [
          "n.ruleId",
          "n.type",
          "n.waiting",
          sent.where("s.sentAt", ">", secondsFromNow(-window)).as("recent"),
          sent.where("s.sentAt", ">", line.ref("n.since")).as("before"),
        ]),
    );
    for (const { ruleId, type, waiting, recent, before } of lines) {
      // A gateway that has another config file may have the rule.
      const rule = rules.find(({ id }) => id === ruleId);
      const room = type === "notification.test" ? waiting : STORMS[type].alone - (recent ?? 0);
      if (!rule || room <= 0) continue;
      if (type !== "notification.test" && waiting > room && before) await summarize(app, tx, rule, type);
      else await sendOldest(app, tx, rule, type, room);
      tx.publish({ topic: "changed", key: "notifications" });
    }
  });
}

function waitingFor(
  rule: NotificationRuleConfig,
  type: StoredType,
): SelectQueryBuilder<Tables & { n: Tables["notifications"] }, "n", { id: string }> {
  return q
    .selectFrom("notifications as n")
    .select("n.id")
    .where(WAITING)
    .where(n.and({ "n.ruleId": rule.id, "n.type": type }));
}

async function sendOldest(
  app: App,
  tx: Tx,
  rule: NotificationRuleConfig,
  type: StoredType,
  most: number,
): Promise<void> {
  const rows = await tx.query(
    q
      .updateTable("notifications")
      .set({ sentAt: now })
      .where("id", "in", waitingFor(rule, type).orderBy("n.position").limit(most))
      .returning(["id", "position", "taskId", "body", "createdAt"]),
  );
  for (const row of rows.toSorted((a, b) => a.position - b.position)) await post(app, tx, rule, type, row);
}

/** The rows that it counts are the rows that it marks, whatever is committed meanwhile. */
async function summarize(app: App, tx: Tx, rule: NotificationRuleConfig, of: NotificationEvent): Promise<void> {
  const counted = q
    .updateTable("notifications")
    .set({ sentAt: now, count: 0 })
    .where("id", "in", waitingFor(rule, of))
    .returning(["agentId", "createdAt"]);
  const [named, groups] = await Promise.all([
    tx.query(waitingFor(rule, of).select("n.body").orderBy("n.position").limit(NAMED_IN_SUMMARY)),
    tx.query(
      q
        .with("n", () => counted)
        .selectFrom("n")
        .select(["n.agentId", n.fn.countAll<number>().as("events")])
        .select([n.fn.min("n.createdAt").as("since"), n.fn.max("n.createdAt").as("until")])
        .groupBy("n.agentId")
        .orderBy("events", "desc"),
    ),
  ]);
  const count = groups.reduce((sum, { events }) => sum + events, 0);
  const times = groups.flatMap(({ since, until }) => [since, until]).toSorted();
  const byAgent = groups.flatMap(({ agentId, events }) => (agentId ? [[agentId, events] as const] : []));
  const shares = byAgent.slice(0, NAMED_IN_SUMMARY).map(([agentId, events]) => `${agentId}: ${events}`);
  if (byAgent.length > shares.length) shares.push("and other agents");
  const detail =
    shares.length > 0 ? ` (${shares.join(", ")}).` : `. ${named.map(({ body }) => body.headline).join(" ")}`;
  const body = {
    headline: `${count} more ${STORMS[of].plural}${detail}`,
    data: {
      of,
      count,
      since: times[0],
      until: times.at(-1),
      byAgent: Object.fromEntries(byAgent),
      first: named.map((each) => each.body.data),
    },
    words: {},
  };
  const id = storeNotification(tx, { ruleId: rule.id, type: of, count, sentAt: now }, body);
  await post(app, tx, rule, "notification.summary", { id, body, createdAt: new Date().toISOString() });
}

async function post(
  app: App,
  tx: Tx,
  { to, includeText }: NotificationRuleConfig,
  type: NotificationType,
  { id, taskId, body, createdAt }: { id: string; taskId?: string | null; body: NotificationBody; createdAt: string },
): Promise<void> {
  // The rule may have been changed since the words were stored.
  const words = includeText ? body.words : {};
  if ("url" in to) {
    const event = { type, timestamp: createdAt, data: { message: body.headline, ...body.data, ...words } };
    return postWebhook(app, tx, { id, notificationId: id }, event);
  }
  // Without its conversation it gets no message, and is listed as failed.
  const known = await tx.query(q.selectFrom("conversations").select("id").where("id", "=", to.conversation));
  if (known.length === 0) return;
  const quotes = Object.entries(words).flatMap(([name, text]) => (text ? `${name}:\n${fenced(text)}` : []));
  const message = { conversationId: to.conversation, taskId: null, isReply: false, notificationId: id };
  await postText(app, tx, message, [body.headline, ...(taskId ? [`Task: ${taskId}`] : []), ...quotes].join("\n"));
}

/** So that what is quoted stays text. Not every service reads a longer fence, so the text's own fences are broken. */
function fenced(text: string): string {
  return `\`\`\`\n${text.replaceAll(/([`~])(?=\1)/g, "$1\u200b")}\n\`\`\``;
}

/** A model is down if runs have long waited for it, or several in a row have failed on it. It is told of once until it answers. */
async function watchModels(app: App, tx: Tx): Promise<void> {
  const wait = aliased<"tasks", "t">().ref("t.modelWait");
  const [waits, told] = await Promise.all([
    tx.query(
      q
        .selectFrom("tasks as t")
        .select(["t.agentId", sql<string>`${wait} ->> 'model'`.as("awaited")])
        .where("t.modelWait", "is not", null)
        .where(sql<string>`(${wait} ->> 'since')::timestamptz`, "<", secondsFromNow(-DOWN_AFTER_SECONDS))
        .where(sql`${wait} ->> 'alone'`, "is", null)
        .groupBy(["t.agentId", "awaited"]),
    ),
    tx.query(
      q
        .selectFrom("notifications")
        .select(["id", "once", "createdAt"])
        .where("once", "is not", null)
        .where("once", "^@", MODEL_DOWN),
    ),
  ]);
  const agents = [...app.config.current.agents.values()];
  const users = [
    ...waits.map(({ agentId, awaited: model }) => ({ agentId, model })),
    ...agents.flatMap(({ id: agentId, model: first, fallbacks }) =>
      [...(first ? [first] : []), ...fallbacks]
        .filter((model) => outageOf(app, model).isDown)
        .map((model) => ({ agentId, model })),
    ),
  ];
  const down = Map.groupBy(users, ({ model }) => model);
  for (const [model, affected] of down) {
    const agentIds = affected.map(({ agentId }) => agentId);
    notify(app, tx, {
      type: "provider.down",
      agents: agentIds,
      teams: teamsWith(await payersOf(app, tx), agentIds),
      once: MODEL_DOWN + model,
      headline: `The model ${model} is not answering.`,
      data: { provider: model.split("/", 1)[0], model },
    });
  }
  const over = told.filter(({ once, createdAt }) => {
    const model = once?.slice(MODEL_DOWN.length) ?? "";
    return !down.has(model) && outageOf(app, model).answeredAt > Date.parse(createdAt);
  });
  if (over.length > 0)
    tx.write(
      q
        .updateTable("notifications")
        .set({ once: null })
        .where("id", "=", anyOf(over.map(({ id }) => id))),
    );
}
