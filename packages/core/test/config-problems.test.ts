import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseConfig } from "../src/config/parse-config.ts";
import { admit } from "../src/conversations/route.ts";
import { toolNames } from "../src/tools/names.ts";

const parse = (config: object, env: Record<string, string> = {}) =>
  parseConfig(JSON.stringify(config), { env, home: "/m", baseDir: "/c", toolNames });

function placesRefused(config: object): string[] {
  try {
    parse(config);
    return [];
  } catch (error) {
    return Array.from((error as Error).message.matchAll(/(?:^(?!\d)|\(\d+\) )(\S+): /g), ([, place]) => place!);
  }
}

const route = (agentId: string, channel = "slack") => ({ agentId, match: { channel } });
/** Faults that each stage of the reader finds, and where they are. */
const FAULTS: [object, string[]][] = [
  [{ tools: { deney: [], deny: ["group:a", "read", "group:b"] } }, ["tools.deney", "tools.deny[0]", "tools.deny[2]"]],
  [{ limits: { hops: 0 } }, ["limits.hops"]],
  [{ agent: { model: "quick", workspace: "${NOPE}" } }, ["agent.model", "agent.workspace"]],
  [{ gateway: { tls: { enabled: true }, allowedOrigins: ["${NOPE}"] } }, ["gateway.tls", "gateway.allowedOrigins[0]"]],
  [
    { bindings: [route("a", "signal"), route("b"), route("main"), route("c")] },
    ["bindings[1].agentId", "bindings[3].agentId"],
  ],
  [{ mcp: { servers: { one: { url: "ftp://x" } } } }, ["mcp.servers.one.url"]],
];

test("a refusal names every problem, once, at the place where it is written", async () => {
  await fc.assert(
    fc.property(fc.shuffledSubarray(FAULTS), (faults) => {
      const config = Object.assign({}, ...faults.map(([part]) => part));
      expect(placesRefused(config).sort()).toEqual(faults.flatMap(([, places]) => places).sort());
    }),
    { seed: 22, numRuns: 60 },
  );
});

test("a refusal of very many problems says that it is cut", () => {
  const deny = Array.from({ length: 3000 }, () => 1);
  expect(() => parse({ tools: { deny } })).toThrow(/^At least 50 problems/);
});

test("a reference to a secret is read wherever a credential stands, and only there", () => {
  const from = (id: string, source = "env") => ({ source, provider: "default", id });
  const own = { baseUrl: "http://127.0.0.1:9", apiKey: from("A"), headers: { "X-Team": from("/b", "file") } };
  const channels = { telegram: { botToken: from("B") }, discord: { token: from("UNSET") } };
  const config = parse({ models: { providers: { own } }, channels }, { A: "first-value", B: "second-value" });
  expect(config.providers["own"]).toMatchObject({ apiKey: "first-value", headers: {} });
  expect(config.channels).toMatchObject([{ channel: "telegram", settings: { botToken: "second-value" } }]);
  expect(config.secrets).toEqual(expect.arrayContaining(["first-value", "second-value"]));
  expect(config.warnings.join()).toMatch(/"file" cannot be read.*UNSET is not set/);
  expect(() => parse({ agents: { entries: { a: { name: from("A") } } } }, { A: "value" })).toThrow("a.name");
});

const sandbox = (mode: string, docker: object) => ({ agent: { sandbox: { mode, docker } } });
const guarded = { botToken: "t", groups: { "-1": { tools: { deny: ["bash"] } } } };

test.each([
  ["bindings[0]", { bindings: [{ ...route("gone", "whatsapp"), session: {} }] }, { bindings: [route("main", "slak")] }],
  ["agent.sandbox.docker.dns", sandbox("off", { dns: ["10.0.0.1"] }), sandbox("all", { dns: ["10.0.0.1"] })],
  [
    "channels.telegram.groups",
    { channels: { telegram: { ...guarded, enabled: false } } },
    { channels: { telegram: guarded } },
  ],
  ["channels.feishu", { channels: { feishu: guarded } }, { channels: { telegramm: guarded } }],
  ["agent.runtime", { agent: { runtime: { type: "acp" } } }, { agent: { runtime: { type: "acp", args: ["-v"] } } }],
  ["gateway.tls", { gateway: { tls: { enabled: false } } }, { gateway: { tls: {} } }],
  [
    "session.sendPolicy",
    { session: { sendPolicy: { default: "allow" } } },
    { session: { sendPolicy: { default: "deny" } } },
  ],
  [
    "mcp.servers.a",
    { mcp: { servers: { a: { command: "a", toolFilter: {}, enabled: false } } } },
    { mcp: { servers: { a: { command: "a", toolFilter: {} } } } },
  ],
  [
    "models.providers.a.api",
    { models: { providers: { a: { api: "bedrock-converse-stream" } } } },
    { models: { providers: { a: { api: "openai" } } } },
  ],
])("%s is left out with one warning, and its like is refused when it counts", (place, harmless, counting) => {
  expect(parse(harmless).warnings.map((line) => line.split(": ")[0])).toEqual([place]);
  expect(placesRefused(counting)).toHaveLength(1);
});

test("container hardening that Muster applies is accepted", () => {
  const docker = { capDrop: ["ALL"], readOnlyRoot: true, user: "1000:1000", pidsLimit: 64 };
  expect(parse(sandbox("all", docker)).agents.get("main")!.sandbox.docker).toEqual({ pidsLimit: 64 });
});

test.each([
  [{ dmPolicy: "allowlist", allowFrom: ["@ann"] }, "direct"],
  [{ allowFrom: ["accessGroup:friends"], groups: { "-1": {} } }, "group"],
  [{ dmPolicy: "open", allowFrom: [1] }, "direct"],
] as const)("%j loads with a warning, and lets no stranger in", (settings, kind) => {
  const { channels, warnings } = parse({ channels: { telegram: { botToken: "t", ...settings } } });
  const message = { sender: { id: "7" }, address: { kind }, groupKeys: ["-1"], mentioned: true };
  expect([admit(channels[0]!, message, false).verdict, warnings.length]).toEqual(["refuse", 1]);
});

test("a model's bare name is found at the one provider that lists it", () => {
  const listing = { baseUrl: "http://127.0.0.1:9", models: [{ id: "small" }] };
  const withProviders = (providers: object) => parse({ models: { providers }, agent: { model: "small" } });
  expect(withProviders({ a: listing }).agents.get("main")!.model).toBe("a/small");
  expect(() => withProviders({ a: listing, b: listing })).toThrow("neither provider/model");
});
