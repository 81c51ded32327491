// A tool of the caller's is a tool like any other, up to the point where it would run. There its call is handed out, and
// the run is parked until answers.ts has the result.
import { type CallerTool, MusterError, type ToolCall } from "@muster/protocol";
import { flawOfCall } from "@muster/runtime";
import { addJob } from "../../kernel/jobs.ts";
import { json, q } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { lockedSession } from "../../sessions/journal.ts";
import { parkTask } from "../../tasks/ledger.ts";
import type { RunInput, StoredCallerTool, TaskRow } from "../../tasks/records.ts";
import { decideAt } from "../call-site.ts";
import { admitCall, type CallRequest } from "../call.ts";
import { canonicalToolName } from "../names.ts";
import type { Params } from "../outside/own-arguments.ts";
import { portableTool } from "../outside/portable-tool.ts";
import type { CallSite, Tool, ToolContext } from "../tool.ts";

/** The most calls that are out at once. */
const AT_ONCE = 64;

const made = new WeakMap<RunInput, Tool[]>();

/** The gateway's own tools keep their names, whatever has been added to the config since the task was accepted. */
export async function withCallerTools(site: CallSite, input: RunInput): Promise<CallSite> {
  if (!input.tools) return site;
  const { ANY_ARGUMENTS, argumentsFor } = await import("../outside/mcp-schemas.ts");
  const toTool = ({ name, callersName, description = "", parameters = { type: "object" } }: StoredCallerTool): Tool => {
    const tool: Tool<Params> = {
      name,
      description: callersName
        ? `Your instructions may call this ${callersName}. ${description}`.trim()
        : description || name,
      parameters: argumentsFor(parameters),
      outside: true,
      ofCaller: true,
      changes: () => true,
      execute: async (params, call) => ({
        wait: { park: (tx, task) => handOut(call, tx, task, { name, arguments: params }, input) },
      }),
    };
    return portableTool(tool, parameters, "tools", ANY_ARGUMENTS) as Tool;
  };
  const own = made.get(input) ?? input.tools.map(toTool);
  made.set(input, own);
  const tools = new Map(site.tools);
  // Or a call that the client's instructions meant for the client's machine would run on the gateway's.
  for (const { callersName } of input.tools) {
    const shadowed = callersName && canonicalToolName(callersName);
    if (shadowed && !tools.get(shadowed)?.ofCaller) tools.delete(shadowed);
  }
  for (const tool of own) if (!tools.has(canonicalToolName(tool.name))) tools.set(canonicalToolName(tool.name), tool);
  return { ...site, tools };
}

/** The reply's next calls go out with the first, for as long as each could be handed out by itself. */
async function handOut(
  { site, limits }: ToolContext,
  tx: Tx,
  task: TaskRow,
  first: CallRequest,
  { tools = [], oneCallAtOnce }: RunInput,
): Promise<void> {
  const { id: taskId, sessionKey, answeredCalls } = task;
  const calls = [first];
  for (const call of oneCallAtOnce ? [] : await callsAfterFirst(tx, task)) {
    const next = readyToHand(site, call);
    if (!next || !tools.some(({ name }) => name === next.name)) break;
    calls.push(next);
  }
  const { lease } = await parkTask(tx, task, { on: "caller", until: answeredCalls + calls.length });
  const seq = lockedSession(tx, sessionKey).lastSeq;
  const rows = calls.map((call, index) => {
    const name = tools.find((tool) => tool.name === call.name)?.callersName ?? call.name;
    return { taskId, number: answeredCalls + index, seq, call: json({ ...call, name }) };
  });
  for (const row of rows) tx.write(q.insertInto("callerCalls").values(row));
  if (!task.timeoutSeconds) addJob(tx, "stopAwaitingCaller", { taskId, sessionKey, lease }, limits.callerSeconds);
}

async function callsAfterFirst(tx: Tx, task: TaskRow): Promise<ToolCall[]> {
  const later = await tx.query(
    q.selectFrom("laterCalls").select("call").where("taskId", "=", task.id).orderBy("number").limit(AT_ONCE),
  );
  return [...(task.openCalls ?? []), ...later.map(({ call }) => call)].slice(1, AT_ONCE);
}

/** A call that is refused here is refused again in its turn, and the model is then told why. */
function readyToHand(site: CallSite, call: ToolCall): CallRequest | null {
  if (flawOfCall(call)) return null;
  try {
    const { tool, params, approval } = admitCall(site, call);
    return tool.ofCaller && !approval ? { name: tool.name, arguments: params as Params } : null;
  } catch (error) {
    if (error instanceof MusterError) return null;
    throw error;
  }
}

/** Why the model does not get some of the caller's tools, for the task's notices. */
export function withheldTools(site: CallSite, tools: CallerTool[] = []): string[] {
  if (tools.length > 0 && site.agent.runtime.type === "acp")
    return ["An ACP program takes none of the caller's tools."];
  return tools.flatMap(({ name }) => {
    const tool = site.tools.get(canonicalToolName(name));
    const decision = tool?.ofCaller
      ? decideAt(site, tool)
      : { allowed: false, reason: "the agent now has one of that name" };
    return decision.allowed ? [] : `The caller's tool ${name} is left out: ${decision.reason}.`;
  });
}
