import type { Delegated, SessionInput } from "@muster/protocol";
import { authorize, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { anyOf, q, sql } from "../kernel/sql.ts";
import { requireSession } from "../sessions/find.ts";
import { SESSION_TITLE } from "../sessions/records.ts";
import { beneath, visibleTo } from "../sessions/visibility.ts";
import { APPROVAL_VIEW } from "./approval-records.ts";
import { askedBy } from "./read.ts";
import { LISTED_TASKS, toTask } from "./records.ts";

const MOST_RUNS = 50;
const MOST_APPROVALS = 10;

/** The runs that go on for a session elsewhere, whether or not its own turn has ended. Those that wait come first. */
export async function getDelegated(ctx: Ctx, { sessionKey }: SessionInput): Promise<Delegated> {
  authorize(ctx, "read");
  const { db } = ctx.app;
  await requireSession(ctx, sessionKey, "content");
  const rows = await db.list(
    LISTED_TASKS.innerJoin("sessions as s", "s.key", "t.sessionKey")
      .select(SESSION_TITLE.as("sessionTitle"))
      .where((t) => t.ref("t.head"))
      .where((t) => t.or([beneath("s", [sessionKey]), askedBy(sessionKey)]))
      .where(visibleTo(ctx, "content"))
      .orderBy((t) => t("t.parked", "is", null))
      .orderBy("t.position")
      .limit(MOST_RUNS + 1),
  );
  const runs = rows.slice(0, MOST_RUNS).map((row) => ({ task: toTask(row), title: row.sessionTitle }));
  const approvals = await db.query(
    q
      .selectFrom("approvals as a")
      .select(APPROVAL_VIEW)
      .where("a.status", "=", sql.lit("pending"))
      .where("a.taskId", "=", anyOf(runs.map(({ task }) => task.id)))
      .orderBy("a.position")
      .limit(MOST_APPROVALS),
  );
  return viewFor(ctx, { runs, approvals, hasMore: rows.length > MOST_RUNS });
}
