// The outbox of signed webhooks. An event is stored in the transaction that causes it, and webhooks/send.ts posts it.
import type { App } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { json, now, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";

export interface WebhookEvent {
  type: string;
  timestamp: string;
  data: object;
}

/** `id` is its `webhook-id`, the same on every try. A task's callback is signed with the secret of the principal `signer`. */
export type Webhook = { id: string } & ({ url: string; signer: string; taskId: string } | { notificationId: string });

export function postWebhook(app: App, tx: Tx, webhook: Webhook, event: WebhookEvent, wanted = true): void {
  const status = wanted ? "pending" : "dismissed";
  tx.write(q.insertInto("webhooks").values({ ...webhook, status, event: json(app.secrets.value(event)) }));
  if (wanted) schedulePost(tx, webhook.id);
}

export function schedulePost(tx: Tx, id: string, delaySeconds = 0): void {
  addJob(tx, "post", { id }, delaySeconds, `post ${id}`);
}

/** Makes one that has not been delivered follow an operator's decision. */
export function redirectWebhook(tx: Tx, id: string, status: "pending" | "dismissed"): void {
  tx.write(
    q
      .updateTable("webhooks")
      .set({ status, attempts: 0, pendingSince: now })
      .where("id", "=", id)
      .where("status", "<>", "delivered"),
  );
  if (status === "pending") schedulePost(tx, id);
}
