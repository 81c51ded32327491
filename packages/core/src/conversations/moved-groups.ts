// A Telegram group gets a new id when it becomes a supergroup. It keeps its rule, its agent, its session and its outbox.
import type { InboundMessage } from "../channels/adapter.ts";
import { definitionOf } from "../channels/registry.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { json, q, sql } from "../kernel/sql.ts";
import type { JsonText } from "../kernel/stored.ts";

export async function followGroup(
  app: App,
  { channel, account }: ChannelAccount,
  oldId: string,
  newId: string,
): Promise<void> {
  const ofAccount = q.selectFrom("conversations").where((eb) => eb.and({ channel, account, threadId: "" }));
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(
      q
        .insertInto("movedGroups")
        .values({ channel, account, newId, oldId })
        .onConflict((conflict) => conflict.doNothing()),
    );
    tx.write(
      q
        .updateTable("conversations")
        .set((eb) => ({
          peerId: newId,
          // An address that an admin opened has no keys, and so stays exempt from the rules.
          groupKeys: eb
            .case()
            .when("groupKeys", "is not", null)
            .then(sql<JsonText<string[]>>`${json([newId, oldId])}::json`)
            .end(),
        }))
        .where("id", "in", ofAccount.where("peerId", "=", oldId).select("id"))
        .where("agentId", "not in", ofAccount.where("peerId", "=", newId).select("agentId")),
    );
    tx.publish({ topic: "changed", key: "conversations" });
  });
}

/** A rule for the new id goes before one for the old. */
export async function withFormerId(
  app: App,
  { channel, account }: ChannelAccount,
  message: InboundMessage,
): Promise<InboundMessage> {
  const { kind, peerId: newId } = message.address;
  if (kind !== "group" || !definitionOf(channel).groups.canMove) return message;
  const [moved] = await app.db.query(
    q
      .selectFrom("movedGroups")
      .select("oldId")
      .where((eb) => eb.and({ channel, account, newId })),
  );
  return moved ? { ...message, formerId: moved.oldId, groupKeys: [...message.groupKeys, moved.oldId] } : message;
}
