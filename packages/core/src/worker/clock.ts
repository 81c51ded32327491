import { localTime } from "../kernel/clock.ts";
import type { App } from "../kernel/context.ts";
import { timeZoneAt } from "../tools/memory/prompt.ts";
import type { SessionRow } from "../sessions/records.ts";
import type { RunInput, TaskRow } from "../tasks/records.ts";
import { callSite } from "../tools/call-site.ts";

/** When an input was accepted, in its asker's zone. It is stored as text, so no later change of zone rewrites a context. */
export async function sentTime(
  app: App,
  session: SessionRow,
  task: TaskRow,
  { timeZone, message }: RunInput,
): Promise<string | undefined> {
  const agent = app.config.current.agents.get(session.agentId);
  if (!agent || message.local) return undefined;
  // A replay keeps the time of the task that it replays.
  if (message.sent) return message.sent;
  return localTime(
    new Date(task.createdAt),
    timeZone ?? (await timeZoneAt(app, callSite(agent, session, task.rights, null))),
  );
}
