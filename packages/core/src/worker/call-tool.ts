// A run's side of the tool path: its model's calls, and its ACP program's requests for permission.
import { textOf, type ToolCall } from "@muster/protocol";
import type { ToolStep } from "@muster/runtime";
import { recordAudit } from "../audit/record.ts";
import { fingerprint } from "../kernel/digest.ts";
import { askForRepair, endTurn } from "../runs/end-turn.ts";
import { answerCall, callEntry, refusal } from "../runs/open-calls.ts";
import { lockedSession } from "../sessions/journal.ts";
import { countCall, type Ending } from "../tasks/ledger.ts";
import { asTask, lockTask } from "../tasks/records.ts";
import { type CallEnd, type Caller, callTool } from "../tools/call.ts";
import { type AcpAsk, permissionTool } from "../tools/outside/acp-permission.ts";
import { STRUCTURED_OUTPUT } from "../tools/structured-output.ts";
import type { CallSite } from "../tools/tool.ts";
import type { ActiveRun } from "./active-run.ts";
import type { CallsAhead } from "./calls-ahead.ts";
import { answerFromRecord } from "./recorded-calls.ts";

/** Gives the first of a run's open calls its result, and stores that. */
export function toolCaller(
  run: ActiveRun,
  site: () => Promise<CallSite>,
  ahead: CallsAhead,
): (call: ToolCall, flaw?: string) => Promise<ToolStep> {
  const { app, signal } = run;
  const { id, lease } = run.claim.task;
  const record = run.claim.input.replay?.calls;
  /** How many calls in a row have failed in the same way. */
  let streak = { failure: "", count: 0 };

  function endingAfter(
    call: ToolCall,
    { answer, unavailable, endsRunWith, failsRunWith }: CallEnd,
  ): Ending | undefined {
    if (failsRunWith) return { status: "failed", error: failsRunWith };
    const failure = answer.isError ? (unavailable ? call.name : fingerprint([call.name, call.arguments])) : "";
    streak = { failure, count: failure === streak.failure ? streak.count + 1 : 1 };
    const limit = app.config.current.limits.identicalFailingCalls;
    if (failure && streak.count >= limit) {
      const error = `Stopped: the model made the same failing call to ${call.name} ${limit} times in a row (limits.identicalFailingCalls).`;
      return { status: "failed", error };
    }
    return endsRunWith === undefined ? undefined : { status: "succeeded", ...(endsRunWith && { result: endsRunWith }) };
  }

  async function store(call: ToolCall, end: CallEnd): Promise<ToolStep> {
    const { answer } = end;
    const due = endingAfter(call, end);
    const isUnfitOutput = call.name === STRUCTURED_OUTPUT && answer.isError && run.task.repairs !== null;
    if (due ?? isUnfitOutput) await run.keepFiles();
    const [seq, ending] = await run.commit(async (tx, task) => {
      answerCall(app, tx, task, answer);
      const last = (isUnfitOutput ? askForRepair(app, tx, task, textOf(answer.content)) : undefined) ?? due;
      if (last) await endTurn(app, tx, await lockTask(tx, task.id), last);
      return [lockedSession(tx, task.sessionKey).lastSeq, last] as const;
    });
    const { content, isError } = answer;
    run.context.entries.push({
      seq,
      message: { role: "toolResult", toolCallId: call.id, toolName: call.name, content, isError },
    });
    return ending ? "stop" : answer;
  }

  return async (call, flaw) => {
    if (flaw) return store(call, { answer: refusal("error", flaw) });
    const ended = await ahead.take(run.openCalls());
    if (ended) return store(call, ended);
    const caller: Caller<ToolStep> = {
      app,
      signal,
      task: { id, lease, commit: (work) => run.commit(work) },
      site,
      onOutput: (_stream, text) => run.stream("output", text, call.id),
      onParked: () => "stop",
      ...(record && { recorded: () => answerFromRecord(run, record, call) }),
      store: (end) => store(call, end),
    };
    return callTool(caller, call);
  };
}

/** Whether the run's ACP program may do as it asks. It waits in place, and only the audit trail keeps the answer. */
export function askPermission(run: ActiveRun, ask: AcpAsk): Promise<boolean> {
  const { app, signal } = run;
  const { task, session } = run.claim;
  const tool = permissionTool(ask.kind);
  const request = { name: tool.name, arguments: { title: ask.title, input: ask.input ?? null } };
  const caller: Caller<boolean> = {
    app,
    signal,
    task: {
      id: task.id,
      lease: task.lease,
      commit: (work) =>
        run.commit((tx, held) => {
          // Counted as a call, so that allowing it once does not allow the same request again.
          countCall(tx, held.id);
          return work(tx, held);
        }),
    },
    site: async () => ({ ...(await run.site()), tools: new Map([[tool.name, tool]]) }),
    async store({ answer }) {
      await recordAudit(asTask(app, task), { ...callEntry(app, request, answer), session, taskId: task.id });
      return !answer.isError;
    },
  };
  return callTool(caller, request);
}
