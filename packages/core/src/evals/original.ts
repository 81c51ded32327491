// What a past task was asked, and what its tools answered.
import { isFinal, type Message, MusterError, toolCallsOf } from "@muster/protocol";
import { seesRaw } from "../access/authorize.ts";
import { rightsOf } from "../access/rights.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { requireSession } from "../sessions/find.ts";
import type { SessionRow } from "../sessions/records.ts";
import { requireTask } from "../tasks/read.ts";
import { readInput, type RecordedCall, type RunInput, type TaskRow } from "../tasks/records.ts";
import { messagesOf } from "../tasks/replies.ts";
import { OWNERS } from "../tools/memory/place.ts";
import { contextBefore } from "../turns/history.ts";

export interface Original {
  input: RunInput;
  calls: RecordedCall[];
  /** It was steered, or was given another task's result, after its first reply. */
  heardMore?: boolean;
}

export interface Source {
  task: TaskRow;
  session: SessionRow;
}

/** A replay is its replayer's own session, which they read raw. So it is only for those who read the task raw. */
export async function requireSource(ctx: Ctx<KeyActor>, id: string): Promise<Source> {
  const task = await requireTask(ctx, id, "operate");
  const session = await requireSession(ctx, task.sessionKey, "operate");
  if (!seesRaw(ctx.actor, session))
    throw new MusterError("forbidden", "You see this task redacted, so you cannot replay it.", { rule: "key.role" });
  const obstacle =
    (!isFinal(task.status) && "It has not ended.") ||
    (session.incognito && "The ledger keeps no input for an incognito task.") ||
    (task.inReplay && "It is part of a replay. Use the task that was replayed.") ||
    (task.modelCalls === 0 && "It called no model.");
  if (obstacle) throw new MusterError("conflict", `The task cannot be replayed. ${obstacle}`);
  return { task, session };
}

/** As the page of memories has it: the owners' is for owners, and anyone else's for them alone. */
export function holdsMemory(ctx: Ctx<KeyActor>, agentId: string, holder: string): boolean {
  if (holder === OWNERS) return rightsOf(ctx, agentId).trust === "owner";
  const { principal, grant } = ctx.actor;
  return grant.person ? holder === principal.id && !grant.sessions : holder === `agent:${agentId}:${principal.id}`;
}

/** The task's context at its first model call, and all that it added to its session. */
export async function readHistory(
  { actor }: Ctx<KeyActor>,
  reader: Reader,
  { task, session }: Source,
): Promise<{ context: Message[]; since: Message[] }> {
  const own = await messagesOf(reader, task.id);
  const seq = own.find(({ message }) => message.role === "assistant")?.seq ?? (own.at(-1)?.seq ?? -1) + 1;
  if (seq > 0 && seq <= session.resetSeq && actor.grant.role !== "admin")
    throw new MusterError("forbidden", "Its session has been reset since, and what came before is for admins only.");
  const resets = q.selectFrom("sessionEvents").select("seq").where("sessionKey", "=", session.key);
  const [reset] = await reader.query(
    resets.where("type", "=", "reset").where("seq", "<", seq).orderBy("seq", "desc").limit(1),
  );
  return {
    context: await contextBefore(reader, { ...session, resetSeq: reset?.seq ?? 0 }, seq, true),
    since: own.flatMap((each) => (each.seq >= seq ? each.message : [])),
  };
}

export async function readOriginal(ctx: Ctx<KeyActor>, reader: Reader, source: Source): Promise<Original> {
  const { task } = source;
  const [stored, { context, since }] = await Promise.all([
    readInput(reader, task.id),
    readHistory(ctx, reader, source),
  ]);
  const at = context.findLastIndex(({ role }) => role === "user");
  const message = context[at];
  if (!stored || stored.message.local || message?.role !== "user")
    throw new MusterError("conflict", "The task cannot be replayed. Its session holds no message that it answered.");
  const calls: RecordedCall[] = [];
  // Results follow their calls in order. Ids do not pair them, since models repeat those.
  let open: ReturnType<typeof toolCallsOf> = [];
  for (const each of since) {
    if (each.role === "assistant") open = toolCallsOf(each);
    const call = each.role === "toolResult" && open.shift();
    if (call) calls.push({ name: call.name, arguments: call.arguments, content: each.content, isError: each.isError });
  }
  // As `sessions_yield` does.
  const last = calls.at(-1);
  if (last && task.status === "succeeded" && since.at(-1)?.role === "toolResult") last.endsRunWith = task.result ?? "";
  const { instructions, outputSchema, tools, mustCall, oneCallAtOnce, sampling, folder } = stored;
  const settings = { instructions, outputSchema, tools, mustCall, oneCallAtOnce, sampling, ...(folder && { folder }) };
  return {
    input: { ...settings, earlier: context.slice(0, at), message, later: context.slice(at + 1) },
    calls,
    heardMore: task.steered || since.some((each) => each.role === "user" && each.origin !== undefined),
  };
}
