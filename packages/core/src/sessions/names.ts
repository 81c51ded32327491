// Finding a session by a part of its key or title. Only a session at rest is indexed, so that a turn does not pay for it.
import { type App, SYSTEM } from "../kernel/context.ts";
import { aliased, type Condition, q, secondsFromNow, sql } from "../kernel/sql.ts";
import { SESSION_TITLE } from "./records.ts";

const REST_SECONDS = 300;
const AT_ONCE = 200;

const s = aliased<"sessions", "s">();

// These three are spelled as the indexes `sessions_by_name` and `sessions_stirring` are.
const NAME = sql`lower(${s.ref("s.key")} COLLATE "default" || ' ' || ${SESSION_TITLE})`;
const RESTING = s("s.restedAt", "=", s.ref("s.lastActiveAt"));
/** Postgres takes `IS NULL` to hold for few rows, which is right here, and `IS DISTINCT FROM` for nearly all. */
const STIRRING = sql<boolean>`nullif(${RESTING}, false) IS NULL`;

export function nameHas(text: string): Condition {
  return sql`strpos(${NAME}, lower(${text})) > 0`;
}

/** Holds wherever `nameHas` does, and is answered by indexes if the text has three characters. */
export function nameMayHave(text: string): Condition {
  if (Array.from(text).length < 3) return s.lit(true);
  const indexed = sql<boolean>`trigrams(${NAME}) COLLATE "C" @> trigrams(lower(${text}))`;
  // As a list of keys, since the planner would otherwise work out the trigrams of rows that it found in another way.
  const keys = q.selectFrom("sessions as s").select("s.key");
  const found = keys
    .where(RESTING)
    .where(indexed)
    .unionAll(keys.where(STIRRING).where(nameHas(text)));
  return s("s.key", "=", sql<string>`ANY(ARRAY${found})`);
}

/** Indexes the sessions that have come to rest, a few to a transaction. */
export async function indexRestedNames(app: App, stop?: AbortSignal): Promise<void> {
  const rested = q
    .selectFrom("sessions as s")
    .select("s.key")
    .where(STIRRING)
    .where("s.lastActiveAt", "<", secondsFromNow(-REST_SECONDS))
    .orderBy("s.lastActiveAt")
    .limit(sql.lit(AT_ONCE))
    .forNoKeyUpdate()
    .skipLocked();
  const index = q
    .updateTable("sessions")
    .set(({ ref }) => ({ restedAt: ref("lastActiveAt") }))
    .where("key", "=", sql<string>`ANY(ARRAY${rested})`)
    .returning("key");
  while (!stop?.aborted && (await app.db.transaction(SYSTEM, (tx) => tx.query(index))).length === AT_ONCE);
}
