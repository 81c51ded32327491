import { MODEL_APIS } from "@muster/runtime";
import { z } from "zod";
import { DEFAULT_LIMITS, type Limits } from "../kernel/limits.ts";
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

const api = z.enum(MODEL_APIS).optional().describe("The wire format");
const price = z.number().min(0).optional();

const modelSchema = z.looseObject({
  id: z.string().trim().min(1).describe("The model's name at its provider"),
  name: z.string().optional(),
  api,
  reasoning: z.boolean().optional().describe("Whether it takes a thinking level"),
  input: z
    .array(z.string())
    .transform((kinds) => kinds.filter((kind) => kind === "text" || kind === "image"))
    .optional()
    .describe("What it reads: text, image"),
  contextWindow: z.int().positive().optional().describe("Tokens that a request may hold"),
  maxTokens: z.int().positive().optional().describe("Tokens that a reply may hold"),
  cost: z
    .looseObject({ input: price, output: price, cacheRead: price, cacheWrite: price })
    .optional()
    .describe("US dollars for a million tokens"),
  compat: z.record(z.string(), z.unknown()).optional().describe("Where the server departs from its wire format"),
});

const providerSchema = z.looseObject({
  baseUrl: httpUrl.optional().describe("Where the provider's API is"),
  apiKey: z.string({ error: 'expected text, such as "${MY_KEY}"' }).optional().describe("Best written as ${VAR}"),
  api,
  headers: z.record(z.string(), z.string()).optional().describe("Sent with each request"),
  models: z.array(modelSchema).default([]),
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
    .describe("Host names by which the gateway is reached"),
  allowedOrigins: z
    .array(httpUrl.transform((url) => new URL(url).origin))
    .optional()
    .describe("Other origins whose pages may call the gateway"),
  trustedProxies: z
    .array(z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], { error: "expected an IP address or a CIDR range" }))
    .optional()
    .describe("Proxies whose forwarded headers count"),
  tools: z
    .strictObject({
      deny: toolPatternsSchema.optional().describe("Added to tools.deny"),
      ...ignored(["allow"], "ignored; a key's tools list says what it may invoke"),
    })
    .optional(),
  nodes: z
    .looseObject({
      denyCommands: z.array(z.string()).optional().describe("Any entry denies node.invoke"),
      commands: z.strictObject({ deny: z.array(z.string()).optional(), ...ignored(["allow"]) }).optional(),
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
  Object.entries(DEFAULT_LIMITS).map(([name, value]) => {
    const count = z.int().min(1);
    return [
      name,
      (name.endsWith("Seconds") ? count.max(LONGEST_TIMER) : count).optional().describe(`Default: ${value}`),
    ];
  }),
) as Record<keyof Limits, z.ZodOptional<z.ZodInt>>;

const enabled = z.boolean().optional();
const names = z.array(z.string().toLowerCase()).optional();
const pluginSchema = z.object({
  enabled,
  config: z.object({ webSearch: searchServiceSchema.optional() }).optional(),
});

/** The config as people write it. In a strict object an unknown key is an error; in a loose one, a warning. */
export const configSchema = z.looseObject({
  $schema: z.string().optional(),
  models: z
    .looseObject({
      providers: z
        .record(z.string().regex(/^[^\s/]+$/), providerSchema)
        .optional()
        .describe("Providers, by name"),
      mode: z.enum(["merge", "replace"]).optional().describe("Providers are always merged with the built-in ones"),
    })
    .optional(),
  agent: defaultsSchema.optional().describe("Another spelling of agents.defaults"),
  agents: z
    .looseObject({
      defaults: defaultsSchema.optional().describe("Settings for every agent"),
      list: z.array(agentSchema).optional().describe("The agents"),
      entries: z.record(z.string(), agentSchema).optional().describe("Another spelling of list, by id"),
    })
    .optional(),
  tools: toolsSchema.optional(),
  budget: budgetSchema.optional().describe("Hard limits on what all agents spend together"),
  gateway: gatewaySchema.optional(),
  signIn: signInSchema.optional(),
  limits: z.strictObject(limitsShape).optional().describe("Passing one gets a refusal that names it"),
  logging: z
    .looseObject({
      redactPatterns: z.array(redactPatternSchema).optional().describe("More regular expressions to mask"),
      ...ignored(["redactSensitive"], "ignored; redaction is always on"),
    })
    .optional(),
  memory: memorySchema.optional().describe("What agents remember between sessions"),
  git: gitSchema.optional(),
  browser: browserSchema.prefault({}),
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
        .describe("Private hosts that a task's callback may go to"),
    })
    .prefault({}),
  notifications: notificationsSchema.optional().describe("Who is told when a person is needed, or something fails"),
  mcp: mcpSchema.prefault({}),
  channels: channelsSchema.optional().describe("The chat services and webhooks through which people reach agents"),
  bindings: bindingsSchema.optional().describe("Which agent takes a channel's messages"),
  session: sessionSchema.optional(),
  commands: commandsSchema.optional(),
  messages: messagesSchema,
  skills: skillsSchema,
  plugins: partly(
    { enabled, allow: names, deny: names, entries: z.record(z.string(), pluginSchema).optional() },
    "Muster has no plugins; this can only set up web search, or switch off the browser, the canvas or a channel",
  ),
  canvasHost: partly({ enabled }, "only enabled: false counts, and denies the canvas tools"),
  ...ignored(["env"], "ignored; set variables in the gateway's environment, or in tools.exec.env for commands"),
  hooks: hooksSchema,
  cron: partly({ enabled }, "only enabled: false counts, and stops heartbeats and the automations tool"),
  ...ignored(["auth", "talk", "tts", "acp"]),
});

export type ConfigFile = z.output<typeof configSchema>;

/** For editors. The gateway checks more than a schema can say, such as that spellings agree. */
export function configJsonSchema(): Record<string, unknown> {
  return { title: "Muster config", ...z.toJSONSchema(configSchema, { io: "input" }) };
}
