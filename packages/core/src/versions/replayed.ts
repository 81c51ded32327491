// A replay's prompt: the circumstances that the task had, around the version that is being tried.
import { isDeepStrictEqual } from "node:util";
import { MusterError, type ToolInfo } from "@muster/protocol";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import type { ReplaySettings } from "../tasks/records.ts";
import { type Makings, readMakings, readMemory, readVersion } from "./store.ts";

export function requireReplayable({ id, runtime }: AgentConfig): void {
  if (!runtime.program) return;
  const message = `Agent "${id}" runs an outside program, which acts by itself. Its tasks cannot be replayed.`;
  throw new MusterError("invalid_request", message);
}

/** `today` is what any other task would be given in the replay's session. */
export async function asReplayed(
  app: App,
  agent: AgentConfig,
  today: Makings,
  replay: ReplaySettings,
): Promise<Makings> {
  requireReplayable(agent);
  if (!replay.version)
    return { version: null, memory: null, intro: replay.judge ?? "", skills: "", rest: "", tools: [] };
  const [version, memory, base] = await Promise.all([
    readVersion(app, app.db, replay.version),
    readMemory(app.db, replay.memory),
    replay.base ? readMakings(app, app.db, replay.base) : today,
  ]);
  if (!version) throw new Error(`Version ${replay.version} is gone`);
  // Live tools are the ones that there are.
  const tools = replay.calls ? changed(base.tools, base.version?.tools ?? [], version.tools) : today.tools;
  const skills = isDeepStrictEqual(version.skills, base.version?.skills) ? base.skills : today.skills;
  return { ...base, version, memory, skills, tools };
}

/** What was on offer, with the changes between two versions made to it. So a guest's task keeps a guest's tools. */
function changed(offered: ToolInfo[], from: ToolInfo[], to: ToolInfo[]): ToolInfo[] {
  const find = (tools: ToolInfo[], { name }: ToolInfo): ToolInfo | undefined =>
    tools.find((each) => each.name === name);
  const kept = offered.flatMap((tool) => (isDeepStrictEqual(find(from, tool), tool) ? (find(to, tool) ?? []) : tool));
  return [...kept, ...to.filter((tool) => !find(from, tool) && !find(offered, tool))];
}
