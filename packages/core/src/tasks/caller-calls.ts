// The tools that a task's starter brings, and the calls of them that have been handed out.
import { type CallerCall, type CallerTool, MusterError } from "@muster/protocol";
import { parse as bytesOf, stringify as uuidOf } from "uuid";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";

/** A task's id and a number in one short word. OpenAI refuses a call's id of over 40 characters. */
export function packId(prefix: string, taskId: string, number: number): string {
  return `${prefix}_${Buffer.from(bytesOf(taskId)).toString("base64url")}_${number}`;
}

/** Null for an id that `packId` did not make. */
export function unpackId(prefix: string, id: string): { taskId: string; number: number } | null {
  const [, given, task = "", number] = /^([a-z]+)_([\w-]{22})_(\d{1,9})$/.exec(id) ?? [];
  if (given !== prefix) return null;
  try {
    return { taskId: uuidOf(Buffer.from(task, "base64url")), number: Number(number) };
  } catch {
    return null;
  }
}

/** A name that the agent has, or that reads as one, would leave the model and its reader unsure whose tool ran. */
export function checkCallerTools({ toolNames, config }: App, agent: AgentConfig, tools: CallerTool[] = []): void {
  const seen = new Set<string>();
  for (const [index, { name }] of tools.entries()) {
    const canonical = toolNames.canonical(name);
    const isTaken =
      toolNames.builtin.includes(canonical) ||
      canonical === "structured_output" ||
      Object.hasOwn(agent.customTools, canonical) ||
      Object.keys(config.current.mcpServers).some((server) => canonical.startsWith(`${server.toLowerCase()}__`));
    const fault = isTaken ? "belongs to one of the gateway's tools" : seen.has(canonical) && "is given twice";
    if (fault)
      throw new MusterError("invalid_request", `tools[${index}]: the name "${name}" ${fault}. Choose another.`);
    seen.add(canonical);
  }
}

const CALLS = q.selectFrom("callerCalls").select(["number", "call"]).orderBy("number");

async function read(reader: Reader, taskId: string, query: typeof CALLS): Promise<CallerCall[]> {
  const rows = await reader.query(query.where("taskId", "=", taskId));
  return rows.map(({ number, call }) => ({ id: packId("call", taskId, number), ...call }));
}

/** Those that the task handed out with the event `seq`, answered or not. */
export function callsHandedAt(reader: Reader, taskId: string, seq: number): Promise<CallerCall[]> {
  return read(reader, taskId, CALLS.where("seq", "=", seq));
}

export function unansweredCalls(reader: Reader, task: { id: string; answeredCalls: number }): Promise<CallerCall[]> {
  return read(reader, task.id, CALLS.where("number", ">=", task.answeredCalls).where("answer", "is", null));
}
