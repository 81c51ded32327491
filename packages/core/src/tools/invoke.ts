import { type InvokeEvent, type InvokeInput, type InvokeOutput, type SpawnInput, textContent } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { recordFailure } from "../access/refusals.ts";
import { type AuditInput, recordAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPublicError } from "../kernel/failures.ts";
import { canonicalToolName } from "../kernel/tool-names.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import type { CallSite } from "./call-site.ts";
import { directSite } from "./direct-site.ts";
import { type AdmittedCall, admitCall, executeCall } from "./execute.ts";
import { type Progress, runAsTask, toResult } from "./invoke-task.ts";
import { mendCall } from "./mend/mend-call.ts";
import { describeTool } from "./registry.ts";

/** A direct call. It goes on if its caller hangs up: only cancelling its task stops it. */
export async function invokeTool(
  ctx: Ctx,
  request: InvokeInput,
  onProgress: Progress = () => {},
): Promise<InvokeOutput> {
  let input = request;
  const entry: AuditInput = { action: "tool.call", target: canonicalToolName(input.tool) };
  if (input.agentId) entry.agentId = input.agentId;
  // A call that is refused before its session is found may still have been meant for an incognito one.
  if (!input.sessionKey?.includes("incognito:")) entry.arguments = input.parameters;
  try {
    authorizeKey(ctx, "invoke");
    const site = await directSite(ctx, input);
    const { tool, args } = mendCall(site, request.tool, withAction(site, request).parameters);
    input = { ...request, tool: tool?.name ?? request.tool, parameters: args };
    Object.assign(entry, { target: canonicalToolName(input.tool), session: site.session, arguments: input.parameters });
    const call = admitCall(site, input.tool, input.parameters);
    if (input.dryRun) {
      await recordAudit(ctx, { ...entry, outcome: "dry_run" });
      return explainDryRun(call);
    }
    if (input.idempotencyKey || call.tool.changes(call.params))
      return await runAsTask(ctx, call, input, entry, onProgress);
    const signal = new AbortController().signal;
    const outcome = await executeCall(ctx.app, call, { signal, task: null, onOutput: () => {} });
    await recordAudit(ctx, { ...entry, outcome: "isError" in outcome && outcome.isError ? "error" : "ok" });
    return { ok: true, result: toResult(outcome) };
  } catch (error) {
    const failure = toPublicError(ctx.app, error);
    if (failure.type !== "unavailable" || failure === error) await recordFailure(ctx, failure, entry);
    throw failure;
  }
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
  { sessionKey, ...parameters }: SpawnInput,
): Promise<{ taskId: string; childSessionKey: string }> {
  authorizeKey(ctx, "operate");
  const { result } = await invokeTool(ctx, { tool: "sessions_spawn", sessionKey, parameters, dryRun: false });
  const { taskId, childSessionKey } = result.details as { taskId: string; childSessionKey: string };
  return { taskId, childSessionKey };
}

function withAction(site: CallSite, input: InvokeInput): InvokeInput {
  const { action, parameters } = input;
  const tool = action === undefined ? undefined : site.tools.get(canonicalToolName(input.tool));
  const takesOne = tool && "action" in ((describeTool(tool).parameters.properties ?? {}) as object);
  return takesOne ? { ...input, parameters: { action, ...parameters } } : input;
}

function explainDryRun({ site, tool, params, decision, approval }: AdmittedCall): InvokeOutput {
  const details = {
    ...decision,
    agentId: site.agent.id,
    sessionKey: site.session.key,
    parameters: params,
    sandboxed: site.rights.sandboxed,
    needsApproval: approval !== null,
    changes: tool.changes(params),
  };
  const text = `Dry run: nothing was run. ${decision.reason}.${approval ? " The call would wait for approval." : ""}`;
  return { ok: true, dryRun: true, result: { content: textContent(text), details } };
}
