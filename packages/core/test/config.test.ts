import * as fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { configSchema } from "../src/config/config-schema.ts";
import { parseConfig } from "../src/config/parse-config.ts";
import { DEFAULT_LIMITS } from "../src/kernel/limits.ts";
import { toolNames } from "../src/tools/names.ts";

const parse = (text: string, env: Record<string, string> = {}) =>
  parseConfig(text, { env: { HOME: "/u", ...env }, home: "/m", baseDir: "/c", toolNames });
const main = (text: string) => parse(text).agents.get("main")!;

test("the defaults are safe", () => {
  expect(parse("{}")).toMatchObject({ defaultAgentId: "main", limits: DEFAULT_LIMITS, warnings: [], secrets: [] });
  expect(main("{}")).toMatchObject({
    model: null,
    workspace: "/m/workspaces/main",
    visibility: "tree",
    exec: { ask: "elevated", env: {} },
    sandbox: { mode: "off" },
    subagents: { allowAgents: [] },
  });
});

test("a provider's key chooses the model, and is a secret", () => {
  const config = parse("{}", { ANTHROPIC_API_KEY: "from-the-env" });
  expect(config.agents.get("main")!.model).toMatch(/^anthropic\//);
  expect(config.secrets).toEqual(["from-the-env"]);
});

test("agents inherit from the defaults, field by field", () => {
  const { agents, defaultAgentId } = parse(`{
    tools: { exec: { ask: "always", env: { A: "1", B: "1" } }, sessions: { visibility: "agent" } },
    agents: {
      defaults: {
        model: { primary: "Quick", fallbacks: ["b/two"] }, workspace: "~/desk",
        models: { "Router/org/Model:v1": { alias: "quick" } },
        sandbox: { mode: "all", docker: { memory: "1g", cpus: "0.5" } },
      },
      list: [
        { id: "Docs", model: "a/one", sandbox: { docker: { cpus: 2 } }, tools: { exec: { env: { B: "2" } } } },
        { id: "lead", default: true, subagents: { allowAgents: ["DOCS"], model: "quick", runTimeoutSeconds: 0 } },
        { id: "ops", workspace: "../ops", tools: { sessions: { visibility: "all" } } },
      ],
    },
  }`);
  expect(defaultAgentId).toBe("lead");
  expect(agents.get("docs")).toMatchObject({
    model: "a/one",
    fallbacks: [],
    workspace: "/m/workspaces/docs",
    visibility: "agent",
    exec: { ask: "always", env: { A: "1", B: "2" } },
    sandbox: { mode: "all", docker: { memory: "1g", cpus: 2 } },
  });
  expect(agents.get("lead")).toMatchObject({
    model: "router/org/Model:v1",
    fallbacks: ["b/two"],
    workspace: "/u/desk",
    sandbox: { docker: { cpus: 0.5 } },
    subagents: { allowAgents: ["docs"], model: "router/org/Model:v1", runTimeoutSeconds: null },
  });
  expect(agents.get("ops")).toMatchObject({ workspace: "/ops", visibility: "all" });
});

test.each([
  [`{agent: {model: "a/b"}}`, `{agents: {defaults: {model: {primary: "a/b"}}}}`],
  [`{agent: {model: "a/b"}}`, `{agent: {model: "a/b"}, agents: {defaults: {model: {primary: "a/b"}}}}`],
  [`{agents: {list: [{id: "main", name: "N"}]}}`, `{agents: {entries: {Main: {name: "N"}}}}`],
  [`{agent: {thinkingLevel: "xhigh"}}`, `{agent: {thinkingDefault: "max"}}`],
  [`{tools: {exec: {ask: "off"}}}`, `{tools: {bash: {mode: "full"}}}`],
  [`{agent: {model: "a/b"}}`, `\ufeff// note\r\n{\r\n'agent': {"model": 'a/b',}, /* x */\r\n}\r\n`],
])("%s means the same as %j", (one, other) => {
  expect(main(other)).toEqual(main(one));
  expect(main(one)).not.toEqual(main("{}"));
});

test("variables are expanded once, and credentials are collected", () => {
  const config = parse(
    `{ models: { providers: { Own: { baseUrl: "http://\${WHERE}/v1", apiKey: "\${K}",
         headers: { "X-Team": "Bearer team-value", "Content-Type": "text/plain" } } } },
       tools: { exec: { env: { DB_PASSWORD: "db-value", KEPT: "$\${WHERE}" } } },
       channels: { chat: { botToken: "bot-value", other: "\${NOT_NEEDED}" } } }`,
    { WHERE: "127.0.0.1:9", K: "a${WHERE}$&", DEPLOY_TOKEN: "deploy-value", PWD: "/somewhere" },
  );
  expect(config.providers["own"]).toMatchObject({
    baseUrl: "http://127.0.0.1:9/v1",
    apiKey: "a${WHERE}$&",
    models: [],
  });
  expect(config.agents.get("main")!.exec.env["KEPT"]).toBe("${WHERE}");
  expect(config.secrets.sort()).toEqual(["a${WHERE}$&", "bot-value", "db-value", "deploy-value", "team-value"]);
});

test.each([
  [`{tools: {exec: {env: {A: "b"}, host: "auto"}}}`, "elevated"],
  [`{agent: {sandbox: {mode: "non-main"}}, tools: {exec: {ask: "elevated"}}}`, "elevated"],
  [`{agent: {sandbox: {mode: "off"}}}`, "on-miss"],
  [`{agent: {sandbox: {mode: "non-main"}}}`, "on-miss"],
  [`{tools: {exec: {security: "allowlist"}}}`, "on-miss"],
  [`{tools: {exec: {host: "gateway"}}}`, "on-miss"],
  [`{tools: {exec: {mode: "full"}}}`, "off"],
])("commands are confined unless the config says where they run: %s", (text, ask) => {
  expect(main(text).exec.ask).toBe(ask);
});

test("OpenClaw's guards are honoured", () => {
  expect(main(`{tools: {exec: {security: "allowlist"}}, agent: {tools: {exec: {ask: "off"}}}}`).exec.ask).toBe(
    "on-miss",
  );
  expect(main(`{tools: {sessions: {visibility: "all"}, agentToAgent: {enabled: false}}}`).visibility).toBe("agent");
  expect(parse(`{agent: {subagents: {maxSpawnDepth: 1}}, limits: {hops: 3}}`).limits).toEqual({
    ...DEFAULT_LIMITS,
    subagentDepth: 1,
    hops: 3,
  });
});

test.each([
  ["", "is empty"],
  ["[]", "one object"],
  [`{a: ${"[".repeat(70)}${"]".repeat(70)}}`, "nested too deeply"],
  [`{agents: {list: [{id: "a", name: "a\\0"}]}}`, "agents.list[0].name: cannot hold control characters"],
  ["{\n  a: 1\n  b: 2}", "line 3, column 3"],
  ["{\r\n  tools: {\r\n", "line 3, column 1: the config ends"],
  [`{tools: {deny: ["bash"],\n"deny": []}}`, "tools.deny: set twice, on lines 1 and 2"],
  [`{"__proto__": {}}`, "reserved"],
  [`{Tools: {}}`, 'Tools: unknown key; did you mean "tools"?'],
  [`{tools: {deney: []}}`, 'tools.deney: unknown key; did you mean "deny"?'],
  [`{agent: {sandbx: {}}}`, 'agent.sandbx: unknown key; did you mean "sandbox"?'],
  [`{agents: {lsit: []}}`, 'did you mean "list"?'],
  [`{agent: {Model: "a/b"}}`, 'did you mean "model"?'],
  [`{sandbox: {mode: "all"}}`, "sandbox: unknown key that looks like a restriction"],
  [`{"tools.deny": ["bash"]}`, "looks like a restriction"],
  [`{agents: {list: [{id: "a", deny: ["bash"]}]}}`, "agents.list[0].deny: unknown key"],
  [`{agents: {docs: {tools: {}}}}`, "agents.docs: unknown key"],
  [`{$include: "more.json"}`, "reads one file"],
  [`{tools: {deny: "bash"}}`, "tools.deny: must be a list"],
  [`{tools: {deny: ["group:shell"]}}`, 'tools.deny[0]: unknown tool group "group:shell"'],
  [`{tools: {toolsBySender: {}}}`, "tools.toolsBySender: Muster cannot enforce"],
  [`{tools: {exec: {host: "sandbox"}}}`, "tools.exec.host: commands would run on the host"],
  [`{tools: {sessions: {visibility: "all"}, agentToAgent: {allow: ["a"]}}}`, "tools.agentToAgent.allow:"],
  [`{agent: {sandbox: {mode: "on"}}}`, "agent.sandbox.mode: must be one of"],
  [`{agent: {sandbox: {mode: "all", docker: {cpus: "0"}}}}`, "docker.cpus: expected a number above 0"],
  [`{agent: {sandbox: {mode: "all", docker: {seccompProfile: "s"}}}}`, "docker.seccompProfile: Muster cannot enforce"],
  [`{agent: {model: "a/b"}, agents: {defaults: {model: "a/c"}}}`, "agents.defaults.model: conflicts with agent.model"],
  [`{agent: {tools: {deny: ["bash"]}}, agents: {defaults: {tools: {}}}}`, "conflicts with agent.tools"],
  [`{agent: {thinkingLevel: "low", thinkingDefault: "high"}}`, "conflicts with agent.thinkingLevel"],
  [`{agents: {list: [{id: "A"}], entries: {a: {}}}}`, 'the agent "a" is already defined at agents.list[0]'],
  [`{agents: {entries: {"../a": {}}}}`, "an agent id is"],
  [`{agents: {entries: {a: {default: true}, b: {default: true}}}}`, "agents.entries.b.default:"],
  [`{agent: {model: "quick"}}`, 'agent.model: "quick" is neither'],
  [`{agent: {workspace: "\${NOPE}/x"}}`, "agent.workspace: the environment variable NOPE is not set"],
  [`{limits: {hops: 0}}`, "limits.hops:"],
  [`{limits: {hop: 1}}`, 'did you mean "hops"?'],
  [`{logging: {redactPatterns: ["(\\n"]}}`, "logging.redactPatterns[0]: Invalid regular expression"],
  [`{gateway: {trustedProxies: ["*"]}}`, "gateway.trustedProxies[0]:"],
  [`{gateway: {allowedOrigins: ["example"]}}`, "gateway.allowedOrigins[0]: expected a URL"],
])("%j is refused", (text, message) => {
  expect(() => parse(text)).toThrow(message);
  expect(() => parse(text)).toThrow(
    expect.objectContaining({ type: "invalid_request", message: expect.stringMatching(/^.+$/) }),
  );
});

test.each([
  [`{tools: {links: {}}}`, "tools.links: Muster does not have"],
  [`{channels: {whatsapp: {}}}`, "channels.whatsapp: Muster does not have this channel"],
  [`{agent: {modle: "a/b"}}`, 'agent.modle: unknown key; did you mean "model"?'],
  [`{tools: {allow: []}}`, "tools.allow: an empty list sets no limit"],
  [`{tools: {deny: ["wirte"]}}`, 'tools.deny[0]: "wirte" matches no built-in tool; did you mean "write"?'],
  [`{tools: {group: {deny: ["group:media"]}}}`, "tools.group.deny[0]:"],
  [`{gateway: {tools: {deny: ["bsh"]}}}`, "gateway.tools.deny"],
  [`{agent: {sandbox: {scope: "agent"}}}`, "agent.sandbox: no mode is set"],
  [`{agent: {subagents: {allowAgents: ["gone"]}}}`, 'there is no agent "gone"'],
])("%s loads with one warning", (text, warning) => {
  expect(parse(text).warnings).toEqual([expect.stringContaining(warning)]);
});

test("no slip of one letter in a key drops a guard, and no half-written file loads", () => {
  const text = `{agents:{defaults:{sandbox:{mode:"all"}},list:[{id:"a",tools:{deny:["bash"]}}]},tools:{exec:{ask:"always"}}}`;
  for (const { 0: key, index } of text.matchAll(/\w+(?=:)/g)) {
    for (let at = index; at < index + key.length; at++) {
      for (const slip of ["", "q", text[at]!.toUpperCase(), text[at]!.repeat(2)]) {
        expect(() => parse(text.slice(0, at) + slip + text.slice(at + 1))).toThrow(/unknown key|needs an id/);
      }
    }
  }
  for (let length = 0; length < text.length; length++)
    expect(() => parse(text.slice(0, length))).toThrow(/line 1|empty/);
});

test("a value of any type in any place loads or is refused, and never crashes the reader", async () => {
  const places =
    "agent.model agent.models agent.sandbox.docker agents.list agents.entries.a tools.byProvider tools.exec.env models.providers.p.baseUrl models.providers.p.models gateway.allowedOrigins limits";
  const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.array(fc.string()));
  await fc.assert(
    fc.property(fc.constantFrom(...places.split(" ")), values, async (place, value) => {
      const text = JSON.stringify(place.split(".").reduceRight<unknown>((inner, key) => ({ [key]: inner }), value));
      const outcome = await Promise.try(parse, text).then(
        () => "loaded",
        (error: Error) => error.name,
      );
      expect(outcome).toBeOneOf(["loaded", "MusterError"]);
    }),
    { seed: 4, numRuns: 500 },
  );
});

test("the schema converts to JSON Schema", () => {
  expect(z.toJSONSchema(configSchema, { io: "input" }).properties?.["tools"]).toMatchObject({
    additionalProperties: false,
    properties: { deny: { type: "array", description: expect.any(String) } },
  });
});
