// An admin's word that a chat sender is a person. The account's own rules still say whether the sender is let in.
import { type LinkSenderInput, MusterError, type Person } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { senderPrincipal } from "../access/principals.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { announceRights, lockPeople, requirePerson, requirePresentPerson } from "../people/records.ts";

export async function linkSender(ctx: Ctx, { personId, ...address }: LinkSenderInput): Promise<Person> {
  authorizeKey(ctx, "administer");
  const { channel, account } = address;
  if (!ctx.app.config.current.channels.some((each) => each.channel === channel && each.account === account))
    throw new MusterError("invalid_request", `account: there is no ${channel} account "${account}".`);
  const sender = senderPrincipal(address).id;
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    const person = await requirePresentPerson(orm, personId);
    const earlier = await orm.senderLink.findUnique({ where: { sender }, include: { person: true } });
    if (earlier?.personId === personId) return person;
    if (earlier)
      throw new MusterError(
        "conflict",
        `senderId: this sender is linked to ${earlier.person.name}. Unlink them first.`,
      );
    await orm.senderLink.create({ data: { sender, personId } });
    writeAudit(ctx, tx, { action: "person.link", target: personId, arguments: { sender } });
    announceRights(tx);
    return requirePerson(orm, personId);
  });
}

/** The sender's open work ends. What they wrote while they were linked stays the person's. */
export async function unlinkSender(ctx: Ctx, { sender }: { sender: string }): Promise<Person> {
  authorizeKey(ctx, "administer");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    const link = await orm.senderLink.findUnique({ where: { sender } });
    if (!link) throw new MusterError("not_found", "This sender is linked to nobody.");
    await orm.senderLink.delete({ where: { sender } });
    writeAudit(ctx, tx, { action: "person.unlink", target: link.personId, arguments: { sender } });
    announceRights(tx);
    return requirePerson(orm, link.personId);
  });
}
