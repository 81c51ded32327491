// The owners' memory lies in the agent's workspace, which others read too. So it is taken out of what they see.
import { join, sep } from "node:path";
import { personIdOf } from "../../access/principals.ts";
import type { App } from "../../kernel/context.ts";
import type { CallSite } from "../tool.ts";

/** These join the prompt, in this order. */
export const PROMPT_FILES = ["USER.md", "MEMORY.md"] as const;
export const NOTES_FOLDER = "memory";

/** Whether the work is an owner's, in a session that is not another person's and may remember. */
export function seesOwnersMemory({ session, rights }: Pick<CallSite, "session" | "rights">): boolean {
  const isAnothers = personIdOf(session.starter) !== null && session.starter !== rights.asker;
  return rights.trust === "owner" && !rights.mixed && !isAnothers && !session.incognito && session.kind !== "group";
}

/** What this work's tools and commands may not read, by full path. A workspace can hold other agents' workspaces. */
export function withheldAt(app: App, site: CallSite): string[] {
  if (seesOwnersMemory(site)) return [];
  const inside = join(site.agent.workspace, sep);
  const paths = [...app.config.current.agents.values()]
    .filter(({ memory, workspace }) => memory.enabled && join(workspace, sep).startsWith(inside))
    .flatMap(({ workspace }) => [...PROMPT_FILES, NOTES_FOLDER].map((name) => join(workspace, name)));
  return [...new Set(paths)];
}
