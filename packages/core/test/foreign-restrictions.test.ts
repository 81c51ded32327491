import { expect, test } from "vitest";
import { configSchema } from "../src/config/config-schema.ts";
import { parseConfig } from "../src/config/parse-config.ts";
import { prepareValues } from "../src/config/prepare-values.ts";
import { admit } from "../src/conversations/route.ts";
import { decideTool } from "../src/tools/policy.ts";
import { folderWith, skillFile, workspaceText } from "./workspace-fixture.ts";
import { toolNames } from "../src/tools/names.ts";

/** As an import stores it, so that each test covers both ways in. */
function parse(config: object) {
  const kept = prepareValues(configSchema, config, [], null, () => {});
  return parseConfig(JSON.stringify(kept), { env: {}, home: "/m", baseDir: "/c", toolNames });
}

test("a skill that skills.entries switches off is not offered, by its name, folder or key", async () => {
  const workspace = folderWith({
    "skills/a/SKILL.md": skillFile("name: Named"),
    "skills/folder/SKILL.md": skillFile("name: b"),
    "skills/c/SKILL.md": skillFile('metadata: {"openclaw": {"skillKey": "keyed", "always": true}}'),
    "skills/kept/SKILL.md": skillFile("name: kept"),
  });
  const off = { enabled: false, apiKey: "${UNSET}", config: { tools: [] } };
  const entries = { named: off, FOLDER: off, keyed: off, kept: { enabled: true } };
  const agent = parse({ agent: { workspace }, skills: { entries } }).agents.get("main")!;
  const prompt = await workspaceText(agent, {}, { canRead: true });
  expect(prompt.match(/skills\/\w+\/SKILL.md/g)).toEqual(["skills/kept/SKILL.md"]);
});

test("a switch that cannot be read is an error", () => {
  expect(() => parse({ skills: { entries: { a: { enabled: "no" } } } })).toThrow("skills.entries.a.enabled");
});

test.each([
  ["browser", { plugins: { entries: { browser: { enabled: false } } } }],
  ["browser", { plugins: { allow: ["telegram"] } }],
  ["canvas.push", { plugins: { deny: ["Canvas"] } }],
  ["canvas.eval", { canvasHost: { enabled: false } }],
  ["gateway.restart", { commands: { restart: false } }],
  ["conversations_send", { agent: { tools: { message: { crossContext: { allowWithinProvider: false } } } } }],
])("%s is denied by %j", (tool, config) => {
  const allowed = (more: object) =>
    decideTool(tool, {
      policy: parse({ tools: { alsoAllow: [tool] }, ...more }).agents.get("main")!.tools,
      model: null,
      groupChat: false,
      sandboxed: false,
      subagent: false,
      incognito: false,
      narrowing: [],
    }).allowed;
  expect([allowed({}), allowed(config)]).toEqual([true, false]);
});

const channels = { telegram: { botToken: "1:token", allowFrom: [1, 2] } };

test("a channel whose plugin is off does not connect", () => {
  expect(parse({ channels, plugins: { entries: { telegram: { enabled: false } } } }).channels).toEqual([]);
});

test("commands.allowFrom keeps chat commands to those that it lists", () => {
  const [account] = parse({ channels, commands: { allowFrom: { "*": ["2"], telegram: ["tg:1"] } } }).channels;
  const from = (id: string) =>
    admit(account!, { sender: { id }, address: { kind: "direct" }, groupKeys: [], mentioned: false }, false);
  expect([from("1"), from("2")]).toMatchObject([{ known: true }, { verdict: "admit", known: false }]);
});
