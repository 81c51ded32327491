// What people read in place of an id. These are expressions, so that a list gets its names in its own statement.
import type { Expression, RawBuilder } from "kysely";
import { q, sql } from "../kernel/sql.ts";
import { ADMIN_GRANT } from "./key-records.ts";

type Id = Expression<string | null>;

/** What could hide or reorder the text that follows it. */
const UNSEEN = String.raw`[\u0001-\u001f\u007f-\u009f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069]`;

/** Null if there is no such key. */
export function keyName(id: Id): RawBuilder<string | null> {
  const stored = q
    .selectFrom("apiKeys as named")
    .select("named.name")
    .where("named.id", "=", sql<string>`${id}`);
  return sql`CASE WHEN ${id} = ${sql.lit(ADMIN_GRANT.id)} THEN ${sql.lit(ADMIN_GRANT.name)} ELSE ${stored} END`;
}

/** The name of the person, key or chat sender that has this principal id. Null for any other. */
export function principalName(id: Id): RawBuilder<string | null> {
  return sql`CASE split_part(${id}, ':', 1)
    WHEN 'person' THEN ${keyName(sql`substr(${id}, 8)`)} WHEN 'key' THEN ${keyName(sql`substr(${id}, 5)`)} WHEN 'sender' THEN ${senderName(id)} END`;
}

/** `Ann (42 on telegram)`. Senders choose their own display names, so the address always follows. */
function senderName(id: Id): RawBuilder<string> {
  const [channel, account] = [sql<never>`split_part(${id}, ':', 2)`, sql<string>`split_part(${id}, ':', 3)`];
  const senderId = sql<string>`regexp_replace(${id}, '^([^:]*:){3}', '')`;
  const paired = q
    .selectFrom("senders as named")
    .select("named.name")
    .where((row) => row.and({ "named.channel": channel, "named.account": account, "named.senderId": senderId }));
  const chatted = q
    .selectFrom("conversations as named")
    .select("named.label")
    .where("named.kind", "=", sql.lit("direct"))
    .where((row) => row.and({ "named.channel": channel, "named.account": account, "named.senderId": senderId }))
    .limit(sql.lit(1));
  const chosen = sql`left(regexp_replace(coalesce(${paired}, ${chatted}), ${UNSEEN}, '', 'g'), 40)`;
  const address = sql`(${senderId} || ' on ' || ${channel} || coalesce(' ' || nullif(${account}, 'default'), ''))`;
  return sql`coalesce(nullif(nullif(${chosen}, ''), ${senderId}) || ' (' || ${address} || ')', ${address})`;
}
