// The one path of a tool call: policy, validation, approval, execution, masks and bounds, record. A model's call, a
// direct call and an ACP program's request all take it, each with a `Caller` that says how it waits and where its answer
// is stored. `mendCall` comes before, since a call is stored before it runs and must be stored as it will run.
import { isDeepStrictEqual } from "node:util";
import {
  type Approval,
  type ApprovalSubject,
  type ContentBlock,
  describeIssues,
  MusterError,
  type ToolCall,
  type ToolDecision,
} from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import { isRefusal } from "../access/refusals.ts";
import type { App } from "../kernel/context.ts";
import { isDatabaseAway, toPublicError } from "../kernel/failures.ts";
import { LEASE_LOST, type Tx, WOULD_ACT } from "../kernel/transaction.ts";
import { type Answer, refusal } from "../runs/open-calls.ts";
import { parkUntilResult } from "../runs/wait.ts";
import { parkTask } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";
import { awaitVerdict, describeDenial, requestApproval } from "./approvals/request.ts";
import { listedCall } from "./approvals/tool-subject.ts";
import { isAlwaysAllowed } from "./approvals/standing-match.ts";
import { plainText } from "./builtin/terminal-text.ts";
import { actorAt, decideAt } from "./call-site.ts";
import { confinesAt } from "./confinement.ts";
import { refuseMasks } from "./masked-sandbox.ts";
import { canonicalToolName } from "./names.ts";
import { PrintedOutput } from "./printed-output.ts";
import { lockedPaths } from "./prompt-guard.ts";
import { type CallSite, describeTool, REHEARSED, type Result, type Tool, type ToolContext } from "./tool.ts";

export type CallRequest = Pick<ToolCall, "name" | "arguments">;

export interface Caller<Stored> {
  app: App;
  signal: AbortSignal;
  /** Null for a direct call that is read-only. */
  task: CallersTask | null;
  /** Asked again after a wait, in which rights and config can change. */
  site(): Promise<CallSite>;
  onOutput?: ToolContext["onOutput"];
  /**
   * Present if the caller's run is parked while it waits: gives what `callTool` then returns. Any other caller has a
   * client or a program on the line, and waits in place.
   */
  onParked?(): Stored;
  /** The call is made before its turn, so it cannot wait. Where it would have to, it stops and gives `onParked`. */
  ahead?: true;
  /** Present in a dry run, which is told of each approval that the call needs, and goes on as if it were given. */
  wouldAsk?(subject: ApprovalSubject, tool: Tool): Promise<void>;
  /** Present in a replay. What it gives takes the place of the whole call, so that nothing is asked or run. */
  recorded?(): Promise<CallEnd | null>;
  /** The caller begins to wait in place. */
  onWaiting?(approval: Approval): void;
  /** Stores the answer, and its `callEntry` in the audit trail. */
  store(end: CallEnd): Promise<Stored>;
}

interface CallersTask {
  id: string;
  lease: number;
  /** A transaction that holds the task and its session, and throws `LEASE_LOST` if the task has been stopped. */
  commit<T>(work: (tx: Tx, task: TaskRow) => Promise<T>): Promise<T>;
}

export interface CallEnd {
  answer: Answer;
  /** Why the call has no result. */
  failure?: MusterError;
  /** The tool is unknown or denied, so the call would fail whatever its arguments. */
  unavailable?: boolean;
  endsRunWith?: string | undefined;
  failsRunWith?: string;
}

export interface AdmittedCall {
  request: CallRequest;
  site: CallSite;
  tool: Tool;
  params: unknown;
  decision: ToolDecision;
  /** What must be approved first, if anything. */
  approval: ApprovalSubject | null;
  confined?: true;
  alwaysAllowedBy?: string;
}

/** Thrown through the tool, which may be the one that asked for an approval. */
const PARKED = new Error("The run is parked");
const ruleOf = ({ tool }: ApprovalSubject): { rule: string } => ({ rule: tool ? "tools.ask" : "tools.exec.ask" });

/**
 * A caller that had to look at the call first passes what `admitCall` gave it. Nothing is stored if the task is stopped
 * or the database is away: whoever takes the task over answers its open call.
 */
export async function callTool<Stored>(
  caller: Caller<Stored>,
  request: CallRequest,
  admitted?: AdmittedCall,
): Promise<Stored> {
  const recorded = caller.recorded && (await caller.recorded());
  if (recorded) return caller.store(recorded);
  let end: CallEnd;
  let alwaysAllowedBy: string | undefined;
  const printed = caller.task && !caller.ahead ? new PrintedOutput(caller.app, caller.task) : null;
  try {
    admitted ??= admitCall(await caller.site(), request);
    const placed = await confineIfAble(caller.app, admitted);
    const call = placed.approval ? await approve(caller, placed, placed.approval) : placed;
    ({ alwaysAllowedBy } = call);
    const started = performance.now();
    const result = caller.wouldAsk && !call.tool.rehearsable ? REHEARSED : await execute(caller, call, printed);
    const durationMs = Math.round(performance.now() - started);
    const { content, details, isError = false, endsRunWith } = maskAndBound(caller.app, call.tool, result);
    end = { answer: { content, details, isError, durationMs, outcome: isError ? "error" : "ok" }, endsRunWith };
  } catch (error) {
    if (error === PARKED && caller.onParked) return caller.onParked();
    if (caller.signal.aborted || error === LEASE_LOST || isDatabaseAway(error)) throw error;
    end = failedCall(caller.app, error);
    end.unavailable = !admitted && end.failure?.type !== "invalid_request";
    end.answer.printed = printed?.text();
  } finally {
    await printed?.close(caller.signal);
  }
  return caller.store({ ...end, answer: { ...end.answer, alwaysAllowedBy } });
}

export function failedCall(app: App, error: unknown): CallEnd {
  const failure = toPublicError(app, error);
  return { answer: refusal(isRefusal(failure) ? "denied" : "error", failure.message), failure };
}

export function requireTool(site: CallSite, name: string): Tool {
  const tool = site.tools.get(canonicalToolName(name));
  if (!tool) throw new MusterError("not_found", `There is no tool "${name}".`);
  return tool;
}

/** Policy, then validation. Throws the refusal. */
export function admitCall(site: CallSite, request: CallRequest): AdmittedCall {
  const tool = requireTool(site, request.name);
  const decision = decideAt(site, tool.governedBy ?? tool);
  if (!decision.allowed) throw new MusterError("forbidden", `${decision.reason}.`, { rule: decision.rule });
  const params = parametersFor(tool, request.arguments);
  if ((tool.command ?? tool.outside ?? tool.reachesHost) && tool.changes(params)) refuseMasks(params);
  const { sandboxed, leastAsk } = site.rights;
  // For a direct call the key's grant is the approval, unless every command must be asked for.
  const asks = !sandboxed && (site.caller ? leastAsk === "always" : leastAsk !== "off");
  const approval = (asks && tool.command?.(params, site.agent)) || listedCall(site, tool, params);
  return { request, site, tool, params, decision, approval };
}

/** Confinement takes the place of a command's approval. One that is always allowed runs on the host, as it was allowed. */
async function confineIfAble(app: App, call: AdmittedCall): Promise<AdmittedCall> {
  const { site, tool, params, approval } = call;
  if (!approval || !tool.confinable?.(params) || !(await confinesAt(app, site))) return call;
  if (await isAlwaysAllowed(app, site, approval)) return call;
  return { ...call, confined: true, approval: listedCall(site, tool, params) };
}

function parametersFor(tool: Tool, args: unknown): unknown {
  const { data, error } = tool.parameters.safeParse(args);
  if (!error) return data;
  const names = Object.keys(describeTool(tool).parameters.properties ?? {}).join(", ");
  const unknownKey = error.issues.some(({ code, path }) => code === "unrecognized_keys" && path.length === 0);
  throw new MusterError(
    "invalid_request",
    describeIssues(error) + (unknownKey ? `. ${tool.name} takes ${names || "nothing"}.` : ""),
  );
}

/** Returns the call once it may run. A parked run makes the whole call again when someone has decided. */
async function approve(caller: Caller<unknown>, call: AdmittedCall, subject: ApprovalSubject): Promise<AdmittedCall> {
  const { app, signal } = caller;
  if (caller.wouldAsk) return caller.wouldAsk(subject, call.tool).then(() => call);
  if (caller.ahead) throw PARKED;
  if (!caller.task) throw new Error("A read-only call asked for an approval");
  let approval = await caller.task.commit(async (tx, task) => {
    const found = await requestApproval(app, tx, task, call, subject);
    if (found.status === "pending" && caller.onParked) await parkTask(tx, task, { on: "approval" });
    return found;
  });
  if (approval.status === "standing") return { ...call, alwaysAllowedBy: approval.approver };
  const waits = approval.status === "pending";
  if (waits) {
    if (caller.onParked) throw PARKED;
    caller.onWaiting?.(approval);
    approval = await awaitVerdict(app, approval.id, signal);
  }
  if (approval.status !== "allowed") throw new MusterError("forbidden", describeDenial(approval), ruleOf(subject));
  return waits ? admitAgain(app, await caller.site(), call) : call;
}

/** An approval can take a long time to come, and it does not bring back a tool that was taken away meanwhile. */
async function admitAgain(app: App, site: CallSite, approved: AdmittedCall): Promise<AdmittedCall> {
  const call = await confineIfAble(app, admitCall(site, approved.request));
  if (!call.approval || isDeepStrictEqual(call.approval, approved.approval)) return call;
  const message = "The config changed while the call waited, so it is no longer what was approved. It was not run.";
  throw new MusterError("forbidden", message, ruleOf(call.approval));
}

async function execute(caller: Caller<unknown>, call: AdmittedCall, printed: PrintedOutput | null): Promise<Result> {
  const { app, signal, task } = caller;
  const { site, tool, params } = call;
  const actor = actorAt(site, task && { id: task.id, lease: task.lease });
  signal.throwIfAborted();
  const outcome = await tool
    .execute(params, {
      site,
      ctx: { app, actor: caller.wouldAsk ? { ...actor, dryRun: true } : actor },
      agent: site.agent,
      limits: app.config.current.limits,
      signal,
      direct: site.caller !== null,
      confined: call.confined ?? false,
      onOutput(stream, text) {
        printed?.push(text);
        caller.onOutput?.(stream, text);
      },
      async approve(subject) {
        await approve(caller, call, subject);
      },
      locked: (at = site) => lockedPaths(app, at),
    })
    .catch((error: unknown) => {
      if (error === WOULD_ACT) return REHEARSED;
      if (error instanceof MusterError) error.message = app.secrets.text(error.message);
      throw error;
    });
  if (!("wait" in outcome)) return outcome;
  if (!task || !caller.onParked) throw new Error("This call has no run to park");
  const { wait } = outcome;
  await task.commit((tx, held) => ("park" in wait ? wait.park(tx, held) : parkUntilResult(app, tx, held, wait)));
  throw PARKED;
}

export function maskAndBound(app: App, tool: Pick<Tool, "outside">, unmasked: Result): Result {
  // Before any cut, which could leave half of a secret.
  const result = app.secrets.value(unmasked);
  if (result.bounded) return result;
  const bound = (block: ContentBlock): ContentBlock => {
    if (block.type !== "text") return block;
    const { text } = headAndTail(block.text, app.config.current.limits.toolOutputModelBytes);
    // Taking terminal codes out can join the parts of a secret.
    return { type: "text", text: tool.outside ? app.secrets.text(plainText(text)) : text };
  };
  return { ...result, content: result.content.map(bound) };
}
