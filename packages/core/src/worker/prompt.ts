import type { ThinkingLevel, ToolInfo } from "@muster/protocol";
import { describeModel } from "@muster/runtime";
import { modelSources } from "../agents/find.ts";
import { ensureStarters } from "../agents/workspace-files.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { modelToolName } from "../kernel/tool-names.ts";
import { workspacePrompt } from "../skills/prompt.ts";
import { type CallSite, toolsAt } from "../tools/call-site.ts";
import { describeTool } from "../tools/registry.ts";
import { workspaceAt } from "../tools/sandboxes.ts";
import type { SessionTool } from "../tools/session-tool.ts";
import { roomIn, tokensOfText } from "./context-window.ts";

/** All of a request but its messages. It holds nothing that changes from turn to turn, so that providers' caches hit. */
export interface Prompt {
  systemPrompt: string;
  tools: ToolInfo[];
  thinking: ThinkingLevel;
  tokens: number;
  windowTokens: number | null;
  /** The tokens that are left for messages. */
  room: number;
}

/** The agents, as each config has them, whose workspaces have been looked at. */
const started = new WeakSet<AgentConfig>();
const offers = new WeakMap<SessionTool, { info: ToolInfo; tokens: number }>();

function offerOf(tool: SessionTool): { info: ToolInfo; tokens: number } {
  let offer = offers.get(tool);
  if (!offer) {
    const info = { ...describeTool(tool), name: modelToolName(tool.name) };
    offers.set(tool, (offer = { info, tokens: tokensOfText(JSON.stringify(info)) }));
  }
  return offer;
}

export async function promptAt(app: App, site: CallSite, instructions: string | undefined): Promise<Prompt> {
  const { agent, session, model } = site;
  const offered = toolsAt(site).map(offerOf);
  const tools = offered.map(({ info }) => info);
  if (!started.has(agent)) await ensureStarters(agent.workspace);
  started.add(agent);
  const [workspace, described] = await Promise.all([
    workspacePrompt(agent, app.env, {
      canRead: tools.some((tool) => tool.name === "read"),
      protectedPaths: app.protectedPaths,
    }),
    model ? describeModel(model, modelSources(app)) : null,
  ]);
  const parts = [
    `You are ${agent.name}, an agent run by Muster. Your workspace is ${workspaceAt(site)}; paths are relative to it.`,
    workspace,
    session.kind === "subagent" &&
      "Another session delegated this task to you. Your last message is its result, so make it complete.",
    instructions,
  ];
  const systemPrompt = app.secrets.text(parts.filter(Boolean).join("\n\n"));
  const tokens = offered.reduce((sum, offer) => sum + offer.tokens, tokensOfText(systemPrompt));
  const windowTokens = described?.contextWindow ?? null;
  return {
    systemPrompt,
    tools,
    thinking: session.thinking ?? agent.thinking,
    tokens,
    windowTokens,
    room: roomIn(windowTokens, tokens),
  };
}
