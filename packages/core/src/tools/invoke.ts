import { type InvokeEvent, type InvokeInput, type InvokeOutput, type SpawnInput, textContent } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { markRecorded, recordFailure } from "../access/refusals.ts";
import { recordAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPublicError } from "../kernel/failures.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { callEntry } from "../runs/open-calls.ts";
import { standingApprover } from "./approvals/standing-match.ts";
import { directSite } from "./call-site.ts";
import { type AdmittedCall, admitCall, type Caller, callTool } from "./call.ts";
import { type Progress, runAsTask, toResult } from "./invoke-task.ts";
import { mendCall } from "./mend/mend-call.ts";
import { canonicalToolName } from "./names.ts";
import { type CallSite, describeTool } from "./tool.ts";

/** A direct call. It goes on if its caller hangs up: only cancelling its task stops it. */
export async function invokeTool(ctx: Ctx, input: InvokeInput, onProgress: Progress = () => {}): Promise<InvokeOutput> {
  const { app } = ctx;
  // A call that is refused before its session is found may still have been meant for an incognito one.
  const shown = input.sessionKey?.includes("incognito:") ? undefined : input.parameters;
  let entry = {
    ...callEntry(app, { name: input.tool, arguments: shown }),
    ...(input.agentId && { agentId: input.agentId }),
  };
  try {
    authorizeKey(ctx, "invoke");
    const site = await directSite(ctx, input);
    const sent = parametersOf(site, input);
    const { tool, args } = mendCall(site, input.tool, sent);
    const request = { name: tool?.name ?? input.tool, arguments: args };
    // The trail has a refused call as it was sent, and any other as it runs.
    entry = { ...callEntry(app, { ...request, arguments: sent }), session: site.session };
    const call = admitCall(site, request);
    entry = { ...entry, ...callEntry(app, request) };
    if (input.dryRun) return await callTool(dryRunCaller(ctx, call), request, call);
    return await (input.idempotencyKey || call.approval || call.tool.changes(call.params)
      ? runAsTask(ctx, call, input.idempotencyKey, onProgress)
      : callTool(readOnlyCaller(ctx, call), request, call));
  } catch (error) {
    const failure = toPublicError(app, error);
    if (failure.type !== "unavailable" || failure === error) await recordFailure(ctx, failure, entry);
    throw failure;
  }
}

/** A call that changes nothing has no task. Only the audit trail keeps it. */
function readOnlyCaller(ctx: Ctx, { request, site }: AdmittedCall): Caller<InvokeOutput> {
  return {
    app: ctx.app,
    signal: new AbortController().signal,
    task: null,
    site: async () => site,
    async store({ answer, failure }) {
      await recordAudit(ctx, { ...callEntry(ctx.app, request, answer), session: site.session });
      if (failure) throw markRecorded(failure);
      return { ok: true, result: toResult(answer) };
    },
  };
}

/** A dry run takes the path of the real call, and so fails as that would. */
function dryRunCaller(ctx: Ctx, call: AdmittedCall): Caller<InvokeOutput> {
  const { request, site } = call;
  let waits = false;
  return {
    ...readOnlyCaller(ctx, call),
    async wouldAsk(subject, tool) {
      waits ||= (await standingApprover(ctx.app, ctx.app.db, site, tool.name, subject)) === null;
    },
    async store({ failure }) {
      const entry = { ...callEntry(ctx.app, request), session: site.session };
      await recordAudit(ctx, { ...entry, outcome: "dry_run", reason: failure?.message ?? null });
      if (failure) throw markRecorded(failure);
      return explainDryRun(call, waits);
    },
  };
}

/** The same call, with its output as it comes. What a slow reader has not taken yet is within the kept-output limit. */
export async function* streamTool(ctx: Ctx, input: InvokeInput, signal: AbortSignal): AsyncGenerator<InvokeEvent> {
  using wakeup = new Wakeup(signal);
  const backlog: (InvokeEvent | { type: "failure"; error: unknown })[] = [];
  const push = (event: (typeof backlog)[number]): void => {
    if (signal.aborted) return;
    const last = backlog.at(-1);
    if (event.type === "output" && last?.type === "output" && last.stream === event.stream) last.text += event.text;
    else backlog.push(event);
    wakeup.notify();
  };
  invokeTool(ctx, input, push).then(
    (output) => push({ type: "result", ...output }),
    (error: unknown) => push({ type: "failure", error }),
  );
  while (!signal.aborted) {
    const event = backlog.shift();
    if (!event) await wakeup.next();
    else if (event.type === "failure") throw event.error;
    else yield event;
    if (event?.type === "result") return;
  }
}

export async function spawnFor(
  ctx: Ctx,
  { sessionKey, idempotencyKey, ...parameters }: SpawnInput,
): Promise<{ taskId: string; childSessionKey: string }> {
  authorizeKey(ctx, "operate");
  const { result } = await invokeTool(ctx, {
    tool: "sessions_spawn",
    sessionKey,
    parameters,
    idempotencyKey,
    dryRun: false,
  });
  const { taskId, childSessionKey } = result.details as { taskId: string; childSessionKey: string };
  return { taskId, childSessionKey };
}

/** An `action` beside the parameters is one of them, if the tool takes one. */
function parametersOf(site: CallSite, input: InvokeInput): InvokeInput["parameters"] {
  const { action, parameters } = input;
  const tool = action === undefined ? undefined : site.tools.get(canonicalToolName(input.tool));
  const takesOne = tool && "action" in ((describeTool(tool).parameters.properties ?? {}) as object);
  return takesOne ? { action, ...parameters } : parameters;
}

function explainDryRun({ site, tool, params, decision }: AdmittedCall, needsApproval: boolean): InvokeOutput {
  const details = {
    ...decision,
    agentId: site.agent.id,
    sessionKey: site.session.key,
    parameters: params,
    sandboxed: site.rights.sandboxed,
    needsApproval,
    rehearsed: tool.rehearsable ?? false,
    changes: tool.changes(params),
  };
  const text = [
    `Dry run: nothing was run. ${decision.reason}.`,
    needsApproval && "The call would wait for approval.",
    !tool.rehearsable &&
      `Only the policy and the parameters were checked: ${tool.name} itself may still refuse the call.`,
  ]
    .filter(Boolean)
    .join(" ");
  return { ok: true, dryRun: true, result: { content: textContent(text), details } };
}
