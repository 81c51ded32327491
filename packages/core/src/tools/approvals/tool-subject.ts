import { type ApprovalSubject, MusterError } from "@muster/protocol";
import { matchesTool } from "../names.ts";
import type { CallSite, Tool } from "../tool.ts";

/** The most that a person is asked to read. */
export const MAX_SUBJECT_BYTES = 256 * 1024;

/** What an approver is shown of a call that `tools.ask` lists. Null for any other call. */
export function listedCall({ rights, agent }: CallSite, tool: Tool, params: unknown): ApprovalSubject | null {
  const names = [tool.name, ...(tool.includes ? [tool.includes.name] : [])];
  const isListed = rights.askFor?.some((pattern) => names.some((name) => matchesTool(pattern, name)));
  // An outside program's request is always put to a person.
  if (tool.governedBy || tool.isSignpost || !isListed) return null;
  const command = JSON.stringify(params, null, 2);
  if (Buffer.byteLength(command) <= MAX_SUBJECT_BYTES)
    return { tool: tool.name, command, env: {}, workdir: agent.workspace };
  const message = `${tool.name} needs approval, and its arguments are over the limit of ${MAX_SUBJECT_BYTES} bytes for one.`;
  throw new MusterError("too_large", message, { rule: "tools.ask" });
}
