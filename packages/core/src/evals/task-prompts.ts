import type { TaskPrompt, TaskPrompts } from "@muster/protocol";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { requireSession } from "../sessions/find.ts";
import { requireTask } from "../tasks/read.ts";
import { readMakings, readPromptRecords, systemPromptOf } from "../versions/store.ts";
import { holdsMemory, readHistory } from "./original.ts";

/** What a task's model was given. It is for those who may see what a session's model sees now. */
export async function getTaskPrompts(ctx: Ctx, { id }: { id: string }): Promise<TaskPrompts> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  const task = await requireTask(ctx, id, "operate");
  const session = await requireSession(ctx, task.sessionKey, "operate");
  const records = await readPromptRecords(app.db, id);
  if (records.length === 0) return { prompts: [], messages: [] };
  const { context } = await readHistory(ctx, app.db, { task, session });
  const prompts: TaskPrompt[] = [];
  for (const { fromCall, record } of records) {
    const makings = await readMakings(app, app.db, record);
    const isShown = makings.memory !== null && holdsMemory(ctx, task.agentId, makings.memory.holder);
    const { version, model, thinking, sampling } = record;
    prompts.push({
      fromCall,
      version,
      model,
      thinking,
      ...(sampling && { sampling }),
      systemPrompt: systemPromptOf(isShown ? makings : { ...makings, memory: null }),
      tools: makings.tools,
      ...(record.memory && !isShown && { memoryLeftOut: makings.memory ? "private" : "deleted" }),
    });
  }
  return viewFor(ctx, app.secrets.value({ prompts, messages: context }), session);
}
