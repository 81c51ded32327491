// The `MEDIA:` lines of a final reply. Each is a call of `message`, under that tool's policy and in the audit trail.
import { type ChatFile, FILES_PER_MESSAGE, MusterError, partMedia, textOf } from "@muster/protocol";
import { recordAudit } from "../audit/record.ts";
import { type Answer, callEntry } from "../runs/open-calls.ts";
import { asTask } from "../tasks/records.ts";
import { filesIn, storingTool } from "../tools/builtin/message.ts";
import { admitCall, type AdmittedCall, callTool, failedCall } from "../tools/call.ts";
import type { CallSite, Tool } from "../tools/tool.ts";
import type { ActiveRun } from "./active-run.ts";

/** Puts the reply's files in the store, and tells the asker of any that cannot go. Undefined if it attaches none. */
export async function storeReplyFiles(run: ActiveRun, model: string, reply: string): Promise<ChatFile[] | undefined> {
  const { task, session } = run.claim;
  const { paths } = partMedia(reply);
  // Another session gets the lines as they are, and a program that gave a schema gets its JSON.
  const isForPerson = task.requesterSessionKey === task.sessionKey && !session.folderId && task.repairs === null;
  if (paths.length === 0 || !(task.conversationId ?? isForPerson)) return undefined;
  const site = { ...(await run.site()), model };
  const files: ChatFile[] = [];
  for (const path of paths.slice(0, FILES_PER_MESSAGE)) {
    const request = { name: storingTool.name, arguments: { media: path } };
    const answer = await store(run, site, request);
    await recordAudit(asTask(run.app, task), { ...callEntry(run.app, request, answer), session, taskId: task.id });
    if (answer.isError) await run.notify(`A file was not sent: ${textOf(answer.content).slice(0, 300).toWellFormed()}`);
    else files.push(...filesIn(answer));
  }
  if (paths.length > FILES_PER_MESSAGE)
    await run.notify(`Only the first ${FILES_PER_MESSAGE} files of a reply are sent.`);
  return files;
}

async function store(run: ActiveRun, site: CallSite, request: AdmittedCall["request"]): Promise<Answer> {
  const { app, signal } = run;
  let admitted: AdmittedCall;
  try {
    admitted = admitCall(site, request);
    if (admitted.approval)
      throw new MusterError("forbidden", "it needs approval, for which the agent must call its message tool.");
  } catch (error) {
    return failedCall(app, error).answer;
  }
  const { id, lease } = run.claim.task;
  return callTool<Answer>(
    {
      app,
      signal,
      task: { id, lease, commit: (work) => run.commit(work) },
      site: async () => site,
      store: async ({ answer }) => answer,
    },
    request,
    { ...admitted, tool: storingTool as Tool },
  );
}
