// Whose memory a piece of work has, and where it is.
import type { Place } from "../../agents/workspace-reader.ts";
import type { AgentConfig } from "../../kernel/config.ts";
import type { App } from "../../kernel/context.ts";
import { guestFolderOf } from "../guest-folder.ts";
import type { CallSite } from "../tool.ts";
import { seesOwnersMemory } from "./owners.ts";

/** `workspace` is the folder that has `MEMORY.md` and `memory/`. */
export interface Memory extends Place {
  agentId: string;
  /** A member's principal id, or the key of a sender's or a key's own session. `OWNERS` for the agent's owners. */
  holder: string;
}

export const OWNERS = "owners";

type Site = Pick<CallSite, "agent" | "session" | "rights">;

/** A holder, or the end of a sentence that says why there is none. */
export function holderAt({ agent, session, rights }: Site): string | { none: string } {
  if (!agent.memory.enabled) return { none: "memory.enabled is false" };
  if (session.incognito) return { none: "an incognito session remembers nothing" };
  if (session.kind === "group") return { none: "a group has no memory" };
  if (session.kind === "subagent") return { none: "a sub-agent knows only what it is told" };
  if (session.kind === "replay") return { none: "a replay remembers nothing" };
  if (session.folderId) return { none: "a started task has no memory" };
  if (seesOwnersMemory({ session, rights })) return OWNERS;
  if (session.guest && session.kind === "direct") return session.key;
  if (!rights.mixed && rights.trust === "limited") {
    if (rights.member && rights.asker && rights.asker === session.starter) return rights.asker;
    // A key's other sessions may each be for another of its users.
    if (session.key === `agent:${agent.id}:${rights.asker}`) return session.key;
  }
  return { none: "this session is not one asker's alone" };
}

/** Anyone's but the owners' is in the folder where their file tools write, so that `write` and `memory_search` agree. */
export function memoryOf(app: App, agent: Pick<AgentConfig, "id" | "workspace">, holder: string): Memory {
  const place =
    holder === OWNERS
      ? { workspace: agent.workspace, protectedPaths: app.protectedPaths }
      : { workspace: guestFolderOf(agent, holder), protectedPaths: [] };
  return { ...place, agentId: agent.id, holder };
}

export function memoryAt(app: App, site: Site): Memory | null {
  const holder = holderAt(site);
  return typeof holder === "string" ? memoryOf(app, site.agent, holder) : null;
}
