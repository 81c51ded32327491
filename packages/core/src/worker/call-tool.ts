import { type ApprovalSubject, MusterError, type ToolCall } from "@muster/protocol";
import type { ToolStep } from "@muster/runtime";
import { isRefusal } from "../access/refusals.ts";
import { fingerprint } from "../kernel/digest.ts";
import { isDatabaseAway, toPublicError } from "../kernel/failures.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { finishTask } from "../runs/finish.ts";
import { type Answer, answerCall, refusal } from "../runs/open-calls.ts";
import { parkUntilResult } from "../runs/wait.ts";
import { lockedSession } from "../sessions/journal.ts";
import { type Ending, parkTask } from "../tasks/ledger.ts";
import { lockTask } from "../tasks/records.ts";
import { describeDenial, requestApproval } from "../tools/approvals/request.ts";
import { type AdmittedCall, admitCall, executeCall } from "../tools/execute.ts";
import type { ActiveRun } from "./active-run.ts";

const PARKED = new Error("The run waits for an approval");

interface Step {
  answer: Answer;
  ending?: Ending;
  /** Equal for calls that fail in the same way. */
  failure?: string;
}

/** Runs the model's calls and stores each result. `model` says whose they are, since policy can differ by provider. */
export function toolCaller(
  run: ActiveRun,
  model: () => string | null,
): (call: ToolCall, flaw?: string) => Promise<ToolStep> {
  let streak = { failure: "", count: 0 };
  return async (call, flaw) => {
    const step = await attempt(run, model(), call, flaw);
    if (step === "parked") return "stop";
    const { answer } = step;
    const failure = answer.isError ? (step.failure ?? fingerprint([call.name, call.arguments])) : "";
    streak = { failure, count: failure === streak.failure ? streak.count + 1 : 1 };
    const limit = run.app.config.current.limits.identicalFailingCalls;
    const error = `Stopped: the model made the same failing call to ${call.name} ${limit} times in a row (limits.identicalFailingCalls).`;
    const ending = failure && streak.count >= limit ? ({ status: "failed", error } as const) : step.ending;
    const seq = await run.commit(async (tx, task) => {
      answerCall(run.app, tx, task, answer);
      if (ending) await finishTask(run.app, tx, await lockTask(tx, task.id), ending);
      return lockedSession(tx, task.sessionKey).lastSeq;
    });
    const { content, isError } = answer;
    run.context.entries.push({
      seq,
      message: { role: "toolResult", toolCallId: call.id, toolName: call.name, content, isError },
    });
    return ending ? "stop" : answer;
  };
}

async function attempt(run: ActiveRun, model: string | null, call: ToolCall, flaw?: string): Promise<Step | "parked"> {
  const { app, signal } = run;
  if (flaw) return { answer: refusal("error", flaw) };
  let admitted: AdmittedCall | undefined;
  try {
    const ready = (admitted = admitCall({ ...(await run.site()), model }, call.name, call.arguments));
    const approve = (subject: ApprovalSubject): Promise<void> => requireApproved(run, ready, subject);
    if (ready.approval) await approve(ready.approval);
    const started = performance.now();
    const onOutput = (_stream: string, text: string): void => run.stream("output", text, call.id);
    const outcome = await executeCall(app, admitted, { signal, task: run.claim.task, onOutput, approve });
    if ("wait" in outcome) {
      const { wait } = outcome;
      await run.commit((tx, task) => ("park" in wait ? wait.park(tx, task) : parkUntilResult(app, tx, task, wait)));
      return "parked";
    }
    const { content, details, isError = false, endsRunWith } = outcome;
    const durationMs = Math.round(performance.now() - started);
    const answer: Answer = { content, details, isError, durationMs, outcome: isError ? "error" : "ok" };
    if (endsRunWith === undefined) return { answer };
    return { answer, ending: { status: "succeeded", ...(endsRunWith && { result: endsRunWith }) } };
  } catch (error) {
    if (error === PARKED) return "parked";
    if (signal.aborted || error === LEASE_LOST || isDatabaseAway(error)) throw error;
    const failure = toPublicError(app, error);
    const answer = refusal(isRefusal(failure) ? "denied" : "error", failure.message);
    // A tool that is unknown or denied fails whatever its arguments are.
    return admitted || failure.type === "invalid_request" ? { answer } : { answer, failure: call.name };
  }
}

/** Throws a denial, or `PARKED` if the run now waits until someone decides. The call is then made again. */
async function requireApproved(run: ActiveRun, call: AdmittedCall, subject: ApprovalSubject): Promise<void> {
  const approval = await run.commit(async (tx, task) => {
    const found = await requestApproval(run.app, tx, task, call, subject);
    if (found?.status === "pending") await parkTask(tx, task, { on: "approval" });
    return found;
  });
  if (approval?.status === "pending") throw PARKED;
  if (approval && approval.status !== "allowed") throw new MusterError("forbidden", describeDenial(approval));
}
