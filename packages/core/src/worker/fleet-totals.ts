// The figures of the whole fleet that /metrics reads from the ledger, so that every gateway reports the same.
import type { Usage } from "@muster/protocol";
import { type App, perApp } from "../kernel/context.ts";
import { q, sql } from "../kernel/sql.ts";
import { totalUsageIn } from "../sessions/records.ts";

const DAY_MS = 86_400_000;
const COUNT = q.fn.countAll<number>().as("count");

type Backlog = Record<"approval" | "question" | "result" | "message" | "notification", number>;

interface Total {
  agentId: string;
  model: string;
  inReplay: boolean;
  usage: Usage;
  cost: number;
}

/** What waits for a person, and what could not be delivered. */
export async function countBacklog(app: App): Promise<Backlog> {
  const [pending, failed] = [sql.lit("pending" as const), sql.lit("failed" as const)];
  const notifications = q.selectFrom("webhooks").where("notificationId", "is not", null);
  const [backlog] = await app.db.query(
    q.selectNoFrom([
      q.selectFrom("approvals").select(COUNT).where("status", "=", pending).$asScalar().as("approval"),
      q.selectFrom("questions").select(COUNT).where("status", "=", pending).$asScalar().as("question"),
      q.selectFrom("tasks").select(COUNT).where("deliveryStatus", "=", failed).$asScalar().as("result"),
      q.selectFrom("outbox").select(COUNT).where("status", "=", failed).$asScalar().as("message"),
      notifications.select(COUNT).where("status", "=", failed).$asScalar().as("notification"),
    ]),
  );
  if (!backlog) throw new Error("The counts came back without a row");
  return backlog;
}

function totals(app: App, side: "<" | ">=", time: string): Promise<Total[]> {
  return app.db.list(
    q
      .selectFrom("usageHours as u")
      .select(["u.agentId", "u.model", "u.inReplay"])
      .select(({ fn }) => [totalUsageIn("u"), fn.sum<number>("u.cost").as("cost")])
      .where("u.hour", side, time)
      .groupBy(["u.agentId", "u.model", "u.inReplay"]),
  );
}

const settledOf = perApp(() => ({ before: "", rows: [] as Total[] }));

/** An agent and model can have two rows, which add up. The hours before yesterday no longer change, and are read once a day. */
export async function lifetimeUsage(app: App): Promise<Total[]> {
  const before = new Date((Math.floor(Date.now() / DAY_MS) - 1) * DAY_MS).toISOString();
  const settled = settledOf(app);
  const older = settled.before === before ? settled.rows : await totals(app, "<", before);
  Object.assign(settled, { before, rows: older });
  return [...older, ...(await totals(app, ">=", before))];
}
