import { ASK_MODES, VISIBILITY_SCOPES } from "@muster/protocol";
import { z } from "zod";
import { parseHostPattern } from "../kernel/network.ts";
import { ignored, partly, refused } from "./foreign-keys.ts";
import { HOST_PRESETS } from "./host-presets.ts";
import { customToolsSchema } from "./outside-schema.ts";
import { webSchema } from "./web-schema.ts";

/** `checkToolNames` checks them, since it knows the tools. */
export const toolPatternsSchema = z.array(z.string());

const rules = {
  allow: toolPatternsSchema.optional().describe("Only these tools pass. An empty list sets no limit"),
  deny: toolPatternsSchema.optional().describe("These tools are removed, whatever allows them"),
  alsoAllow: toolPatternsSchema.optional().describe("Tools to add to the profile, or to this layer's own list"),
};
const rulesSchema = z.strictObject(rules);
const profile = z.enum(["minimal", "messaging", "coding", "full"]).optional().describe("The tools to start from");
const providerRulesSchema = z.strictObject({ ...rules, profile });

const execSchema = z.strictObject({
  ask: z
    .enum(ASK_MODES)
    .optional()
    .describe("When a model's command waits for approval. Under elevated, the others run confined"),
  env: z
    .record(z.string().regex(/^[A-Za-z_]\w*$/), z.string(), {
      error: (issue) => (issue.code === "invalid_key" ? "not a name that a variable can have" : undefined),
    })
    .optional()
    .describe("Variables to add to the clean environment of each command"),
  allowedHosts: z
    .array(
      z.string().refine((entry) => HOST_PRESETS.has(entry) || parseHostPattern(entry) !== null, {
        error: ({ input }) =>
          `"${String(input)}" is not a host such as example.com, *.example.com or 127.0.0.1:8080, nor one of ${[...HOST_PRESETS.keys()].join(", ")}`,
      }),
    )
    .optional()
    .describe("The hosts that confined commands and containers may reach. An agent's list replaces the global one"),
  security: z.enum(["deny", "allowlist", "full"]).optional().describe("deny removes bash and process"),
  mode: z.enum(["deny", "allowlist", "ask", "auto", "full"]).optional().describe("security and ask in one word"),
  host: z.enum(["auto", "gateway", "sandbox"]).optional().describe("sandbox requires sandbox.mode to be all"),
  ...ignored(["timeoutSec", "timeoutSeconds"], "ignored; set limits.commandSeconds"),
  ...ignored(["pathPrepend"], "ignored; set PATH in exec.env"),
  ...ignored(
    ["safeBins", "safeBinTrustedDirs", "safeBinProfiles", "strictInlineEval", "reviewer"],
    "ignored; a person approves each command, or a prefix",
  ),
  ...ignored(["node", "applyPatch", "backgroundMs", "cleanupMs", "commandHighlighting", "approvalRunningNoticeMs"]),
  ...ignored(["notifyOnExit", "notifyOnExitEmptySuccess"]),
  ...ignored(["grantExpiryDays"], "ignored; a standing approval lasts until it is revoked"),
});

export const toolsSchema = z
  .strictObject({
    profile,
    ...rules,
    ask: toolPatternsSchema.optional().describe("Each call of these tools waits for approval. The lists add up"),
    byProvider: z.record(z.string(), providerRulesSchema).optional().describe("Rules by provider or provider/model"),
    group: rulesSchema.optional().describe("Rules for group chats"),
    sandbox: z.strictObject({ tools: rulesSchema.optional() }).optional().describe("Rules for sandboxed sessions"),
    subagents: z
      .strictObject({
        tools: rulesSchema.optional(),
        ...ignored(["model"], "ignored; set subagents.model on the agent"),
      })
      .optional()
      .describe("Rules for sub-agents"),
    custom: customToolsSchema.optional(),
    exec: execSchema.optional().describe("How commands run"),
    bash: execSchema.optional().describe("Another spelling of exec"),
    sessions: z
      .strictObject({ visibility: z.enum(VISIBILITY_SCOPES).optional().describe("Which sessions a session can see") })
      .optional(),
    agentToAgent: z
      .strictObject({ enabled: z.boolean().optional(), allow: z.array(z.string()).optional() })
      .optional()
      .describe("enabled: false narrows visibility all to agent"),
    fs: z
      .strictObject({
        workspaceOnly: z.boolean().optional(),
        guestWrites: z
          .enum(["private", "workspace"])
          .optional()
          .describe(
            "Where guests and groups write: a folder for each chat (the default), or the workspace that all of them read",
          ),
      })
      .optional()
      .describe("File tools are always confined to the workspace"),
    ...refused(["toolsBySender"], "give those senders an agent with fewer tools"),
    ...ignored(["elevated"], "ignored; a confined session asks with bash's elevated, and one in a container cannot"),
    ...ignored(["loopDetection"], "ignored; set limits.identicalFailingCalls and limits.modelCallsPerRun"),
    message: partly(
      {
        crossContext: z
          .object({ allowWithinProvider: z.boolean(), allowAcrossProviders: z.boolean() })
          .partial()
          .optional(),
      },
      "only crossContext counts; false there denies conversations_send and conversations_turn",
    ),
    web: webSchema,
    toolSearch: z
      .union([z.boolean(), z.looseObject({ enabled: z.boolean().optional() })])
      .optional()
      .describe("With false, a model is given every tool's schema, and not the less common ones by search"),
    ...ignored(["media", "links", "codeMode", "sessions_spawn", "github"]),
    ...ignored(["experimental", "updatePlan", "swarm"]),
  })
  .describe("Which tools are available, and how they run");

export type ToolsBlock = z.output<typeof toolsSchema>;
export type RulesBlock = z.output<typeof providerRulesSchema>;
