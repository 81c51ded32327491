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
  allow: toolPatternsSchema
    .optional()
    .describe("Only these tools pass. An empty list sets no limit, and gets a warning"),
  deny: toolPatternsSchema.optional().describe("These tools are removed, whatever allows them"),
  alsoAllow: toolPatternsSchema.optional().describe("Tools to add to the profile, or to this layer's own list"),
};
const rulesSchema = z.strictObject(rules);
const profile = z
  .enum(["minimal", "messaging", "coding", "full"])
  .optional()
  .describe("The tools to start from. The most specific profile wins. Default: `full`");
const providerRulesSchema = z.strictObject({ ...rules, profile });

const execSchema = z.strictObject({
  ask: z
    .enum(ASK_MODES)
    .optional()
    .describe(
      "When a model's command waits for approval. `off`: never. `elevated`: it runs confined, and waits " +
        "only to run on the host. `on-miss`: unless it is always allowed. `always`: every time, a key's " +
        "direct call too. Default: `elevated`, or `on-miss` if `sandbox.mode`, `security`, `mode` or `host: " +
        '"gateway"` is set',
    ),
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
    .describe(
      "The hosts that confined commands and containers may reach, as `example.com`, `*.example.com:443`, " +
        "`10.0.0.0/8`, `*` for every public host, or a preset such as `@npm`. An agent's list replaces the " +
        "global one. Default: none",
    ),
  security: z
    .enum(["deny", "allowlist", "full"])
    .optional()
    .describe(
      'OpenClaw\'s level. `deny` removes `bash` and `process`, and `allowlist` turns `ask: "off"` into `on-miss`',
    ),
  mode: z
    .enum(["deny", "allowlist", "ask", "auto", "full"])
    .optional()
    .describe(
      'OpenClaw\'s `security` and `ask` in one word. `full` means `ask: "off"`, `deny` removes the tools, ' +
        "and the others mean `on-miss`",
    ),
  host: z
    .enum(["auto", "gateway", "sandbox"])
    .optional()
    .describe("Where OpenClaw runs commands. `sandbox` is refused unless `sandbox.mode` is `all`"),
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

const crossing = z.boolean().describe("`false` denies `conversations_send` and `conversations_turn`");

export const toolsSchema = z
  .strictObject({
    profile,
    ...rules,
    ask: toolPatternsSchema
      .optional()
      .describe("Each call of these tools waits for approval. An agent's list adds to the global one"),
    byProvider: z
      .record(z.string(), providerRulesSchema)
      .optional()
      .describe("Rules by `provider` or `provider/model`. Each takes the same keys as `group`, and `profile`"),
    group: rulesSchema.optional().describe("Rules for group chats"),
    sandbox: z
      .strictObject({
        tools: rulesSchema.optional().describe("Rules for sandboxed sessions, with the same keys as `group`"),
      })
      .optional(),
    subagents: z
      .strictObject({
        tools: rulesSchema.optional().describe("Rules for sub-agents, with the same keys as `group`"),
        ...ignored(["model"], "ignored; set subagents.model on the agent"),
      })
      .optional(),
    custom: customToolsSchema.optional(),
    exec: execSchema.optional().describe("How commands run"),
    bash: execSchema.optional().describe("Another spelling of `exec`"),
    sessions: z
      .strictObject({
        visibility: z
          .enum(VISIBILITY_SCOPES)
          .optional()
          .describe(
            "What a session sees: itself, also the sessions spawned beneath it, also its agent's, or every " +
              "agent's. Default: `tree`",
          ),
      })
      .optional(),
    agentToAgent: z
      .strictObject({
        enabled: z.boolean().optional().describe("`false` narrows the visibility `all` to `agent`"),
        allow: z.array(z.string()).optional().describe("Under the visibility `all`, a list without `*` is an error"),
      })
      .optional()
      .describe("OpenClaw's guard between agents"),
    fs: z
      .strictObject({
        workspaceOnly: z.boolean().optional().describe("It has no effect: file tools are always held to the workspace"),
        guestWrites: z
          .enum(["private", "workspace"])
          .optional()
          .describe(
            "Where guests and groups write: in a folder for each chat, or in the workspace that all of them read." +
              " Default: `private`",
          ),
      })
      .optional()
      .describe("How the file tools work"),
    ...refused(["toolsBySender"], "give those senders an agent with fewer tools"),
    ...ignored(["elevated"], "ignored; a confined session asks with bash's elevated, and one in a container cannot"),
    ...ignored(["loopDetection"], "ignored; set limits.identicalFailingCalls and limits.modelCallsPerRun"),
    message: partly(
      {
        crossContext: z.object({ allowWithinProvider: crossing, allowAcrossProviders: crossing }).partial().optional(),
      },
      "only crossContext counts; false there denies conversations_send and conversations_turn",
      "OpenClaw's guard on writing to other chats",
    ),
    web: webSchema,
    toolSearch: z
      .union([
        z.boolean(),
        z.looseObject({ enabled: z.boolean().optional().describe("The same switch, as OpenClaw writes it") }),
      ])
      .optional()
      .describe(
        "With `false`, a model is given every tool's schema, and does not search for the less common ones. " +
          "Default: `true`",
      ),
    ...ignored(["media", "links", "codeMode", "sessions_spawn", "github"]),
    ...ignored(["experimental", "updatePlan", "swarm"]),
  })
  .describe(
    "Which tools are available, and how they run. The block can also stand in `agents.defaults` and in an" +
      " agent. A tool must be in each layer's `allow` list and in no `deny` list. Of the other settings the" +
      " most specific wins, and `exec.env` and `custom` merge by name",
  );

export type ToolsBlock = z.output<typeof toolsSchema>;
export type RulesBlock = z.output<typeof providerRulesSchema>;
