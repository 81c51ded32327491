import { z } from "zod";
import { hostPatterns } from "./git-schema.ts";
import { ignored, refused } from "./foreign-keys.ts";
import { checkOwnTool } from "./own-tool-schema.ts";

export const httpUrl = z.url({ protocol: /^https?$/, error: "expected a URL that starts with http:// or https://" });
const variables = z.record(z.string(), z.string());

const customToolSchema = z.strictObject({
  description: z.string().trim().min(1),
  parameters: z
    .record(z.string(), z.unknown())
    .default({ type: "object", properties: {} })
    .describe("A JSON Schema for an object"),
  command: z
    .array(z.string(), {
      error: 'expected the program and its arguments as a list, such as ["kubectl", "get", "{kind}"]',
    })
    .min(1)
    .describe("The program and its arguments. {name} is replaced by that parameter. No shell is involved"),
  env: variables.default({}),
  timeoutSeconds: z.number().positive().optional(),
  readOnly: z.boolean().default(false).describe("It changes nothing, so a direct call needs no task"),
});

export const customToolsSchema = z
  .record(z.string(), customToolSchema.superRefine(checkOwnTool))
  .describe("Your own tools, by name");

const oauthSchema = z
  .looseObject({
    scope: z.string().optional().describe("If not what the server asks for"),
    clientId: z.string().optional().describe("Of a client that you registered. By default Muster registers itself"),
    clientSecret: z.string().optional(),
    clientMetadataUrl: httpUrl.optional().describe("A client ID metadata document that you serve"),
    allowedHosts: hostPatterns.optional().describe("The private hosts at which its provider may be"),
    identity: z
      .literal("shared", {
        error: "Muster signs in once for all askers; give each person's account an agent and a server of its own",
      })
      .optional(),
    ...ignored(["redirectUrl", "authProfileId"], "ignored; sign in on the dashboard's MCP servers page"),
  })
  .describe("How Muster signs in to this server");

const mcpServerSchema = z
  .strictObject({
    command: z.string().min(1).optional().describe("A program that speaks MCP on stdio"),
    args: z.array(z.string()).default([]),
    env: variables.default({}),
    cwd: z.string().optional(),
    url: httpUrl.optional().describe("An MCP endpoint"),
    headers: variables.default({}),
    transport: z.enum(["stdio", "streamable-http", "http", "sse"]).optional(),
    enabled: z.boolean().default(true),
    auth: z.literal("oauth").optional().catch(undefined).describe("Sign in even if headers has an Authorization"),
    oauth: oauthSchema.optional(),
    ...ignored(["type", "timeout", "connectTimeout", "connectionTimeoutMs", "requestTimeoutMs"]),
    ...ignored(["supportsParallelToolCalls", "codex"]),
    ...ignored(
      ["sslVerify", "clientCert", "clientKey"],
      "ignored; the server's certificate is checked, and Muster shows none",
    ),
    ...refused(["toolFilter"], "use tools.allow or tools.deny with <server>__<tool>"),
  })
  .refine(({ command, url }) => !command !== !url, "give either command or url")
  .refine(({ command, transport }) => !transport || (transport === "stdio") === Boolean(command), {
    path: ["transport"],
    error: "stdio goes with a command, and the others with a url",
  });

export const mcpSchema = z.looseObject({
  servers: z
    .record(z.string(), mcpServerSchema)
    .superRefine((servers, context) => {
      const names = Object.keys(servers);
      for (const name of names) {
        const first = names.find((each) => each.toLowerCase() === name.toLowerCase());
        // With __ in its name, one server's tool could pass for another's.
        if (/^(?!.*(?:__|_$))[a-z][\w-]{0,29}$/i.test(name) && first === name) continue;
        const message =
          "a server's name is a letter and then up to 29 letters, digits, - or single _, and differs from the others in more than case";
        context.addIssue({ code: "custom", path: [name], message });
      }
    })
    .default({})
    .describe("Each server's tools are named <server>__<tool>"),
});

export const browserSchema = z.looseObject({
  enabled: z.boolean().optional().describe("false denies the browser tool"),
  executablePath: z.string().optional().describe("Chromium, if it is not on PATH"),
  allowPrivateNetwork: z.boolean().default(false).describe("Lets pages reach private and loopback addresses"),
  allowedHosts: z
    .array(z.string().toLowerCase())
    .default([])
    .describe("Private hosts that pages may reach, as host or host:port"),
  ...ignored(["ssrfPolicy"], "ignored; set browser.allowPrivateNetwork or browser.allowedHosts"),
  ...ignored(["noSandbox", "profiles", "headless", "defaultProfile"]),
});
