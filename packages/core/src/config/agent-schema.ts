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
  .union(
    [
      text,
      z.looseObject({
        primary: text.optional().describe("The model to ask first"),
        fallbacks: z
          .array(text)
          .optional()
          .describe(
            "The models that take over when one fails, in order. An agent that sets `model` does not inherit these",
          ),
      }),
    ],
    {
      error: 'expected "provider/model", an alias, or { primary, fallbacks }',
    },
  )
  .describe("`provider/model`, split at the first slash, or an alias. Default: by the provider keys that are set");

const thinkingSchema = z.enum([...THINKING_LEVELS, "adaptive", "max", "ultra"]);

const dockerSchema = z.strictObject({
  image: text
    .optional()
    .describe("Any image with a POSIX `sh`. Commands run in `bash` if it has one. Default: `muster-sandbox`"),
  memory: z
    .string()
    .regex(/^(?=.*[1-9])\d+(?:\.\d+)?(?:[kmg]b?|b)?$/i, 'expected a size such as "512m" or "2g"')
    .optional()
    .describe("The memory limit, such as `512m`. It includes `/tmp`, and there is no swap. Default: `2g`"),
  cpus: z
    .union([z.number().positive(), z.string().regex(/^(?=.*[1-9])\d*\.?\d+$/, "expected a number above 0")], {
      error: "expected a number above 0",
    })
    .optional()
    .describe("The number of cores. Default: no limit"),
  network: text
    .optional()
    .describe(
      "With `none`, commands reach `tools.exec.allowedHosts`. A Docker network such as `bridge` has no such" +
        " list and no secrets, and `host` also opens the host's loopback. Default: `none`",
    ),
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
  mode: z
    .enum(["off", "non-main", "all"])
    .optional()
    .describe(
      "Which sessions run in a container. `non-main` is every session but the agent's main one. Default: `off`",
    ),
  scope: z
    .enum(["session", "agent", "shared"])
    .optional()
    .describe(
      "Whether a container serves one session, an agent's sessions or all agents. Sessions share one only " +
        "if their mounts and settings are the same. Default: `session`",
    ),
  workspaceAccess: z
    .enum(["none", "ro", "rw"])
    .optional()
    .describe(
      "With `none`, `/workspace` is an empty scratch folder. With `ro` or `rw` it is the workspace. " +
        "Default: `none`",
    ),
  backend: z.literal("docker").optional().describe("Docker is the only one"),
  docker: dockerSchema.optional().describe("The container's image and limits"),
  ...ignored(["sessionToolsVisibility"], "ignored; a sandboxed session sees only its own subtree"),
  ...ignored(["workspaceRoot", "browser", "prune", "ssh"]),
});

const subagents = {
  allowAgents: z
    .array(z.union([agentIdSchema, z.literal("*")], { error: "expected an agent id or *" }))
    .optional()
    .describe("The other agents that this one may spawn, or `*` for all. It may always spawn itself"),
  model: modelSchema.optional().describe("Its children's model. It takes the same keys as `model`"),
  runTimeoutSeconds: z
    .int()
    .min(0)
    .max(2_000_000)
    .optional()
    .describe("How long a child may run. Default: 0, which is no limit"),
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
    type: z
      .enum(["builtin", "embedded", "rpc", "acp"])
      .describe(
        "`builtin`, also spelled `embedded`, runs in the gateway. `rpc` and `acp` run a program that speaks " +
          "JSON-RPC or the Agent Client Protocol",
      ),
    command: text.optional().describe("The program. Without one, `rpc` runs Muster's own loop in a subprocess"),
    args: z.array(z.string()).optional().describe("The program's arguments"),
    env: z
      .record(z.string(), z.string())
      .optional()
      .describe("Its variables, besides `PATH`, `HOME`, the locale and the time zone"),
    ...ignored(["acp"], "ignored; give the ACP program as runtime.command"),
  })
  .refine(({ type, command }) => type !== "acp" || command, { path: ["command"], error: "name the ACP program to run" })
  .refine(({ type, command }) => type === "acp" || type === "rpc" || !command, {
    path: ["type"],
    error: 'a command needs the type "rpc" or "acp"',
  });

const settings = {
  model: modelSchema.optional(),
  thinkingLevel: thinkingSchema
    .optional()
    .describe(
      "How much the model reasons before it answers. `adaptive` means `medium`, and `max` and `ultra` mean " +
        "`xhigh`. Default: `off`",
    ),
  thinkingDefault: thinkingSchema.optional().describe("Another spelling of `thinkingLevel`"),
  workspace: text
    .optional()
    .describe(
      "The agent's folder: absolute, from `~`, or from the config file's folder. The one in the defaults " +
        "goes to the default agent alone. Default: `<MUSTER_HOME>/workspaces/<id>`",
    ),
  skills: z
    .array(text)
    .optional()
    .describe(
      "The skills that the agent is offered, by name or folder, in any letter case. `[]` is none. Default: all",
    ),
  budget: budgetSchema.optional().describe("Hard limits on what the agent spends"),
  runtime: runtimeSchema.optional().describe("What runs the agent's loop. Default: the built-in loop"),
  tools: toolsSchema.optional().describe("The agent's own rules and settings for tools"),
  approvals: approvalsSchema
    .optional()
    .describe(
      "Who approves what the agent may not do by itself. An agent takes each key from the defaults unless " +
        "it has its own",
    ),
  sandbox: sandboxSchema.optional().describe("Runs commands and file tools in Docker"),
  maxConcurrent: z
    .int()
    .min(1)
    .optional()
    .describe("The agent's runs at once, in the whole fleet. Further runs wait. Default: no limit"),
  ...memorySettings,
  heartbeat: heartbeatSchema
    .optional()
    .describe(
      "A turn at an interval, which speaks only if something needs attention. There is none without this " +
        "block. If any agent has its own, only those agents beat, and otherwise the default agent does",
    ),
  ...ignored(["contextPruning", "identity", "groupChat", "params"]),
};

export const defaultsSchema = z.looseObject({
  ...settings,
  models: z
    .record(z.string(), z.looseObject({ alias: text.optional().describe("A short name for this model") }))
    .optional()
    .describe('Aliases by `provider/model`, as in `{ "lab/coder": { alias: "fast" } }`'),
  subagents: z
    .strictObject({
      ...subagents,
      maxSpawnDepth: z.int().min(1).optional().describe("Another spelling of `limits.subagentDepth`"),
      maxChildrenPerAgent: z.int().min(1).optional().describe("Another spelling of `limits.activeChildren`"),
    })
    .optional()
    .describe("Whom an agent may spawn, and how its children run"),
});

export const agentSchema = z.looseObject({
  id: agentIdSchema
    .optional()
    .describe("Required in `agents.list`. Up to 64 letters, digits, `-` or `_`. It is lower-cased"),
  name: line.optional().describe("The name that people see"),
  default: z
    .boolean()
    .optional()
    .describe("Whether it takes the calls that name no agent. Default: `main` does, or else the first agent"),
  restore: z
    .boolean()
    .optional()
    .describe(
      "Says that this is the removed agent of this id, with its keys, sessions and grants. Without it, the " +
        "id is refused while any of those remain",
    ),
  ...settings,
  subagents: z
    .strictObject(subagents)
    .optional()
    .describe("It takes the same keys as in the defaults, without `maxSpawnDepth` and `maxChildrenPerAgent`"),
  ...ignored(["models"]),
});

export type DefaultsBlock = z.output<typeof defaultsSchema>;
export type AgentBlock = z.output<typeof agentSchema>;
export type ModelChoice = z.output<typeof modelSchema>;
