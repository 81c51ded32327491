// The config examples of OpenClaw's page on agents, which people arrive with.
import { expect, test } from "vitest";
import { parseConfig } from "../src/config/parse-config.ts";
import { toolNames } from "../src/tools/names.ts";
import { decideTool } from "../src/tools/policy.ts";

const OPUS = "anthropic/claude-opus-4-6";
const SONNET = "anthropic/claude-sonnet-4";
const GPT = "openai/gpt-5-turbo";

const files = { allow: ["bash", "read", "write", "edit"], deny: ["browser"] };
const coding = { id: "coding", skills: ["git", "bash", "python"] };
const research = { id: "research", skills: ["browser", "search"] };
const readOnly = { scope: "session", workspaceAccess: "ro" };
const docker = { image: "openclaw/sandbox:latest", memory: "512m" };

function parse(written: object) {
  return parseConfig(JSON.stringify(written), { env: { HOME: "/u" }, home: "/m", baseDir: "/c", toolNames });
}

test.each<[name: string, written: object, agents: Record<string, object>]>([
  ["one model", { agent: { model: OPUS } }, { main: { model: OPUS, fallbacks: [] } }],
  [
    "defaults",
    {
      agents: {
        defaults: {
          model: OPUS,
          workspace: "~/.openclaw/workspace",
          thinkingLevel: "medium",
          sandbox: { mode: "non-main", scope: "session" },
          tools: files,
        },
      },
    },
    {
      main: {
        model: OPUS,
        workspace: "/u/.openclaw/workspace",
        thinking: "medium",
        sandbox: { mode: "non-main", scope: "session" },
      },
    },
  ],
  [
    "several agents",
    {
      agents: {
        defaults: { model: OPUS },
        list: [
          { id: "main", default: true, workspace: "~/.openclaw/workspace" },
          {
            ...coding,
            model: OPUS,
            workspace: "~/.openclaw/workspaces/coding",
            tools: { allow: ["bash", "read", "write", "edit", "browser"] },
          },
          {
            ...research,
            model: GPT,
            workspace: "~/.openclaw/workspaces/research",
            tools: { allow: ["browser", "read", "write"] },
          },
        ],
      },
    },
    {
      main: { model: OPUS, workspace: "/u/.openclaw/workspace" },
      coding: { ...coding, model: OPUS, workspace: "/u/.openclaw/workspaces/coding" },
      research: { ...research, model: GPT, workspace: "/u/.openclaw/workspaces/research" },
    },
  ],
  [
    "fallbacks",
    { agent: { model: { primary: OPUS, fallbacks: [SONNET, GPT] } } },
    { main: { model: OPUS, fallbacks: [SONNET, GPT] } },
  ],
  ["skills", { agents: { list: [coding, research] } }, { coding, research }],
  [
    "a sandbox",
    { agents: { defaults: { sandbox: { mode: "non-main", ...readOnly, docker: { ...docker, cpus: "1.0" } } } } },
    { main: { sandbox: { mode: "non-main", ...readOnly, docker: { ...docker, cpus: 1 } } } },
  ],
  [
    "a sandbox for one agent",
    {
      agents: {
        list: [
          { id: "main", sandbox: { mode: "off" } },
          { id: "research", sandbox: { mode: "all", ...readOnly } },
        ],
      },
    },
    { main: { sandbox: { mode: "off" } }, research: { sandbox: { mode: "all", ...readOnly } } },
  ],
  [
    "sub-agents",
    { agents: { list: [{ id: "main", subagents: { allowAgents: ["*"], model: SONNET } }] } },
    { main: { subagents: { allowAgents: ["*"], model: SONNET } } },
  ],
])("%s: it loads with no warning, and means what it says", (_name, written, expected) => {
  const { agents, warnings } = parse(written);
  expect(warnings).toEqual([]);
  expect([...agents.keys()]).toEqual(Object.keys(expected));
  expect(Object.fromEntries(agents)).toMatchObject(expected);
});

test.each([files, { allow: ["read", "write", "bash"], deny: ["browser", "gateway.restart"] }])(
  "the default tools %j are all that an agent has",
  (tools) => {
    const policy = parse({ agents: { defaults: { tools } } }).agents.get("main")!.tools;
    const plain = { model: null, groupChat: false, sandboxed: false, subagent: false, incognito: false, narrowing: [] };
    const offered = toolNames.builtin.filter((tool) => decideTool(tool, { policy, ...plain }).allowed);
    expect(offered.toSorted()).toEqual(tools.allow.toSorted());
  },
);
