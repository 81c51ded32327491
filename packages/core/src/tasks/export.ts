import type { Task, TaskFilter } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { recordAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { everyPage } from "../kernel/paging.ts";
import { listTasks } from "./read.ts";

/** Every task that matches, newest first, a page at a time. */
export async function exportTasks(ctx: Ctx, filter: TaskFilter): Promise<AsyncIterable<Task[]>> {
  authorizeKey(ctx, "read");
  await recordAudit(ctx, { action: "task.export", target: "tasks", arguments: filter });
  return everyPage((cursor) => listTasks(ctx, { ...filter, limit: 200, cursor }));
}
