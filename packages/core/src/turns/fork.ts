import { type ContentBlock, type ForkInput, MusterError, textContent } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { aliased, json, q } from "../kernel/sql.ts";
import { submitMessage } from "../runs/send.ts";
import { createSession } from "../sessions/create.ts";
import { requireSession } from "../sessions/find.ts";
import { MESSAGES } from "../sessions/history.ts";
import { refuseReplay, type SessionRow } from "../sessions/records.ts";
import { answerersOf, askersOf, tasksInContext } from "./contributors.ts";
import { contextBefore } from "./history.ts";

interface Asked {
  seq: number;
  at: string;
  taskId: string | null;
  content: ContentBlock[];
}

/** Asks a message again, as it was or reworded, in a new session that begins with the history before it. */
export async function forkSession(ctx: Ctx, input: ForkInput): Promise<{ sessionKey: string; taskId: string }> {
  authorizeKey(ctx, "chat");
  const { message, timeZone, idempotencyKey } = input;
  const source = await requireSession(ctx, input.sessionKey, "chat");
  refuseReplay(source);
  if (source.ancestors.length > 0 || source.folderId)
    throw new MusterError("invalid_request", "A sub-agent's or a started task's session cannot be forked.");
  const asked = await askedAtOrBefore(ctx, source, Number(input.messageId));
  await requireOwnHistory(ctx, source, asked);
  const earlier = await contextBefore(ctx.app.db, source, asked.seq);
  const { agentId, incognito, model, thinking, guest, voices } = source;
  const { sessionKey } = await createSession(ctx, { agentId, incognito, idempotencyKey });
  // Words that came by a key with fewer rights hold the new session to them too.
  const inherited = q.updateTable("sessions").set({ model, thinking, guest, voices: json(voices) });
  await ctx.app.db.transaction(ctx.actor, async (tx) =>
    tx.write(inherited.where("key", "=", sessionKey).where("lastSeq", "=", 0)),
  );
  const attached = asked.content.filter((block) => block.type === "image" || block.file);
  const content = message === undefined ? asked.content : [...textContent(message), ...attached];
  const sending = { timeZone, idempotencyKey, interactive: input.interactive ?? true, asked: input };
  const { taskId } = await submitMessage(ctx, { sessionKey, earlier, content, ...sending });
  return { sessionKey, taskId };
}

/** A reply stands for the message that it answers. A child's result or a chat command is no such message. */
async function askedAtOrBefore({ app }: Ctx, { key, resetSeq, lastSeq }: SessionRow, seq: number): Promise<Asked> {
  const written = MESSAGES.where("sessionKey", "=", key).where("role", "=", "user").where("seq", ">", resetSeq);
  let upTo = seq <= lastSeq ? seq : 0;
  for (;;) {
    const [row] = await app.db.query(written.where("seq", "<=", upTo).orderBy("seq", "desc").limit(1));
    if (!row) throw new MusterError("not_found", `The session has no message ${seq} that can be asked again.`);
    const { message, taskId } = row.body;
    if (message.role === "user" && !message.origin && !message.local)
      return { ...row, taskId, content: message.content };
    upTo = row.seq - 1;
  }
}

async function requireOwnHistory({ app, actor }: Ctx<KeyActor>, session: SessionRow, asked: Asked): Promise<void> {
  const t = aliased<"tasks", "t">();
  const place = q.selectFrom("tasks").select("position").where("id", "=", asked.taskId);
  const [askers, answerers] = await Promise.all([
    // A later message can have steered an earlier run.
    askersOf(app.db, tasksInContext(session, t("t.position", "<=", place).or("t.createdAt", "<", asked.at))),
    // The run that is asked again is not copied, so what was said to it does not count.
    answerersOf(app.db, session, tasksInContext(session, t("t.position", "<", place))),
  ]);
  const isAnother = (id: string | null): boolean => id !== actor.principal.id;
  const what =
    (askers.some(isAnother) && "wrote in this session") ||
    (answerers.some(isAnother) && "gave the agent a reason or an answer");
  if (what) throw new MusterError("forbidden", `Someone else ${what} before that message, so it cannot be forked.`);
}
