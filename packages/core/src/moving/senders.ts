import { v7 as uuid } from "uuid";
import { senderPrincipal } from "../access/principals.ts";
import { writeAudit } from "../audit/record.ts";
import { q } from "../kernel/sql.ts";
import { linkedGrant } from "../people/sender-links.ts";
import { counted, leaveMarks, marked, markOf, type Move } from "./move.ts";
import { addressOf, isOwnerHere, type People } from "./place-turn.ts";
import type { State } from "./stores.ts";

export async function readPeople({ ctx: { app }, config }: Move): Promise<People> {
  const owners = await app.db.query(
    q.selectFrom("senders").select(["channel", "account", "senderId"]).where("owner", "=", true),
  );
  const links: People["links"] = new Map();
  for (const { sender } of await app.db.query(q.selectFrom("senderLinks").select("sender"))) {
    const grant = await linkedGrant(app, sender);
    if (grant) links.set(sender, grant);
  }
  return { config, owners: new Set(owners.map((each) => senderPrincipal(each).id)), links };
}

/** A pairing lets its sender in as a guest. As in OpenClaw, it is the config that names owners. */
export async function bringSenders(move: Move, people: People, pairings: State["pairings"]): Promise<void> {
  const { ctx, config, report } = move;
  const unusable = pairings.filter((pairing) => !addressOf(config, "direct", pairing));
  for (const [channel, left] of Map.groupBy(unusable, (pairing) => pairing.channel))
    report.left.push(
      `${counted(left.length, "paired sender")} on ${channel}: Muster lacks that channel, or they have no id there`,
    );

  const senders = pairings.flatMap((pairing) => addressOf(config, "direct", pairing) ?? []);
  for (const sender of senders) {
    const { name } = senderPrincipal(sender);
    const mark = markOf("sender", name);
    if ((await marked(ctx.app.db, [mark])).size > 0) {
      report.before.push(`The pairing of ${name}`);
      continue;
    }
    report.brought.push(`The pairing of ${name}, ${isOwnerHere(people, sender) ? "an owner" : "a guest"}`);
    if (move.dryRun) continue;
    await ctx.app.db.transaction(ctx.actor, async (tx) => {
      if (!(await leaveMarks(tx, [mark]))) return;
      const approval = { approvedBy: ctx.actor.principal.name, approvedById: ctx.actor.principal.id };
      tx.write(
        q
          .insertInto("senders")
          .values({ id: uuid(), ...sender, code: "", ...approval })
          .onConflict((conflict) =>
            conflict
              .columns(["channel", "account", "senderId"])
              .doUpdateSet(approval)
              .where("senders.approvedBy", "is", null),
          ),
      );
      writeAudit(ctx, tx, { action: "sender.pair", target: name, arguments: { from: move.home } });
      tx.publish({ topic: "credentials" });
      tx.publish({ topic: "changed", key: "conversations" });
    });
  }
  if (
    config.channels.length > 0 &&
    people.owners.size === 0 &&
    config.channels.every(({ owners }) => owners.length === 0)
  ) {
    report.todo.push(
      "No chat sender is an owner, so none has the memory. Name yourself: muster config set commands.ownerAllowFrom '[\"telegram:<id>\"]'",
    );
  }
}
