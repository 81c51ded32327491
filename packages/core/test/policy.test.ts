import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseConfig } from "../src/config/parse-config.ts";
import type { AgentToolPolicy, ToolRules } from "../src/kernel/config.ts";
import { toolNames, canonicalToolName, matchesTool, modelToolName, patternProblem } from "../src/tools/names.ts";
import { decideTool, type PolicyInput } from "../src/tools/policy.ts";

function inputFor(config: object, situation: Partial<PolicyInput> = {}): PolicyInput {
  const { agents } = parseConfig(JSON.stringify(config), { env: {}, home: "/m", baseDir: "/c", toolNames });
  const plain = { model: null, groupChat: false, sandboxed: false, subagent: false, incognito: false, narrowing: [] };
  return { policy: agents.get("main")!.tools, ...plain, ...situation };
}
const offered = (input: PolicyInput) => toolNames.builtin.filter((tool) => decideTool(tool, input).allowed);
const removed = (input: PolicyInput) => toolNames.builtin.filter((tool) => !decideTool(tool, input).allowed).sort();
const GUARDED = ["gateway.config", "gateway.restart", "node.invoke"];

describe("names", () => {
  test.each([
    ["EXEC", "bash"],
    ["file_read", "read"],
    ["Canvas_Push", "canvas.push"],
    ["node_invoke", "node.invoke"],
    ["sessions_list", "sessions_list"],
    ["deploy_app", "deploy_app"],
    ["constructor", "constructor"],
  ])("%s is %s", (name, canonical) => expect(canonicalToolName(name)).toBe(canonical));

  test("a model's spelling of each built-in tool leads back to it", () => {
    for (const tool of toolNames.builtin) {
      expect(modelToolName(tool)).toMatch(/^\w+$/);
      expect(canonicalToolName(modelToolName(tool))).toBe(tool);
    }
  });

  test.each([
    ["browser.*", "browser", true],
    ["sessions_*", "sessions", false],
    ["ex*", "bash", true],
    ["canvas", "canvas.eval", true],
    ["nodes", "node_invoke", true],
    [" Group:FS ", "file_read", true],
    ["group:fs", "bash", false],
    ["deploy_run", "deploy.run", true],
    ["group:plugins", "deploy", true],
    ["group:plugins", "exec", false],
    ["ab*ba", "aba", false],
    ["re.d", "read", false],
    [`${"*a".repeat(200)}*b`, "a".repeat(5000), false],
  ])("matchesTool case %#", (pattern, name, matches) => expect(matchesTool(pattern, name)).toBe(matches));

  test("wildcards agree with a regular expression", async () => {
    await fc.assert(
      fc.property(fc.stringMatching(/^[ab*]{1,7}$/), fc.stringMatching(/^[ab]{1,7}$/), (pattern, name) => {
        expect(matchesTool(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name));
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  test("a pattern that can match nothing is a problem", () => {
    expect(patternProblem("group:files")).toContain("group:fs");
    for (const bad of ["", "bash, write", "!bash", "groups:fs"]) expect(patternProblem(bad)).not.toBeNull();
    for (const good of ["group:web", "*", "my-tool", "canvas.*"]) expect(patternProblem(good)).toBeNull();
  });
});

describe("decideTool", () => {
  test("an outside tool that is named like a restricted family has its restrictions", () => {
    expect(decideTool("gateway__deploy", inputFor({})).allowed).toBe(false);
    expect(decideTool("conversations_export", inputFor({})).allowed).toBe(true);
    expect(decideTool("conversations_export", inputFor({}, { subagent: true })).allowed).toBe(false);
    expect(decideTool("node__run", inputFor({})).allowed).toBe(true);
  });

  test("allowing exec does not undo denying bash, and the rule is named", () => {
    const input = inputFor({
      tools: { allow: ["exec"] },
      agents: { list: [{ id: "main", tools: { deny: ["bash"] } }] },
    });
    expect(decideTool("exec", input)).toEqual({
      tool: "bash",
      allowed: false,
      layer: "agent",
      rule: "agents.main.tools.deny",
      reason: 'bash is denied by "bash" in agents.main.tools.deny',
    });
  });

  test("guarded tools need their name in the config", () => {
    expect(removed(inputFor({}))).toEqual(GUARDED);
    expect(removed(inputFor({ tools: { allow: ["*"], alsoAllow: ["g*", "group:openclaw"] } }))).toEqual(GUARDED);
    expect(offered(inputFor({}, { narrowing: [{ layer: "key", path: "key.tools", patterns: GUARDED }] }))).toEqual([]);
    expect(removed(inputFor({ tools: { alsoAllow: ["gateway.*", "node_invoke"] } }))).toEqual([]);
  });

  test("sub-agents and incognito sessions lose what reaches outside", () => {
    const tools = { alsoAllow: GUARDED };
    const conversations = ["conversations_list", "conversations_send", "conversations_turn"];
    expect(removed(inputFor({ tools }, { subagent: true }))).toEqual([
      "ask_user",
      "automations",
      ...conversations,
      "gateway.config",
      "gateway.restart",
      "message",
    ]);
    expect(removed(inputFor({ tools }, { incognito: true }))).toEqual([
      "automations",
      ...conversations,
      "message",
      "sessions_send",
      "sessions_spawn",
    ]);
    const lifted = { ...tools, subagents: { tools: { alsoAllow: ["conversations_*"] } } };
    expect(removed(inputFor({ tools: lifted }, { subagent: true }))).toEqual([
      "ask_user",
      "automations",
      "gateway.config",
      "gateway.restart",
      "message",
    ]);
  });

  test("an agent's allow replaces the default's, and their deny lists add up", () => {
    const defaults = { tools: { allow: ["read", "write"], deny: ["edit"] } };
    const agent = (tools: object) => inputFor({ agents: { defaults, list: [{ id: "main", tools }] } });
    expect(offered(agent({ allow: ["edit", "grep", "glob"], deny: ["glob"] }))).toEqual(["grep"]);
    expect(offered(agent({ allow: [] }))).toEqual(["read", "write"]);
  });

  test("a provider's rules apply by provider and by model, in any case", () => {
    const tools = {
      byProvider: { Local: { profile: "minimal", alsoAllow: ["read"] }, "local/Org/x": { deny: ["read"] } },
    };
    expect(offered(inputFor({ tools }, { model: "local/y" }))).toEqual(["read", "session_status"]);
    expect(offered(inputFor({ tools }, { model: "local/Org/x" }))).toEqual(["session_status"]);
    expect(removed(inputFor({ tools }, { model: "localhost/y" }))).toEqual(GUARDED);
  });

  test.each([
    [{ tools: { profile: "messaging" } }, {}, "profile", "tools.profile"],
    [{ tools: { exec: { security: "deny" } } }, {}, "global", "tools.exec.security"],
    [{ agent: { tools: { bash: { mode: "deny" } } } }, {}, "agent", "agent.tools.bash.mode"],
    [{ gateway: { tools: { deny: ["exec"] } } }, {}, "global", "gateway.tools.deny"],
    [{ tools: { group: { deny: ["exec"] } } }, { groupChat: true }, "group", "tools.group.deny"],
    [
      { tools: { sandbox: { tools: { allow: ["read"] } } } },
      { sandboxed: true },
      "sandbox",
      "tools.sandbox.tools.allow",
    ],
    [
      { tools: { subagents: { tools: { deny: ["*"] } } } },
      { subagent: true },
      "subagent",
      "tools.subagents.tools.deny",
    ],
  ])("%j removes bash", (config, situation, layer, rule) => {
    expect(decideTool("bash", inputFor(config, situation))).toMatchObject({ allowed: false, layer, rule });
  });
});

describe("against a reference model", () => {
  const TOOLS = [
    "bash",
    "read",
    "browser",
    "canvas.push",
    "sessions_send",
    "conversations_send",
    "gateway.config",
    "deploy",
  ];
  /** What each pattern means, written out. */
  const MEANS: Record<string, string[]> = {
    ...Object.fromEntries(TOOLS.map((tool) => [tool, [tool]])),
    "*": TOOLS,
    EXEC: ["bash"],
    "file_*": ["read"],
    "b*": ["bash", "browser"],
    "browser.*": ["browser"],
    canvas_push: ["canvas.push"],
    "gateway.*": ["gateway.config"],
    "group:ui": ["browser", "canvas.push"],
    "group:sessions": ["sessions_send", "conversations_send"],
    "group:web": ["web_fetch", "web_search"],
  };
  const PROFILES = {
    minimal: [],
    messaging: MEANS["group:sessions"]!,
    coding: ["bash", "read", "sessions_send", "conversations_send"],
    full: TOOLS,
  } as Record<string, string[]>;
  const LAYERS = ["global", "agent", "group", "sandbox", "subagent"] as const;

  const pattern = fc.constantFrom(...Object.keys(MEANS));
  const patterns = fc.array(pattern, { maxLength: 2 });
  const wide = fc.oneof(
    patterns,
    patterns.map((some) => [...some, "*"]),
    patterns.map((some) => [...some, "*"]),
  );
  const lists = (of: typeof patterns) =>
    fc.array(fc.record({ path: fc.constant("p"), patterns: of }), { maxLength: 1 });
  const rules = fc.record({ allow: lists(wide), deny: lists(fc.array(pattern, { maxLength: 1 })) });
  const inputs: fc.Arbitrary<PolicyInput> = fc.record({
    policy: fc.record({
      profile: fc.record({
        path: fc.constant("p"),
        name: fc.constantFrom("minimal", "messaging", "coding", "full", "full"),
      }),
      alsoAllow: lists(patterns),
      byProvider: fc.record({ a: rules }),
      global: rules,
      agent: rules,
      group: rules,
      sandbox: rules,
      subagent: rules,
    }),
    model: fc.constantFrom(null, "a/x", "b/x"),
    groupChat: fc.boolean(),
    sandboxed: fc.boolean(),
    subagent: fc.boolean(),
    incognito: fc.boolean(),
    narrowing: fc.array(fc.record({ layer: fc.constant("key"), path: fc.constant("k"), patterns: wide }), {
      maxLength: 1,
    }),
  });

  function reference(tool: string, input: PolicyInput): boolean {
    const { policy } = input;
    const has = (list: { patterns: string[] }) => list.patterns.some((entry) => MEANS[entry]!.includes(tool));
    const names = (list: { patterns: string[] }) =>
      has({ patterns: list.patterns.filter((entry) => entry === tool || entry === "gateway.*") });
    const active: ToolRules[] = [policy.global, policy.agent];
    if (input.model === "a/x") active.push(policy.byProvider["a"]!);
    if (input.groupChat) active.push(policy.group);
    if (input.sandboxed) active.push(policy.sandbox);
    if (input.subagent) active.push(policy.subagent);
    return [
      PROFILES[policy.profile.name]!.includes(tool) || policy.alsoAllow.some(has),
      !active.flatMap((layer) => layer.deny).some(has),
      active.flatMap((layer) => layer.allow).every((list) => list.patterns.length === 0 || has(list)),
      input.narrowing.every(has),
      !(input.incognito && tool.endsWith("_send")),
      !(input.subagent && /^(gateway|conv)/.test(tool)) || policy.subagent.allow.some(names),
      tool !== "gateway.config" || [...policy.alsoAllow, ...policy.global.allow, ...policy.agent.allow].some(names),
    ].every(Boolean);
  }
  const allowed = (input: PolicyInput) => TOOLS.filter((tool) => decideTool(tool, input).allowed);

  test("they agree, under either spelling", async () => {
    const seen = new Set<string>();
    await fc.assert(
      fc.property(inputs, (input) => {
        const expected = TOOLS.filter((tool) => reference(tool, input));
        expect(allowed(input)).toEqual(expected);
        expect(TOOLS.filter((tool) => decideTool(modelToolName(tool).toUpperCase(), input).allowed)).toEqual(expected);
        for (const tool of expected) seen.add(tool);
      }),
      { seed: 2, numRuns: 1500 },
    );
    expect(seen).toEqual(new Set(TOOLS));
  });

  test("one more rule or restriction adds no tool, but for a guarded one that an allow list names", async () => {
    const flags = fc.constantFrom("groupChat", "sandboxed", "subagent", "incognito");
    await fc.assert(
      fc.property(inputs, fc.constantFrom(...LAYERS), patterns, flags, (input, layer, added, flag) => {
        const list = { path: "new", patterns: added };
        const withRule = (kind: "allow" | "deny"): PolicyInput => {
          const changed = { ...input.policy[layer], [kind]: [...input.policy[layer][kind], list] };
          return { ...input, policy: { ...input.policy, [layer]: changed } as AgentToolPolicy };
        };
        const gained = (next: PolicyInput) => allowed(next).filter((tool) => !decideTool(tool, input).allowed);
        expect(gained(withRule("deny"))).toEqual([]);
        expect(gained({ ...input, [flag]: true })).toEqual([]);
        expect(gained({ ...input, narrowing: [...input.narrowing, { ...list, layer: "inherited" }] })).toEqual([]);
        const named = added.filter((entry) => /^(gateway|conv)/.test(entry)).flatMap((entry) => MEANS[entry]);
        expect(named).toEqual(expect.arrayContaining(gained(withRule("allow"))));
      }),
      { seed: 3, numRuns: 500 },
    );
  });
});
