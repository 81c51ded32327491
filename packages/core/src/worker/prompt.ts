import { MusterError, type ThinkingLevel, type ToolInfo } from "@muster/protocol";
import { describeModel, type ModelFacts, nearestThinking, unusedSampling } from "@muster/runtime";
import { modelSources } from "../agents/find.ts";
import { ensureStarters } from "../agents/workspace-files.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import type { Context } from "../sessions/context.ts";
import { HELD_BACK } from "../sessions/voices.ts";
import { workspacePrompt } from "../skills/prompt.ts";
import { sharedFolders } from "../skills/shared.ts";
import { asSkillsSee } from "../skills/variables.ts";
import type { RunSettings } from "../tasks/records.ts";
import { toolsAt } from "../tools/call-site.ts";
import { withheldTools } from "../tools/caller/hand-out.ts";
import { describeConfinement } from "../tools/confinement.ts";
import { describeGuestFolder } from "../tools/guest-folder.ts";
import { memoryPrompt } from "../tools/memory/prompt.ts";
import { describeNetwork } from "../tools/network/hosts.ts";
import { offerAt, shownToModel } from "../tools/offer.ts";
import { describeLeftOut } from "../tools/outside/catalog.ts";
import { workspaceAt } from "../tools/sandboxes.ts";
import { describeOutput, STRUCTURED_OUTPUT } from "../tools/structured-output.ts";
import { describeFolder, skillsHomeAt } from "../tools/task-folder.ts";
import type { CallSite } from "../tools/tool.ts";
import { versionOf } from "../versions/content.ts";
import { asReplayed } from "../versions/replayed.ts";
import { type Makings, systemPromptOf } from "../versions/store.ts";
import { BYTES_PER_TOKEN, roomIn, tokensOfText } from "./context-window.ts";
import { tokenScaleIn } from "./model-fit.ts";

/** All of a request but its messages. It holds nothing that changes from turn to turn, so that providers' caches hit. */
export interface Prompt {
  systemPrompt: string;
  tools: ToolInfo[];
  /** What those two were made of. */
  makings: Makings;
  thinking: ThinkingLevel;
  /** Null if the model cannot be used, or if an outside program decides what it gets. */
  model: ModelFacts | null;
  /** What the asker should hear: where the model cannot do as the agent or the session says. */
  notices: string[];
  /** Estimated, as `room` is. */
  tokens: number;
  /** How many tokens the model counts for each that is estimated. */
  tokenScale: number;
  windowTokens: number | null;
  /** The tokens that are left for messages. */
  room: number;
}

/** The agents, as each config has them, whose workspaces have been looked at. */
const started = new WeakSet<AgentConfig>();

export async function promptAt(
  app: App,
  site: CallSite,
  context: Context,
  settings: RunSettings = {},
): Promise<Prompt> {
  const { instructions, mustCall, outputSchema, sampling, replay } = settings;
  const { session, model } = site;
  // A task's folder is somebody else's text, so prompt files and skills come from the agent's own workspace.
  const agent = site.agent.configured ?? site.agent;
  const described = model ? await describeModel(model, modelSources(app)) : null;
  const facts = agent.runtime.program ? null : described;
  const { given, directory, left } = offerAt(
    app,
    site,
    toolsAt(site).filter((tool) => !mustCall || tool.ofCaller),
  );
  const offered = facts?.tools === false ? [] : given.map(shownToModel);
  const tools = offered.map(({ info }) => info);
  if (!started.has(agent)) await ensureStarters(agent.workspace);
  started.add(agent);
  const workspace = await workspacePrompt(asSkillsSee(app, agent, site.rights), app.env, {
    canRead: tools.some((tool) => tool.name === "read"),
    protectedPaths: app.protectedPaths,
    shared: sharedFolders(app, agent),
    sandboxed: site.rights.sandboxed,
    skillsFrom: session.folderId ? skillsHomeAt(site) : "",
  });
  const where = `Your workspace is ${workspaceAt(site)}; paths are relative to it.`;
  const rest = [
    offered.length > 0 && directory,
    // After what all tasks share, so that a provider's cache serves them all.
    session.folderId && `${where} ${await describeFolder(app, session.folderId)}`,
    tools.some(({ name }) => name === "write" || name === "edit") && describeGuestFolder(site),
    tools.some(({ name }) => name === "bash") && (await describeCommands(app, site)),
    session.kind === "subagent" &&
      "Another session delegated this task to you. Your last message is its result, so make it complete.",
    instructions,
    outputSchema &&
      describeOutput(
        outputSchema,
        tools.some(({ name }) => name === STRUCTURED_OUTPUT) && agent.runtime.type !== "acp",
      ),
    mustCall && "Answer with a call of one of your tools.",
  ];
  const today: Makings = {
    intro: `You are ${agent.name}, an agent run by Muster.${session.folderId ? "" : ` ${where}`}`,
    version: versionOf(agent, workspace.files, workspace.skills),
    skills: workspace.listed,
    memory: await memoryPrompt(app, { ...site, agent }, described?.contextWindow ?? null),
    rest: rest.filter(Boolean).join("\n\n"),
    tools,
  };
  const makings = replay ? await asReplayed(app, agent, today, replay) : today;
  if (facts?.tools === false) makings.tools = [];
  const systemPrompt = app.secrets.text(systemPromptOf(makings));
  const tokens = replay
    ? tokensOfText(systemPrompt + JSON.stringify(makings.tools))
    : offered.reduce((sum, { bytes }) => sum + Math.ceil(bytes / BYTES_PER_TOKEN), tokensOfText(systemPrompt));
  const windowTokens = described?.contextWindow ?? null;
  const tokenScale = tokenScaleIn(context, model);
  const chosen = settings.thinking ?? session.thinking;
  const asked = chosen ?? agent.thinking;
  const thinking = facts ? nearestThinking(facts.thinkingLevels, asked) : asked;
  const notices = withheldTools(site, settings.tools);
  if (replay) notices.push(...replay.notices);
  if (site.heldBack) notices.push(HELD_BACK);
  // An agent that is left at "off" asks only for as little as the model allows.
  if (thinking !== asked && (asked !== "off" || chosen)) {
    const instead = thinking === "off" ? "answers without thinking" : `uses "${thinking}"`;
    notices.push(`${model} has no thinking level "${asked}", so it ${instead}.`);
  }
  if (offered.length < given.length) notices.push(`${model} cannot call tools, so it is given none.`);
  else if (left.length > 0) notices.push(describeLeftOut(left));
  if (mustCall && (offered.length === 0 || agent.runtime.type === "acp"))
    throw new MusterError("invalid_request", `A call of one of the caller's tools is required. ${notices.join(" ")}`);
  if (sampling && agent.runtime.program) notices.push("The agent's program chooses its own sampling settings.");
  else if (sampling && model) {
    const unused = await unusedSampling(model, modelSources(app), thinking, sampling);
    if (unused.length > 0)
      notices.push(`${model} is not given these settings, which it would refuse: ${unused.join(", ")}.`);
  }
  return {
    systemPrompt,
    tools: makings.tools,
    makings,
    thinking,
    model: facts,
    notices,
    tokens,
    tokenScale,
    windowTokens,
    room: roomIn(windowTokens, tokens, tokenScale),
  };
}

async function describeCommands(app: App, site: CallSite): Promise<string> {
  const confined = await describeConfinement(app, site);
  return [confined, describeNetwork(app, site, confined !== null)].filter(Boolean).join(" ");
}
