import { z } from "zod";
import { hostPatterns } from "./git-schema.ts";
import { ignored, refused } from "./foreign-keys.ts";
import { checkOwnTool } from "./own-tool-schema.ts";

export const httpUrl = z.url({ protocol: /^https?$/, error: "expected a URL that starts with http:// or https://" });
const variables = z.record(z.string(), z.string());

const customToolSchema = z.strictObject({
  description: z.string().trim().min(1).describe("What the model is told of it"),
  parameters: z
    .record(z.string(), z.unknown())
    .default({ type: "object", properties: {} })
    .describe(
      "A JSON Schema for an object. It may use `type`, `enum`, `const`, `default`, `pattern`, `format`, the" +
        " bounds of lengths, numbers and lists, `multipleOf`, `items`, `properties`, `required`, " +
        "`additionalProperties`, `title`, `description` and `examples`. Any other keyword is an error. " +
        "Default: no parameters",
    ),
  command: z
    .array(z.string(), {
      error: 'expected the program and its arguments as a list, such as ["kubectl", "get", "{kind}"]',
    })
    .min(1)
    .describe(
      "The program and its arguments. No shell is involved. `{name}` is replaced by that parameter, and " +
        "`\\{name}` is plain text. An argument is dropped if its parameter is absent, and repeated for each " +
        "item of a list. A value that would open an argument with `-` is refused, unless it is in an `enum` " +
        "or `const`, or the `pattern` starts with `^-`",
    ),
  env: variables.default({}).describe("Its variables, besides `tools.exec.env`"),
  timeoutSeconds: z.number().positive().optional().describe("How long it may run. Default: `limits.commandSeconds`"),
  readOnly: z
    .boolean()
    .default(false)
    .describe("It changes nothing, so a direct call gets no task, and a reply's calls of it run together"),
});

export const customToolsSchema = z
  .record(z.string(), customToolSchema.superRefine(checkOwnTool))
  .describe("Your own tools, by name. Each runs a program in the workspace, with no approval");

const oauthSchema = z
  .looseObject({
    scope: z.string().optional().describe("Scopes to ask for, besides those that the server names"),
    clientId: z
      .string()
      .optional()
      .describe("The id of a client that you registered. Default: Muster registers itself"),
    clientSecret: z.string().optional().describe("That client's secret"),
    clientMetadataUrl: httpUrl.optional().describe("A client ID metadata document that you serve"),
    allowedHosts: hostPatterns.optional().describe("The private hosts at which its provider may be"),
    identity: z
      .literal("shared", {
        error: "Muster signs in once for all askers; give each person's account an agent and a server of its own",
      })
      .optional()
      .describe("One sign-in serves every asker, and no other value is taken"),
    ...ignored(["redirectUrl", "authProfileId"], "ignored; sign in on the dashboard's MCP servers page"),
  })
  .describe("How Muster signs in to this server. Most servers need none of it");

const mcpServerSchema = z
  .strictObject({
    command: z
      .string()
      .min(1)
      .optional()
      .describe("A program that speaks MCP on stdio. Each gateway runs one, for all agents. Give this or `url`"),
    args: z.array(z.string()).default([]).describe("The program's arguments"),
    env: variables.default({}).describe("Variables to add to its clean environment"),
    cwd: z.string().optional().describe("The folder that it runs in. Default: the gateway's home"),
    url: httpUrl.optional().describe("An MCP endpoint"),
    headers: variables.default({}).describe("Sent with each request to `url`"),
    transport: z
      .enum(["stdio", "streamable-http", "http", "sse"])
      .optional()
      .describe("How it is reached. Default: `stdio` for a command; for a URL, streamable HTTP and then SSE"),
    enabled: z.boolean().default(true).describe("`false` removes the server"),
    auth: z
      .literal("oauth")
      .optional()
      .catch(undefined)
      .describe("Signs in although `headers` has an `Authorization`, which is then not sent"),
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
    .describe("Servers by name. Each one's tools are named `<server>__<tool>`"),
});

export const browserSchema = z.looseObject({
  enabled: z.boolean().optional().describe("`false` denies the `browser` tool to everyone. Default: `true`"),
  executablePath: z
    .string()
    .optional()
    .describe("The path of Chromium. Default: `chromium`, `chromium-browser` or `google-chrome` on `PATH`"),
  allowPrivateNetwork: z.boolean().default(false).describe("Lets pages reach private and loopback addresses"),
  allowedHosts: z
    .array(z.string().toLowerCase())
    .default([])
    .describe(
      "The private hosts that pages may reach, as `host` or `host:port`. An entry names the host as the URL" +
        " does, so `127.0.0.1` does not allow `localhost`",
    ),
  ...ignored(["ssrfPolicy"], "ignored; set browser.allowPrivateNetwork or browser.allowedHosts"),
  ...ignored(["noSandbox", "profiles", "headless", "defaultProfile"]),
});
