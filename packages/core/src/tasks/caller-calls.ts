// The tools that a task's starter brings, and the calls of them that have been handed out.
import { type CallerCall, type CallerTool, type Message, MusterError } from "@muster/protocol";
import { parse as bytesOf, stringify as uuidOf } from "uuid";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import type { StoredCallerTool } from "./records.ts";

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

function isTaken({ toolNames, config }: App, agent: AgentConfig, name: string): boolean {
  const canonical = toolNames.canonical(name);
  return (
    toolNames.builtin.includes(canonical) ||
    canonical === "structured_output" ||
    Object.hasOwn(agent.customTools, canonical) ||
    Object.keys(config.current.mcpServers).some((server) => canonical.startsWith(`${server.toLowerCase()}__`))
  );
}

/** For a client whose user cannot choose its tools' names. One that is taken gets another inside the gateway. */
export function withFreeNames(app: App, agent: AgentConfig, tools: CallerTool[]): StoredCallerTool[] {
  return tools.map((tool) =>
    isTaken(app, agent, tool.name)
      ? { ...tool, name: `client_${tool.name}`.slice(0, 64), callersName: tool.name }
      : tool,
  );
}

/** A client's history, with its calls under the names that the model knows. */
export function withModelsNames(history: Message[], tools: StoredCallerTool[] = []): Message[] {
  const nameOf = (given: string): string => tools.find(({ callersName }) => callersName === given)?.name ?? given;
  return history.map((message) => {
    if (message.role === "toolResult") return { ...message, toolName: nameOf(message.toolName) };
    if (message.role !== "assistant") return message;
    const content = message.content.map((block) =>
      block.type === "toolCall" ? { ...block, name: nameOf(block.name) } : block,
    );
    return { ...message, content };
  });
}

/** A name that the agent has, or that reads as one, would leave the model and its reader unsure whose tool ran. */
export function checkCallerTools(app: App, agent: AgentConfig, tools: CallerTool[] = []): void {
  const seen = new Set<string>();
  for (const [index, { name }] of tools.entries()) {
    const canonical = app.toolNames.canonical(name);
    const fault = isTaken(app, agent, name)
      ? "belongs to one of the gateway's tools"
      : seen.has(canonical) && "is given twice";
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
