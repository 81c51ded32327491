import { randomInt } from "node:crypto";
import {
  type ApproveSenderInput,
  type Channel,
  type ListSendersInput,
  MusterError,
  type Page,
  type Sender,
} from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorize } from "../access/authorize.ts";
import { principalOf, senderPrincipal } from "../access/principals.ts";
import { type AuditInput, writeAudit } from "../audit/record.ts";
import type { InboundMessage } from "../channels/adapter.ts";
import { adapterOf } from "../channels/registry.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import { type App, type Ctx, SYSTEM } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import type { Prisma, Sender as SenderRow } from "../kernel/generated/client.ts";
import type { Orm } from "../kernel/orm.ts";
import { ormPage, toRecordPage } from "../kernel/record-pages.ts";
import { q } from "../kernel/sql.ts";

const REQUEST_MS = 3_600_000;
const MAX_REQUESTS = 50;
const CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789";

export async function findPairing(
  app: App,
  { channel, account }: ChannelAccount,
  senderId: string,
): Promise<{ owner: boolean } | undefined> {
  const [pairing] = await app.db.query(
    q
      .selectFrom("senders")
      .select("owner")
      .where("channel", "=", channel)
      .where("account", "=", account)
      .where("senderId", "=", senderId)
      .where("approvedBy", "is not", null),
  );
  return pairing;
}

/** A stranger is answered once for each request, and only so many requests wait at a time on one account. */
export async function offerPairing(
  app: App,
  account: ChannelAccount,
  { sender, address }: InboundMessage,
): Promise<void> {
  const id = uuid();
  const code = Array.from({ length: 8 }, () => CODE_LETTERS[randomInt(CODE_LETTERS.length)]).join("");
  const waiting = q
    .selectFrom("senders")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where("approvedBy", "is", null)
    .where("channel", "=", account.channel)
    .where("account", "=", account.account);
  const request = q
    .selectNoFrom((eb) => [
      eb.val(id).as("id"),
      eb.val(account.channel).as("channel"),
      eb.val(account.account).as("account"),
      eb.val(sender.id).as("senderId"),
      eb.val(sender.name?.slice(0, 100).toWellFormed() ?? null).as("name"),
      eb.val(code).as("code"),
    ])
    .where(waiting, "<", MAX_REQUESTS);
  const deleteRequests = q.deleteFrom("senders").where("approvedBy", "is", null);
  const made = await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(deleteRequests.where("createdAt", "<", new Date(Date.now() - REQUEST_MS).toISOString()));
    tx.publish({ topic: "changed", key: "conversations" });
    return tx.query(
      q
        .insertInto("senders")
        .columns(["id", "channel", "account", "senderId", "name", "code"])
        .expression(request)
        .onConflict((conflict) => conflict.doNothing())
        .returning("id"),
    );
  });
  if (made.length === 0) return;
  const text = `This agent does not know you yet. Give its admin this pairing code within an hour, then write again: ${code}`;
  const adapter = await adapterOf(account.channel);
  await adapter
    .send(account, { address, text, idempotencyKey: id, taskId: "", signal: AbortSignal.timeout(10_000) })
    .catch(async (error: unknown) => {
      logFailure(app, "Could not send a pairing code", error);
      // So that their next message asks again.
      await app.db.transaction(SYSTEM, async (tx) => tx.write(deleteRequests.where("id", "=", id)));
    });
}

export async function listSenders(ctx: Ctx, input: ListSendersInput = {}): Promise<Page<Sender>> {
  authorize(ctx, "administer");
  const orm = await ctx.app.db.orm();
  const { approved } = input;
  const where = { ...current(), ...(approved !== undefined && { approvedBy: approved ? { not: null } : null }) };
  const rows = await orm.sender.findMany(ormPage(input, "createdAt", where));
  return toRecordPage(rows, input, toSender, (row) => [row.createdAt, row.id]);
}

/** `id` is the request's, or its code. Approving a sender again changes whether they are an owner. */
export function approveSender(ctx: Ctx, { id, owner }: ApproveSenderInput): Promise<Sender> {
  const by = principalOf(ctx.actor);
  return changeSender(ctx, id, { action: "sender.pair", arguments: { owner } }, (orm, where) =>
    orm.sender.update({ where, data: { approvedBy: by.name, approvedById: by.id, owner } }),
  );
}

export function revokeSender(ctx: Ctx, { id }: { id: string }): Promise<Sender> {
  return changeSender(ctx, id, { action: "sender.revoke" }, async (orm, where) => {
    const row = await orm.sender.delete({ where });
    const { channel, account, senderId, approvedBy } = row;
    if (!approvedBy) return row;
    await orm.standingApproval.deleteMany({ where: { asker: senderPrincipal(row).id } });
    // An address that an admin opened for them closes too.
    await orm.conversation.updateMany({
      where: { channel, account, kind: "direct", peerId: senderId, senderId: null },
      data: { senderId },
    });
    return row;
  });
}

async function changeSender(
  ctx: Ctx,
  id: string,
  entry: Pick<AuditInput, "action" | "arguments">,
  change: (orm: Orm, where: { id: string }) => Promise<SenderRow>,
): Promise<Sender> {
  authorize(ctx, "administer");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    const found = await orm.sender.findFirst({
      where: { AND: [current(), { OR: [{ id }, { code: id.toUpperCase() }] }] },
    });
    if (!found)
      throw new MusterError("not_found", `There is no sender or pairing request "${id}". A request lasts an hour.`);
    writeAudit(ctx, tx, { ...entry, target: `${found.channel}:${found.account}:${found.senderId}` });
    tx.publish({ topic: "credentials" });
    tx.publish({ topic: "changed", key: "conversations" });
    return toSender(await change(orm, { id: found.id }));
  });
}

/** Paired senders, and requests that have not expired. */
function current(): Prisma.SenderWhereInput {
  return { OR: [{ approvedBy: { not: null } }, { createdAt: { gt: new Date(Date.now() - REQUEST_MS) } }] };
}

function toSender(row: SenderRow): Sender {
  return { ...row, channel: row.channel as Channel, createdAt: row.createdAt.toISOString() };
}
