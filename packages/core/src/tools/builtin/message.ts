import { basename } from "node:path";
import { type ChatFile, FILES_PER_MESSAGE, MusterError, sendInput } from "@muster/protocol";
import { z } from "zod";
import { definitionOf } from "../../channels/registry.ts";
import { plainName } from "../../files/attached.ts";
import { storeFile } from "../../files/store.ts";
import { q } from "../../kernel/sql.ts";
import { LEASE_LOST } from "../../kernel/transaction.ts";
import { keepSentFiles, postFiles, postText } from "../../runs/outbox.ts";
import { jsonResult } from "../../runs/task-report.ts";
import { lockSession } from "../../sessions/journal.ts";
import { lockTask } from "../../tasks/records.ts";
import { inWorkspace, type WorkspaceCall } from "../in-workspace.ts";
import { messageDialect } from "../mend/dialects.ts";
import { REHEARSED, type Result, type Tool } from "../tool.ts";
import { readTool } from "./read.ts";

const pathSchema = z.string().min(1);
const parameters = z.strictObject({
  action: z.enum(["send"]).optional(),
  /** Text to send before the files. */
  message: sendInput.shape.message.optional(),
  media: pathSchema.optional().describe("A file's path"),
  /** More files, each by its path. */
  attachments: z
    .array(z.strictObject({ media: pathSchema }))
    .max(FILES_PER_MESSAGE)
    .optional(),
});
type Params = z.infer<typeof parameters>;

interface SizeLimit {
  bytes: number;
  whose: string;
}

async function sizeLimit({ ctx: { app, actor }, limits }: WorkspaceCall): Promise<SizeLimit> {
  const [chat] = await app.db.query(
    q
      .selectFrom("tasks as t")
      .innerJoin("conversations as c", "c.id", "t.conversationId")
      .select("c.channel")
      .where("t.id", "=", actor.task?.id ?? ""),
  );
  const bytes = chat ? definitionOf(chat.channel).fileBytes : Infinity;
  return chat && bytes <= limits.chatFileBytes
    ? { bytes, whose: `the most that ${chat.channel} takes` }
    : { bytes: limits.chatFileBytes, whose: "limits.chatFileBytes" };
}

/** The sandbox refuses what `read` may not have, and masks Muster's secrets. */
async function* bytesOf(path: string, limit: SizeLimit, { sandbox, signal }: WorkspaceCall): AsyncGenerator<Buffer> {
  if (/^https?:\/\//i.test(path))
    throw new MusterError("invalid_request", `${path} is an address. Only a file of the workspace can be sent.`);
  let bytes = 0;
  for await (const chunk of sandbox.read(path, signal)) {
    if ((bytes += chunk.length) > limit.bytes)
      throw new MusterError("too_large", `${path} is over ${limit.bytes} bytes (${limit.whose}).`);
    yield chunk;
  }
  if (bytes === 0) throw new MusterError("tool_error", `${path} is empty.`);
}

/**
 * A file goes out only if the run could `read` it, and with Muster's secrets masked. A started task lacks this tool,
 * and leaves its files in `outputs/`.
 */
export const storingTool = inWorkspace<Params>({
  name: "message",
  description: "Send a file to the chat that asked. Your own reply needs no call.",
  parameters,
  groups: ["messaging", "openclaw"],
  profiles: ["messaging", "coding"],
  notFor: ["incognito", "subagents"],
  dialect: messageDialect,
  includes: readTool as Tool,
  unavailableAt: ({ session }) =>
    session.folderId
      ? { layer: "task", rule: "tasks.start", reason: "message is off in a started task, whose files go in outputs/" }
      : null,
  everyday: true,
  changes: () => true,
  async execute({ message, media, attachments = [] }, call) {
    const { app, actor } = call.ctx;
    const paths = new Set([media ?? [], attachments.map((each) => each.media)].flat());
    if (paths.size === 0 && !message) throw new MusterError("invalid_request", "Give media, a message or both.");
    const limit = await sizeLimit(call);
    const files: ChatFile[] = [];
    for (const path of paths) {
      const [name, source] = [plainName(app.secrets.text(basename(path))), bytesOf(path, limit, call)];
      if (actor.dryRun) await Array.fromAsync(source, () => null);
      else
        files.push({ name, ...(await storeFile(app, { owner: actor.rights.asker, uploaded: false, name }, source)) });
    }
    return jsonResult({ status: "queued", files });
  },
});

export function filesIn({ details }: { details?: unknown }): ChatFile[] {
  return (details as { files: ChatFile[] }).files;
}

export const messageTool: Tool<Params> = {
  ...storingTool,
  async execute(params, call) {
    const { app, actor } = call.ctx;
    const files = filesIn((await storingTool.execute(params, call)) as Result);
    if (actor.dryRun) return REHEARSED;
    const status = await app.db.transaction(actor, async (tx) => {
      if (!actor.task) throw LEASE_LOST;
      const [, task] = await Promise.all([lockSession(tx, actor.sessionKey), lockTask(tx, actor.task.id)]);
      keepSentFiles(tx, task, files);
      if (!task.conversationId) return "attached";
      const post = { conversationId: task.conversationId, taskId: task.id, isReply: false };
      if (params.message) await postText(app, tx, post, params.message);
      postFiles(tx, post, files);
      return "queued";
    });
    return jsonResult({ status, files });
  },
};
