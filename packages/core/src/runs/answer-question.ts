// Reading and answering questions with a key.
import {
  type AnswerQuestionInput,
  type Answers,
  type ListQuestionsInput,
  MusterError,
  type Page,
  type Question,
} from "@muster/protocol";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import { principalName } from "../access/names.ts";
import { principalOf } from "../access/principals.ts";
import { rightsOf } from "../access/rights.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import { aliased, allOf, type Condition, q } from "../kernel/sql.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { type Access, visibleTo } from "../sessions/visibility.ts";
import { endQuestion, lockQuestion, takeAnswers, tellChatOfEnd } from "./questions.ts";
import { maySteer } from "./steer.ts";

const u = aliased<"questions", "u">();
const QUESTIONS = q
  .selectFrom("questions as u")
  .select(["u.id", "u.position", "u.status", "u.agentId", "u.sessionKey", "u.taskId", "u.rootSessionKey", "u.asker"])
  .select(["u.questions", "u.answers", "u.answeredBy", "u.createdAt", "u.expiresAt", "u.closedAt"])
  .select(principalName(u.ref("u.asker")).as("askerName"))
  .orderBy("u.position", "desc");

async function findQuestions(
  ctx: Ctx,
  filter: Condition,
  limit: number,
  access: Access = "content",
): Promise<Page<Question>> {
  const session = u.selectFrom("sessions as s").select("s.key").whereRef("s.key", "=", "u.sessionKey");
  const rows = await ctx.app.db.list(
    QUESTIONS.where(filter)
      .where(u.exists(session.where(visibleTo(ctx, access))))
      .limit(limit + 1),
  );
  const me = principalOf(ctx.actor).id;
  return toPage(
    rows,
    limit,
    ({ position: _position, ...row }) => ({ ...row, yours: row.asker === me }),
    (row) => row.position,
  );
}

/** Newest first, as soon as there is one or the time is up, or somebody's rights change. */
export async function listQuestions(
  ctx: Ctx,
  input: ListQuestionsInput,
  signal?: AbortSignal,
): Promise<Page<Question>> {
  authorizeKey(ctx, "follow");
  const { status, sessionKey, taskId, yours, timeoutSeconds, limit, cursor } = input;
  const filter = allOf(
    status && u("u.status", "=", status),
    sessionKey !== undefined && u("u.sessionKey", "=", sessionKey).or("u.rootSessionKey", "=", sessionKey),
    taskId !== undefined && u("u.taskId", "=", taskId).or("u.rootTaskId", "=", taskId),
    yours && u("u.asker", "=", ctx.actor.principal.id),
    cursor && u("u.position", "<", Number(cursor)),
  );
  const timeIsUp = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
  const over = signal ? AbortSignal.any([signal, timeIsUp]) : timeIsUp;
  using wakeup = new Wakeup(over);
  using _changes = ctx.app.bus.on("changed", "questions", wakeup.notify);
  // The caller's rights were read when the call began. If any change, it must ask again.
  let isStale = false;
  using _rights = ctx.app.bus.on("credentials", null, () => {
    isStale = true;
    wakeup.notify();
  });
  using _resyncs = ctx.app.bus.on("resync", null, wakeup.notify);
  for (;;) {
    const page = await findQuestions(ctx, filter, limit);
    if (page.items.length > 0 || timeoutSeconds === 0 || over.aborted) return viewFor(ctx, page);
    await wakeup.next();
    if (isStale) return page;
  }
}

export async function getQuestion(ctx: Ctx, { id }: { id: string }): Promise<Question> {
  authorizeKey(ctx, "follow");
  const [question] = (await findQuestions(ctx, u("u.id", "=", id), 1)).items;
  if (!question) throw new MusterError("not_found", `There is no question "${id}".`);
  return viewFor(ctx, question);
}

/** An answer steers the run, so it comes from the key that started the work or from one that could steer it. */
export async function answerQuestion(ctx: Ctx, { id, answers }: AnswerQuestionInput): Promise<Question> {
  authorizeKey(ctx, "start");
  const { app, actor } = ctx;
  const find = async (access: Access): Promise<Question | undefined> =>
    (await findQuestions(ctx, u("u.id", "=", id), 1, access)).items[0];
  const asked = await getQuestion(ctx, { id });
  if (answers) checkAnswers(asked, answers);
  const mayWrite = asked.yours || (await find("chat")) !== undefined;
  const taken = await app.db.transaction(actor, async (tx) => {
    const open = await lockQuestion(tx, asked);
    if (!open) return false;
    const isOwn = open.task.rights.keyId === actor.grant.id;
    if (!isOwn && !(mayWrite && (await maySteer(tx, rightsOf(ctx, asked.agentId), open.task))))
      throw new MusterError(
        "forbidden",
        `This question is for ${asked.askerName ?? "its asker"}, and its work has rights that you lack.`,
        { rule: "question.asker" },
      );
    if (answers) await takeAnswers(app, tx, open, answers, actor.principal);
    else await endQuestion(app, tx, open, { status: "skipped", by: actor.principal });
    await tellChatOfEnd(
      app,
      tx,
      open.question,
      `The question was ${answers ? "answered" : "skipped"} by ${actor.principal.name}.`,
    );
    return true;
  });
  const after = (await find("content")) ?? asked;
  if (!taken) throw new MusterError("conflict", `The question is already ${after.status}.`);
  return viewFor(ctx, after);
}

function checkAnswers({ questions, answers: earlier }: Question, answers: Answers): void {
  const refuse = (message: string): never => {
    throw new MusterError("invalid_request", message);
  };
  const ids = questions.map(({ id }) => id);
  for (const id of Object.keys(answers))
    if (!ids.includes(id)) refuse(`answers: there is no question "${id}". The ids are ${ids.join(", ")}.`);
  for (const { id, multiSelect } of questions) {
    const given = Object.hasOwn(answers, id) ? answers[id] : undefined;
    if (!given && !Object.hasOwn(earlier, id)) refuse(`answers.${id}: this question has no answer.`);
    if (given && given.length > 1 && !multiSelect) refuse(`answers.${id}: this question takes one answer.`);
  }
}
