import { agentIdSchema, periodLimitsSchema, THINKING_LEVELS } from "@muster/protocol";
import { z } from "zod";
import { approvalsSchema } from "./approvals-schema.ts";
import { ignored, refused } from "./foreign-keys.ts";
import { heartbeatSchema } from "./heartbeat-schema.ts";
import { memorySettings } from "./memory-schema.ts";
import { toolsSchema } from "./tools-schema.ts";

const line = z
  .string()
  .trim()
  .regex(/^\P{Cc}*$/u, "cannot hold control characters");
const text = line.min(1, "cannot be empty");

const modelSchema = z
  .union([text, z.looseObject({ primary: text.optional(), fallbacks: z.array(text).optional() })], {
    error: 'expected "provider/model", an alias, or { primary, fallbacks }',
  })
  .describe("provider/model or an alias, alone or as { primary, fallbacks }");

const thinkingSchema = z.enum([...THINKING_LEVELS, "adaptive", "max", "ultra"]);

const dockerSchema = z.strictObject({
  image: text.optional().describe("The container's image"),
  memory: z
    .string()
    .regex(/^(?=.*[1-9])\d+(?:\.\d+)?(?:[kmg]b?|b)?$/i, 'expected a size such as "512m" or "2g"')
    .optional()
    .describe("The memory limit, such as 512m"),
  cpus: z
    .union([z.number().positive(), z.string().regex(/^(?=.*[1-9])\d*\.?\d+$/, "expected a number above 0")], {
      error: "expected a number above 0",
    })
    .optional()
    .describe("The CPU limit, as a number or as text"),
  network: text.optional().describe("The Docker network to join"),
  pidsLimit: z.int().positive().optional().describe("The most processes. Default: 512"),
  ...ignored(
    ["readOnlyRoot", "user", "capDrop", "memorySwap"],
    "ignored; a container always has a read-only root, a user other than root, no capabilities and no swap",
  ),
  ...refused(
    ["ulimits", "seccompProfile", "apparmorProfile", "dns"],
    "remove it to accept Muster's own container settings",
  ),
  ...ignored(["dangerouslyAllowReservedContainerTargets", "dangerouslyAllowExternalBindSources"]),
  ...ignored(["dangerouslyAllowContainerNamespaceJoin"]),
  ...ignored(["containerPrefix", "workdir", "tmpfs", "env", "setupCommand", "gpus", "extraHosts", "binds"]),
});

const sandboxSchema = z.strictObject({
  mode: z.enum(["off", "non-main", "all"]).optional().describe("Which sessions run in a container"),
  scope: z.enum(["session", "agent", "shared"]).optional().describe("Which sessions may share a container"),
  workspaceAccess: z.enum(["none", "ro", "rw"]).optional().describe("How the container sees the workspace"),
  backend: z.literal("docker").optional(),
  docker: dockerSchema.optional(),
  ...ignored(["sessionToolsVisibility"], "ignored; a sandboxed session sees only its own subtree"),
  ...ignored(["workspaceRoot", "browser", "prune", "ssh"]),
});

const subagents = {
  allowAgents: z
    .array(z.union([agentIdSchema, z.literal("*")], { error: "expected an agent id or *" }))
    .optional()
    .describe("Other agents that this one may spawn; * is all"),
  model: modelSchema.optional(),
  runTimeoutSeconds: z.int().min(0).max(2_000_000).optional().describe("How long a child may run; 0 is no limit"),
  ...ignored(["maxConcurrent"], "ignored; set limits.activeChildren and limits.concurrentRuns"),
  ...ignored(["thinking", "archiveAfterMinutes", "announceTimeoutMs", "requireAgentId", "delegationMode"]),
};

const amount = z.number().min(0).optional();

export const budgetSchema = periodLimitsSchema.extend({
  taskUsd: amount.describe("US dollars for a task and all that it starts"),
  taskTokens: amount.describe("Tokens for a task and all that it starts"),
});

const runtimeSchema = z
  .strictObject({
    type: z.enum(["builtin", "embedded", "rpc", "acp"]).describe("embedded is another spelling of builtin"),
    command: text.optional().describe("The program. Without one, rpc runs the subprocess that Muster ships"),
    args: z.array(z.string()).optional(),
    env: z.record(z.string(), z.string()).optional(),
    ...ignored(["acp"], "ignored; give the ACP program as runtime.command"),
  })
  .refine(({ type, command }) => type !== "acp" || command, { path: ["command"], error: "name the ACP program to run" })
  .refine(({ type, command }) => type === "acp" || type === "rpc" || !command, {
    path: ["type"],
    error: 'a command needs the type "rpc" or "acp"',
  });

const settings = {
  model: modelSchema.optional(),
  thinkingLevel: thinkingSchema.optional().describe("How much the model reasons before it answers"),
  thinkingDefault: thinkingSchema.optional().describe("Another spelling of thinkingLevel"),
  workspace: text.optional().describe("The agent's folder: absolute, from ~, or from the config file's folder"),
  skills: z.array(text).optional().describe("The skills that the agent may use; all of them if left out"),
  budget: budgetSchema.optional().describe("Hard limits on what the agent spends"),
  runtime: runtimeSchema.optional().describe("What runs the agent's loop"),
  tools: toolsSchema.optional(),
  approvals: approvalsSchema.optional().describe("Who approves what the agent may not do by itself"),
  sandbox: sandboxSchema.optional().describe("Running commands and file tools in Docker"),
  maxConcurrent: z.int().min(1).optional().describe("The agent's runs at once, in the whole fleet"),
  ...memorySettings,
  heartbeat: heartbeatSchema
    .optional()
    .describe("A turn at an interval, which speaks only if something needs attention"),
  ...ignored(["contextPruning", "identity", "groupChat", "params"]),
};

export const defaultsSchema = z.looseObject({
  ...settings,
  models: z
    .record(z.string(), z.looseObject({ alias: text.optional().describe("A short name for this model") }))
    .optional()
    .describe("Aliases, by provider/model"),
  subagents: z
    .strictObject({
      ...subagents,
      maxSpawnDepth: z.int().min(1).optional().describe("Another spelling of limits.subagentDepth"),
      maxChildrenPerAgent: z.int().min(1).optional().describe("Another spelling of limits.activeChildren"),
    })
    .optional(),
});

export const agentSchema = z.looseObject({
  id: agentIdSchema.optional().describe("Required in agents.list; lower-cased"),
  name: line.optional().describe("The name that people see"),
  default: z.boolean().optional().describe("Takes the calls that name no agent"),
  restore: z.boolean().optional().describe("This is the removed agent of this id, with its keys, sessions and grants"),
  ...settings,
  subagents: z.strictObject(subagents).optional(),
  ...ignored(["models"]),
});

export type DefaultsBlock = z.output<typeof defaultsSchema>;
export type AgentBlock = z.output<typeof agentSchema>;
export type ModelChoice = z.output<typeof modelSchema>;
