import { z } from "zod";
import { bashTool } from "../builtin/bash.ts";
import { editTool } from "../builtin/edit.ts";
import { grepTool } from "../builtin/grep.ts";
import { readTool } from "../builtin/read.ts";
import { writeTool } from "../builtin/write.ts";
import type { Tool } from "../tool.ts";

export interface AcpAsk {
  title: string;
  kind: string | null;
  input: unknown;
}

/** The tool whose policy covers each of ACP's kinds of action. Any other kind counts as a command. */
const TOOL_OF_KIND = new Map<string | null, Tool>(
  Object.entries({ read: readTool, search: grepTool, edit: editTool, delete: writeTool, move: writeTool }),
);

const parameters = z.strictObject({ title: z.string(), input: z.unknown() });

/** An ACP program's request for permission, as a tool. The program does the work, so all that this does is ask. */
export function permissionTool(kind: string | null): Tool<z.infer<typeof parameters>> {
  return {
    name: `acp.${kind ?? "other"}`,
    description: "Ask for permission to act.",
    parameters,
    governedBy: TOOL_OF_KIND.get(kind) ?? bashTool,
    outside: true,
    changes: () => true,
    async execute({ title, input }, call) {
      const command = input === null ? title : `${title}\n${JSON.stringify(input, null, 2)}`;
      await call.approve({ command, env: {}, workdir: call.agent.workspace });
      return { content: [], details: {} };
    },
  };
}
