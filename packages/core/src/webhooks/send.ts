import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { MusterError } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { afterTry, ChannelError, describeChannelFailure, refusalByReceiver, TRY_SECONDS } from "../channels/adapter.ts";
import { type App, type Ctx, SYSTEM } from "../kernel/context.ts";
import {
  allowsAddress,
  type CheckedTarget,
  formatTarget,
  listsHost,
  resolveChecked,
  targetOf,
} from "../kernel/network.ts";
import { q, type RowOf } from "../kernel/sql.ts";
import { notifyOfTask } from "../notifications/record.ts";
import { writeDelivery } from "../tasks/ledger.ts";
import { lockTask } from "../tasks/records.ts";
import { schedulePost } from "./outbox.ts";

const RULE = "callbacks.allowedHosts";

/** The secret that signs the callbacks of the caller's tasks. It lasts as long as the key's id, so through a rotation. */
export function getCallbackSecret(ctx: Ctx): { secret: string } {
  authorizeKey(ctx, "start");
  return { secret: secretOf(ctx.app, ctx.actor.principal.id) };
}

function secretOf({ vault }: App, principalId: string): string {
  return `whsec_${vault.derive(`webhooks ${principalId}`)}`;
}

/** Throws `forbidden` for a private address that no admin has listed. It does not say what a name resolves to. */
async function resolveReceiver(app: App, url: URL): Promise<CheckedTarget> {
  const { allowedHosts } = app.config.current.callbacks;
  const target = targetOf(url);
  const named = listsHost(allowedHosts, target, ["name", "below"]);
  try {
    return await resolveChecked(target, (address) => named || allowsAddress(allowedHosts, target, address));
  } catch (error) {
    if (!(error instanceof MusterError)) throw error;
    const message = `callbackUrl: ${formatTarget(target)} is a private address, and ${RULE} does not list it.`;
    throw new MusterError("forbidden", message, { rule: RULE });
  }
}

/** Refuses at once what each try would refuse. A name that does not resolve now may do so by the task's end. */
export async function checkReceiver(app: App, url: string): Promise<void> {
  await resolveReceiver(app, new URL(url)).catch((error: unknown) => {
    if (error instanceof MusterError) throw error;
  });
}

/** One try. If its gateway dies meanwhile, the job runs again elsewhere. */
export async function sendWebhook(app: App, { id }: { id: string }): Promise<void> {
  const [webhook] = await app.db.query(
    q
      .selectFrom("webhooks as w")
      .leftJoin("notifications as n", "n.id", "w.notificationId")
      .selectAll("w")
      .select("n.ruleId")
      .where("w.id", "=", id)
      .where("w.status", "=", "pending"),
  );
  if (!webhook) return;
  const failure = await post(app, webhook).catch((error: unknown) =>
    error instanceof MusterError
      ? new ChannelError(error.message, { permanent: true })
      : new ChannelError(describeChannelFailure(error)),
  );
  const attempts = webhook.attempts + 1;
  const { status, error, wait } = afterTry(app, { ...webhook, attempts }, failure);
  await app.db.transaction(SYSTEM, async (tx) => {
    const task = webhook.taskId && (await lockTask(tx, webhook.taskId));
    // A success counts whenever it comes. A failure counts only for the latest try of one that is still wanted.
    const counted = await tx.query(
      q
        .updateTable("webhooks")
        .set({ status, attempts, error })
        .where("id", "=", id)
        .$if(failure !== null, (update) => update.where("status", "=", "pending").where("attempts", "=", attempts - 1))
        .returning("id"),
    );
    if (counted.length === 0) return;
    if (status === "pending") schedulePost(tx, id, wait);
    if (!task) return tx.publish({ topic: "changed", key: "notifications" });
    writeDelivery(tx, task.id, { status, error });
    if (status === "failed") await notifyOfTask(app, tx, task, "delivery.failed", { to: "callback" }, { error });
    tx.publish({ topic: "changed", key: "tasks", sessionKey: task.sessionKey });
  });
}

type Row = RowOf<"webhooks"> & { ruleId: string | null };

/** A callback connects only to the addresses that were checked. A rule's address is an admin's choice, and may be any. */
async function destinationOf(
  app: App,
  { url, signer, ruleId }: Row,
): Promise<{ url: string; secret: string; lookup?: CheckedTarget["lookup"] }> {
  if (url !== null) {
    const { lookup } = await resolveReceiver(app, new URL(url));
    return { url, secret: secretOf(app, signer ?? ""), lookup };
  }
  const to = app.config.current.notifications.find(({ id }) => id === ruleId)?.to;
  if (to && "url" in to) return to;
  throw new MusterError("not_found", "Its rule is no longer in the config, or no longer has a url.");
}

/** It follows no redirect. */
async function post(app: App, webhook: Row): Promise<ChannelError | null> {
  const { url, secret, lookup } = await destinationOf(app, webhook);
  const receiver = new URL(url);
  const [{ request }, { signedHeaders }] = await Promise.all([
    receiver.protocol === "https:" ? import("node:https") : import("node:http"),
    import("../channels/webhook/adapter.ts"),
  ]);
  const body = JSON.stringify(webhook.event);
  const headers = signedHeaders(secret, webhook.id, body);
  const signal = AbortSignal.timeout(TRY_SECONDS * 1000);
  const sent = request(receiver, { method: "POST", headers, lookup, signal, agent: false }).end(body);
  const [response] = (await once(
    sent.on("error", () => {}),
    "response",
  )) as [IncomingMessage];
  response.destroy();
  const status = response.statusCode ?? 0;
  return status >= 200 && status < 300 ? null : refusalByReceiver(status, response.headers["retry-after"]);
}
