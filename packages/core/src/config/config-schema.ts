import { MODEL_APIS } from "@muster/runtime";
import { z } from "zod";
import { LIMITS, type Limits } from "../kernel/limits.ts";
import { parseHostPattern } from "../kernel/network.ts";
import { compileRedactPattern } from "../kernel/redaction/custom-pattern.ts";
import { agentSchema, budgetSchema, defaultsSchema } from "./agent-schema.ts";
import { bindingsSchema, channelsSchema, commandsSchema, messagesSchema, sessionSchema } from "./channels-schema.ts";
import { ignored, partly, refused } from "./foreign-keys.ts";
import { gitSchema } from "./git-schema.ts";
import { hooksSchema } from "./hooks-schema.ts";
import { memorySchema } from "./memory-schema.ts";
import { notificationsSchema } from "./notification-rules.ts";
import { browserSchema, httpUrl, mcpSchema } from "./outside-schema.ts";
import { signInSchema } from "./sign-in-schema.ts";
import { skillsSchema } from "./skills-schema.ts";
import { toolPatternsSchema, toolsSchema } from "./tools-schema.ts";
import { searchServiceSchema } from "./web-schema.ts";

const api = z
  .enum(MODEL_APIS)
  .optional()
  .describe("The wire format. Default: the provider's, or else `openai-completions`");
const price = z.number().min(0).optional();

const modelSchema = z.looseObject({
  id: z.string().trim().min(1).describe("The model's name at its provider"),
  name: z.string().optional().describe("The name that people see"),
  api,
  reasoning: z.boolean().optional().describe("Whether it takes a thinking level. Default: `false`"),
  input: z
    .array(z.string())
    .transform((kinds) => kinds.filter((kind) => kind === "text" || kind === "image"))
    .optional()
    .describe('What it reads. Add `image` for a model that sees images. Default: `["text"]`'),
  contextWindow: z
    .int()
    .positive()
    .optional()
    .describe("The tokens that a request may hold, to which compaction fits it. Default: 128000"),
  maxTokens: z
    .int()
    .positive()
    .optional()
    .describe(
      "The tokens of the longest reply. Anthropic's format must name one, and gets 32,000. Default: the server's",
    ),
  cost: z
    .looseObject({
      input: price.describe("For input that was not cached"),
      output: price.describe("For output"),
      cacheRead: price.describe("For input that came from the provider's cache"),
      cacheWrite: price.describe("For input that was written to that cache"),
    })
    .optional()
    .describe("US dollars for a million tokens. A model with no price costs zero, so only a budget in tokens holds it"),
  compat: z
    .record(z.string(), z.unknown())
    .optional()
    .describe(
      "The pi library's switches for a server's quirks, such as `{ supportsUsageInStreaming: false }`, and " +
        "also `supportsTools`",
    ),
});

const providerSchema = z.looseObject({
  baseUrl: httpUrl
    .optional()
    .describe("Where its API is. For OpenAI's two formats it usually ends in `/v1`, and for Anthropic's it does not"),
  apiKey: z
    .string({ error: 'expected text, such as "${MY_KEY}"' })
    .optional()
    .describe("Its key, best written as `${VAR}` or `${secret:NAME}`"),
  api,
  headers: z.record(z.string(), z.string()).optional().describe("Sent with each request"),
  models: z
    .array(modelSchema)
    .default([])
    .describe(
      "Its models. Listing them is optional. What an entry leaves out comes from the built-in catalog or " +
        "the model's server, before the default applies",
    ),
});

const gatewaySchema = z.looseObject({
  allowedHosts: z
    .array(
      z
        .string()
        .regex(/^[^\s/]+$/, "expected a host name, with no scheme or path")
        .toLowerCase(),
    )
    .optional()
    .describe("The host names by which browsers reach the gateway. `localhost` and IP addresses need no entry"),
  allowedOrigins: z
    .array(httpUrl.transform((url) => new URL(url).origin))
    .optional()
    .describe("Other origins whose pages may call the gateway with a key. They get CORS headers"),
  trustedProxies: z
    .array(z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], { error: "expected an IP address or a CIDR range" }))
    .optional()
    .describe("The addresses or ranges of proxies whose `X-Forwarded-For`, `-Host` and `-Proto` count"),
  tools: z
    .strictObject({
      deny: toolPatternsSchema.optional().describe("Added to `tools.deny`, so it applies to agents too"),
      ...ignored(["allow"], "ignored; a key's tools list says what it may invoke"),
    })
    .optional(),
  nodes: z
    .looseObject({
      denyCommands: z.array(z.string()).optional().describe("Any entry denies `node.invoke`"),
      commands: z
        .strictObject({
          deny: z.array(z.string()).optional().describe("Any entry denies `node.invoke`"),
          ...ignored(["allow"]),
        })
        .optional(),
    })
    .optional(),
  ...ignored(["port", "bind"], "ignored; set MUSTER_HOST and MUSTER_PORT"),
  ...ignored(["auth"], "ignored; every request needs a Muster key"),
  ...refused(["tls"], "serve TLS from a proxy, and list it in gateway.trustedProxies"),
  ...ignored(["mode", "controlUi", "tailscale", "remote", "reload", "http", "roles"]),
});

const redactPatternSchema = z.string().superRefine((pattern, context) => {
  try {
    compileRedactPattern(pattern);
  } catch (error) {
    context.addIssue({ code: "custom", message: (error as SyntaxError).message });
  }
});

/** A timer set for longer than this many seconds fires at once. */
const LONGEST_TIMER = 2_147_483;

const limitsShape = Object.fromEntries(
  Object.entries(LIMITS).map(([name, [value, meaning]]) => {
    const count = z.int().min(1);
    return [
      name,
      (name.endsWith("Seconds") ? count.max(LONGEST_TIMER) : count)
        .optional()
        .describe(`${meaning}. Default: ${Number.isFinite(value) ? value : "forever"}`),
    ];
  }),
) as Record<keyof Limits, z.ZodOptional<z.ZodInt>>;

const enabled = z.boolean().optional();
const names = z.array(z.string().toLowerCase()).optional();
const pluginSchema = z.object({
  enabled: enabled.describe(
    "`false` switches off the search service, the channel, the browser or the canvas of this name",
  ),
  config: z
    .object({ webSearch: searchServiceSchema.optional().describe("Another spelling of `tools.web.search.<name>`") })
    .optional(),
});

/** The config as people write it. In a strict object an unknown key is an error; in a loose one, a warning. */
export const configSchema = z.looseObject({
  $schema: z.string().optional().describe("The JSON Schema that an editor checks the file against"),
  models: z
    .looseObject({
      providers: z
        .record(z.string().regex(/^[^\s/]+$/), providerSchema)
        .optional()
        .describe(
          "Providers, by name. Under a built-in provider's name, each key that you set overrides the built-in one",
        ),
      mode: z
        .enum(["merge", "replace"])
        .optional()
        .describe("It has no effect: providers are always merged with the built-in ones"),
    })
    .optional()
    .describe("Model providers"),
  agent: defaultsSchema.optional().describe("Another spelling of `agents.defaults`"),
  agents: z
    .looseObject({
      defaults: defaultsSchema
        .optional()
        .describe(
          "Settings for every agent. An agent's own value wins, and `sandbox`, `subagents` and `budget` merge " +
            "key by key",
        ),
      list: z.array(agentSchema).optional().describe("The agents. With none, there is one, named `main`"),
      entries: z.record(z.string(), agentSchema).optional().describe("Another spelling of `list`, by id"),
    })
    .optional()
    .describe("The agents and their settings"),
  tools: toolsSchema.optional(),
  budget: budgetSchema
    .optional()
    .describe(
      "Hard limits on what all agents spend together. The same block in an agent limits that agent. There " +
        "are none by default. Tokens count input, output, cache reads and cache writes",
    ),
  gateway: gatewaySchema
    .optional()
    .describe(
      "Which browsers and proxies may reach the gateway. Its address, home and database are environment variables",
    ),
  signIn: signInSchema.optional(),
  limits: z
    .strictObject(limitsShape)
    .optional()
    .describe("Sizes, counts and times. Each is a whole number above 0, and a refusal names the one that was passed"),
  logging: z
    .looseObject({
      redactPatterns: z
        .array(redactPatternSchema)
        .optional()
        .describe(
          "More regular expressions to mask, plain or as `/source/flags`. They run in RE2. One that RE2 cannot " +
            "run (look-ahead, a back-reference, the `m` flag) runs in JavaScript's engine, with a warning. A text" +
            " that takes more than 50 ms, plus 1 ms for each 2,000 characters, is masked whole",
        ),
      ...ignored(["redactSensitive"], "ignored; redaction is always on"),
    })
    .optional()
    .describe("What is masked in redacted views and in the log"),
  memory: memorySchema.optional().describe("What agents remember between sessions. An agent can have its own block"),
  git: gitSchema.optional().describe("Where tasks may check out from"),
  browser: browserSchema
    .prefault({})
    .describe("The `browser` tool, and the private hosts that it and `web_fetch` may reach"),
  callbacks: z
    .strictObject({
      allowedHosts: z
        .array(
          z
            .string()
            .refine(
              (host) => (parseHostPattern(host)?.kind ?? "any") !== "any",
              "expected a host, *.domain or a range of addresses, with or without :port",
            ),
        )
        .default([])
        .describe(
          "The private hosts that a task's callback may go to, as `ci.internal:8443`, `*.corp.example` or " +
            "`10.1.0.0/16`",
        ),
    })
    .prefault({})
    .describe("Where tasks' callbacks may go"),
  notifications: notificationsSchema
    .optional()
    .describe(
      "Who is told when a person is needed, or something fails. There are no rules by default. A rule has " +
        "`url` and `secret`, or `conversation`",
    ),
  mcp: mcpSchema.prefault({}).describe("MCP servers, whose tools agents get"),
  channels: channelsSchema
    .optional()
    .describe(
      "The chat services and webhooks through which people reach agents. A channel's own block is the " +
        "account `default`. An account is off if its token is missing or is a placeholder",
    ),
  bindings: bindingsSchema
    .optional()
    .describe(
      "Which agent takes a channel's messages. The most exact match wins: thread, room or sender, server, " +
        "account, channel. With none, the default agent answers. A binding lets nobody in",
    ),
  session: sessionSchema.optional().describe("Which session takes a direct message"),
  commands: commandsSchema.optional().describe("Which chat senders are owners, and who may use chat commands"),
  messages: messagesSchema,
  skills: skillsSchema,
  plugins: partly(
    {
      enabled: enabled.describe("`false` denies the browser and canvas tools"),
      allow: names.describe("If it has entries, `browser` and `canvas` are denied unless it names them"),
      deny: names.describe("Has the effect of `enabled: false` on each entry that it names"),
      entries: z.record(z.string(), pluginSchema).optional().describe("By a plugin's name"),
    },
    "Muster has no plugins; this can only set up web search, or switch off the browser, the canvas or a channel",
    "OpenClaw's switches for plugins. Muster has no plugins, so this can only set up web search, or switch off the browser, the canvas or a channel",
  ),
  canvasHost: partly(
    { enabled: enabled.describe("`false` denies the canvas tools") },
    "only enabled: false counts, and denies the canvas tools",
    "OpenClaw's switch for the canvas",
  ),
  ...ignored(["env"], "ignored; set variables in the gateway's environment, or in tools.exec.env for commands"),
  hooks: hooksSchema,
  cron: partly(
    { enabled: enabled.describe("`false` stops heartbeats, and denies the `automations` tool") },
    "only enabled: false counts, and stops heartbeats and the automations tool",
    "OpenClaw's switch for scheduled work",
  ),
  ...ignored(["auth", "talk", "tts", "acp"]),
});

export type ConfigFile = z.output<typeof configSchema>;

/** For editors. The gateway checks more than a schema can say, such as that spellings agree. */
export function configJsonSchema(): Record<string, unknown> {
  return { title: "Muster config", ...z.toJSONSchema(configSchema, { io: "input" }) };
}
