import { MusterError, textContent, THINKING_LEVELS } from "@muster/protocol";
import type { SelectQueryBuilder } from "kysely";
import { type Tables, q, type Select, sql } from "../kernel/sql.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { cancelTask } from "../runs/cancel.ts";
import type { ChatCommand } from "../runs/chat-command.ts";
import { patchSession } from "../sessions/patch.ts";
import { resetSession } from "../sessions/reset.ts";
import { asTask } from "../tasks/records.ts";
import { getSessionStatus } from "../tasks/session-status.ts";
import { decideAt } from "../tools/call-site.ts";
import { canonicalToolName } from "../tools/names.ts";
import { type ActiveRun, storeReply } from "./active-run.ts";
import { compact } from "./compact.ts";
import { modelsOf } from "./model-choice.ts";
import { promptAt } from "./prompt.ts";

/** The gateway answers, in Markdown, and the model never sees either side. */
export async function runCommand(run: ActiveRun, { name, argument }: ChatCommand): Promise<void> {
  const text = await COMMANDS[name](run, argument).catch((error: unknown) => {
    if (error instanceof MusterError && error.type === "invalid_request" && error !== LEASE_LOST) return error.message;
    throw error;
  });
  await storeReply(run, null, { role: "assistant", content: textContent(text), stopReason: "stop", local: true });
}

const code = (text: string): string => `\`${text.replaceAll("`", "'")}\``;

const isDefault = (argument: string): boolean => argument.toLowerCase() === "default";

const COMMANDS: Record<ChatCommand["name"], (run: ActiveRun, argument: string) => Promise<string>> = {
  async model(run, argument) {
    const { agent, session } = await run.site();
    const change = argument && { sessionKey: session.key, model: isDefault(argument) ? null : argument };
    const own = change ? (await patchSession(asTask(run.app, run.task), change)).model : session.model;
    const fallbacks = agent.fallbacks.length > 0 ? ` Fallbacks: ${agent.fallbacks.map(code).join(", ")}.` : "";
    return `Model: ${code(own ?? agent.model ?? "none")}${own ? ", for this session; `/model default` goes back." : "."}${fallbacks}`;
  },

  async think(run, argument) {
    const { agent, session } = await run.site();
    const level = THINKING_LEVELS.find((each) => each === argument.toLowerCase()) ?? null;
    if (argument && !level && !isDefault(argument)) return `The levels are ${THINKING_LEVELS.join(", ")} and default.`;
    if (argument) await patchSession(asTask(run.app, run.task), { sessionKey: session.key, thinking: level });
    return `Thinking: ${(argument ? level : session.thinking) ?? agent.thinking}.`;
  },

  async status(run) {
    const { agent } = await run.site();
    const { session, state, model, context, queued } = await getSessionStatus(asTask(run.app, run.task), {
      sessionKey: run.task.sessionKey,
    });
    return [
      `- Agent: ${code(agent.id)}, ${run.task.head ? "idle" : state}${queued > 0 ? `, ${queued} queued` : ""}`,
      `- Model: ${code(model ?? "none")}, thinking ${session.thinking ?? agent.thinking}`,
      `- Context: ${context.usedTokens} of ${context.windowTokens ?? "an unknown number of"} tokens`,
      `- Used: ${session.usage.inputTokens} tokens in, ${session.usage.outputTokens} out, $${session.cost.toFixed(4)}`,
    ].join("\n");
  },

  async tools(run, argument) {
    const site = await run.site();
    const named = argument && canonicalToolName(argument);
    const decisions = [...site.tools.values()]
      .filter((tool) => !named || tool.name === named)
      .map((tool) => decideAt(site, tool));
    if (decisions.length === 0) return "There is no such tool. `/tools` lists them all.";
    if (named)
      return decisions
        .map(({ allowed, reason }) => `${allowed ? "Available" : "Not available"}: ${code(reason)}`)
        .join("");
    const available = decisions.filter((each) => each.allowed).map((each) => code(each.tool));
    const removed = decisions.filter((each) => !each.allowed).map((each) => `- ${code(each.reason)}`);
    return [
      `Available: ${available.join(", ") || "none"}`,
      ...(removed.length > 0 ? ["Not available:", removed.join("\n")] : []),
    ].join("\n\n");
  },

  async compact(run) {
    const site = await run.site();
    const count = run.context.entries.length;
    if (count === 0) return "There is nothing to compact.";
    const models = site.agent.runtime.program ? [] : modelsOf(run, site);
    const prompt = await promptAt(run.app, site, run.context);
    const { error, outage } = await compact(run, count, models, { ...prompt, room: Math.max(prompt.room, 2000) });
    if (outage) return "The model is not available, so nothing was compacted. Try again later.";
    const how = error ? `an extract, because no summary could be written (${error})` : "a summary";
    return `Compacted ${count} messages into ${how}. The stored history is whole.`;
  },

  async new(run, argument) {
    if (argument) return "Nothing was reset. Send `/new` by itself to start afresh.";
    await resetSession(asTask(run.app, run.task), { sessionKey: run.task.sessionKey });
    return "The session starts afresh.";
  },

  async stop(run) {
    const { sessionKey, position } = run.task;
    // The queue goes first, or stopping the live run would start the next. What was sent after the command stays.
    const stopped = await run.app.db.query(
      inTurn(2)
        .where("sessionKey", "=", sessionKey)
        .where(({ ref }) => ref("head"))
        .where((task) => task("position", "<", position).or("parentTaskId", "is not", null))
        .unionAll(
          inTurn(1)
            .where("sessionKey", "=", sessionKey)
            .where("status", "=", sql.lit("queued"))
            .where("head", "=", false)
            .where("position", "<", position),
        )
        .unionAll(
          inTurn(0)
            .where("requesterSessionKey", "=", sessionKey)
            .where("deliveryStatus", "=", sql.lit("pending"))
            .where("finishedAt", "is", null)
            .where("conversationId", "is", null)
            .where("callbackUrl", "is", null),
        )
        .unionAll(inTurn(0).where("id", "in", yieldedChildren(sessionKey)))
        .orderBy("turn"),
    );
    let count = 0;
    for (const { id } of stopped)
      count += await cancelTask(asTask(run.app, run.task), { id }, "/stop").then(() => 1, ignoreHidden);
    return count > 0 ? `Stopped ${count === 1 ? "1 task" : `${count} tasks`}.` : "Nothing is running.";
  },
};

/** A child that runs under an agent which is not on the sender's key is not the sender's to stop. */
function ignoreHidden(error: unknown): 0 {
  if (error instanceof MusterError && error.type === "not_found") return 0;
  throw error;
}

/** The session's children that have ended their turn to wait for work of their own. */
function yieldedChildren(sessionKey: string): Select<{ id: string }> {
  const tasks = q.selectFrom("tasks as t").select(["t.id", "t.parentTaskId", "t.requesterSessionKey", "t.finishedAt"]);
  return q
    .withRecursive("above(id, parentTaskId, requesterSessionKey, finishedAt)", (db) =>
      tasks
        .innerJoin("sessions as s", "s.key", "t.requesterSessionKey")
        .where("t.deliveryStatus", "=", sql.lit("pending"))
        .where("t.conversationId", "is", null)
        .where("s.ancestors", "@>", sql.val([sessionKey]))
        .union(
          db
            .selectFrom("tasks as t")
            .innerJoin("above", "above.parentTaskId", "t.id")
            .select(["t.id", "t.parentTaskId", "t.requesterSessionKey", "t.finishedAt"])
            .where("above.requesterSessionKey", "<>", sessionKey),
        ),
    )
    .selectFrom("above")
    .select("id")
    .where("requesterSessionKey", "=", sessionKey)
    .where("finishedAt", "is not", null);
}

/** Tasks to be stopped, with their place in the order of stopping. */
function inTurn(turn: number): SelectQueryBuilder<Tables, "tasks", { id: string; turn: number }> {
  return q.selectFrom("tasks").select(["id", sql.lit(turn).as("turn")]);
}
