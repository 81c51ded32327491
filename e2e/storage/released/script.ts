import { join } from "node:path";
import type { ModelRequest, Reply } from "../../support/index.ts";

export const FIXTURE = join(import.meta.dirname, "0.1.0");

/** The ids and keys that the release gave out. */
export interface Facts {
  madeAt: string;
  tasks: Record<"done" | "approval" | "behind" | "parent" | "running" | "chat", string>;
  keys: Record<"operator" | "revoked", string>;
  automationId: string;
  revisions: string[];
}

/** The model on both sides of the upgrade. Before it, whatever is "slow" gets no answer. */
export function replyTo({ lastUser, lastToolResult, messages }: ModelRequest, before: boolean): Reply {
  const call = (name: string, args: Record<string, unknown>): Reply => ({ calls: [{ name, args }] });
  const [verb, ...rest] = lastUser.split(" ");
  if (verb === "delegate") {
    const results = messages.filter(({ role }) => role === "tool").length;
    if (results === 0) return call("sessions_spawn", { message: "slow child" });
    if (results === 1) return call("subagents", { action: "wait" });
  }
  if (lastToolResult !== undefined) return { text: `saw ${lastToolResult}` };
  if (verb === "run") return call("bash", { command: rest.join(" ") });
  if (verb === "read") return call("read", { path: rest.join(" ") });
  if (before && lastUser.includes("slow")) return { hang: true };
  return { text: lastUser.includes("slow child") ? "the child's finding" : `re ${lastUser}` };
}
