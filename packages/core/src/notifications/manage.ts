import {
  type ConfigDocument,
  type ListNotificationsInput,
  MusterError,
  type NotificationDelivery,
  type NotificationRules,
  type Page,
  type SaveNotificationRuleInput,
} from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import { saveConfig, viewOf } from "../config/managed/save.ts";
import type { NotificationRuleConfig } from "../kernel/config.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import { aliased, allOf, anyOf, q, sql } from "../kernel/sql.ts";
import { storeNotification } from "./record.ts";

const NO_CONVERSATION = "The rule's conversation does not exist.";

export async function listNotificationRules(ctx: Ctx): Promise<NotificationRules> {
  authorize(ctx, "administer");
  const { app } = ctx;
  const { document, revision, source } = viewOf(app);
  const rules = app.config.current.notifications;
  const refs = rules.map(({ to }) => ("conversation" in to ? to.conversation : ""));
  const conversations = await app.db.query(
    q.selectFrom("conversations").select(["id", "channel", "label", "peerId"]).where("id", "=", anyOf(refs)),
  );
  const items = rules.map(({ to: _to, ...rule }, index) => {
    const found = conversations.find(({ id }) => id === refs[index]);
    return {
      ...rule,
      url: (writtenIn(document)[index]?.url as string | undefined) ?? null,
      conversation: refs[index] || null,
      conversationName: found ? `${found.label ?? found.peerId} on ${found.channel}` : null,
    };
  });
  return { items, revision, editable: source === "database" };
}

function writtenIn(document: ConfigDocument): ConfigDocument[] {
  return (document.notifications ?? []) as ConfigDocument[];
}

function requireRule(app: App, id: string): { rule: NotificationRuleConfig; index: number } {
  const index = app.config.current.notifications.findIndex((rule) => rule.id === id);
  const rule = app.config.current.notifications[index];
  if (!rule) throw new MusterError("not_found", `There is no notification rule "${id}".`);
  return { rule, index };
}

export async function saveNotificationRule(
  ctx: Ctx,
  { replaces, baseRevision, ...rule }: SaveNotificationRuleInput,
): Promise<NotificationRules> {
  authorize(ctx, "administer");
  const { app } = ctx;
  if (rule.conversation) {
    const found = await app.db.query(q.selectFrom("conversations").select("id").where("id", "=", rule.conversation));
    if (found.length === 0)
      throw new MusterError("invalid_request", `conversation: there is no conversation "${rule.conversation}".`);
  }
  await saveConfig(ctx, {
    baseRevision,
    summary: `Set notification rule ${rule.id}`,
    edit(document) {
      const rules = writtenIn(document);
      if (rule.id !== replaces && app.config.current.notifications.some(({ id }) => id === rule.id))
        throw new MusterError("conflict", `id: there is already a rule named "${rule.id}".`);
      if (replaces === undefined) return { ...document, notifications: [...rules, rule] };
      const { index } = requireRule(app, replaces);
      const [old, shown] = [rules[index], writtenIn(viewOf(app).document)[index]];
      const kept = rule.url && {
        url: rule.url === shown?.url ? old?.url : rule.url,
        secret: rule.secret ?? old?.secret,
      };
      return { ...document, notifications: rules.with(index, { ...rule, ...kept }) };
    },
  });
  return listNotificationRules(ctx);
}

export async function removeNotificationRule(
  ctx: Ctx,
  { id, baseRevision }: { id: string; baseRevision?: string | undefined },
): Promise<NotificationRules> {
  authorize(ctx, "administer");
  await saveConfig(ctx, {
    baseRevision,
    summary: `Remove notification rule ${id}`,
    edit: (document) => ({
      ...document,
      notifications: writtenIn(document).toSpliced(requireRule(ctx.app, id).index, 1),
    }),
  });
  return listNotificationRules(ctx);
}

/** It takes the way that any notification does, so its outcome is among the deliveries, under the id that is returned. */
export async function testNotificationRule(ctx: Ctx, { id: ruleId }: { id: string }): Promise<{ id: string }> {
  authorize(ctx, "administer");
  requireRule(ctx.app, ruleId);
  const body = { headline: `This is a test of the notification rule ${ruleId}.`, data: { ruleId }, words: {} };
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    writeAudit(ctx, tx, { action: "notification.test", target: ruleId });
    return { id: storeNotification(tx, { ruleId, type: "notification.test" }, body) };
  });
}

/** Newest first. A message that a conversation takes in pieces has the state of its worst piece. */
export async function listNotifications(ctx: Ctx, input: ListNotificationsInput): Promise<Page<NotificationDelivery>> {
  authorize(ctx, "administer");
  const n = aliased<"notifications", "n">();
  const [webhooks, pieces] = (["webhooks", "outbox"] as const).map((table) =>
    q.selectFrom(table).select(["status", "attempts", "error"]).where("notificationId", "=", n.ref("n.id")),
  );
  const worst = q
    .selectFrom(webhooks!.unionAll(pieces!).as("sent"))
    .selectAll()
    .orderBy(({ ref }) => sql`array_position('{failed,pending,dismissed}', ${ref("sent.status")})`)
    .limit(1);
  const rows = await ctx.app.db.list(
    q
      .selectFrom("notifications as n")
      .leftJoinLateral(worst.as("try"), (join) => join.onTrue())
      .select(["n.id", "n.position", "n.ruleId", "n.type", "n.body", "n.count", "n.taskId"])
      .select([n.ref("n.sentAt").$notNull().as("sentAt"), "try.status", "try.attempts", "try.error"])
      .where("n.count", ">", sql.lit(0))
      .where("n.sentAt", "is not", null)
      .where(allOf(n.and({ "n.ruleId": input.ruleId }), input.cursor && n("n.position", "<", Number(input.cursor))))
      .orderBy("n.position", "desc")
      .limit(input.limit + 1),
  );
  return toPage(
    rows,
    input.limit,
    ({ position: _position, body, type, status, attempts, error, ...row }): NotificationDelivery => ({
      ...row,
      type: row.count > 1 ? "notification.summary" : type,
      headline: body.headline,
      status: status ?? "failed",
      attempts: attempts ?? 0,
      error: status ? error : NO_CONVERSATION,
    }),
    (row) => row.position,
  );
}
