// Guests and members share an agent, and must not share what they tell it. So they write outside its workspace.
import { join, sep } from "node:path";
import { hostSandbox, layeredSandbox, type Sandbox } from "@muster/sandbox";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { withheldAt } from "./memory/owners.ts";
import { hiddenFrom, skillsFolders } from "./task-folder.ts";
import type { CallSite } from "./tool.ts";

/** Beside the workspace: on the file system that a fleet shares, but in no container's mount and no repository. */
export function guestsRoot({ workspace }: Pick<AgentConfig, "workspace">): string {
  return `${workspace}.guests`;
}

/**
 * Where this work's file tools write, or null for the workspace itself. A member has one folder for each agent. Where
 * several write in one context, as in a group, the folder is that session's and its sub-agents': none of them may find
 * there what one said in private. A started task's workspace is a folder of its own already.
 */
export function guestFolderAt({ agent, session, rights }: CallSite): string | null {
  if (rights.sandboxed) return null;
  const ofSession = session.ancestors[0] ?? session.key;
  if (rights.trust === "guest") return agent.guestWrites === "workspace" ? null : guestFolderOf(agent, ofSession);
  if (!rights.member || session.folderId) return null;
  return guestFolderOf(agent, (!rights.mixed && !session.incognito && rights.asker) || ofSession);
}

/** `key` is a session's key, or a member's principal id. */
export function guestFolderOf(agent: Pick<AgentConfig, "workspace">, key: string): string {
  return join(guestsRoot(agent), `${key.slice(-60).replaceAll(/\W+/g, "-")}-${sha256(key).slice(0, 24)}`);
}

export interface Files {
  workspace: string;
  protectedPaths: string[];
  withheld: string[];
  locked: string[];
  readable?: string[];
  layer?: { folder: string; approved: boolean };
}

/** The files that work outside a container sees. `approved` says that a person has allowed this change to a `locked` path. */
export function filesAt(app: App, site: CallSite, locked: string[], approved: boolean): Files {
  const { workspace } = site.agent;
  // A workspace can hold another agent's, and with it that agent's guests' folders.
  const others = site.rights.trust === "owner" ? [] : Array.from(app.config.current.agents.values(), guestsRoot);
  const protectedPaths = [
    ...hiddenFrom(app, site.agent),
    ...others.filter((path) => path.startsWith(join(workspace, sep))),
  ];
  const folder = guestFolderAt(site);
  const withheld = withheldAt(app, site);
  return folder
    ? { workspace, protectedPaths, withheld, locked, layer: { folder, approved } }
    : { workspace, protectedPaths, withheld, locked: approved ? [] : locked, readable: skillsFolders(site.agent) };
}

export function hostSandboxOf({ layer, ...files }: Files): Sandbox {
  return layer ? layeredSandbox({ ...files, ...layer }) : hostSandbox(files);
}

/** What the model must know of the folder, if the work has one. */
export function describeGuestFolder(site: CallSite): string | null {
  const folder = guestFolderAt(site);
  const whose = site.rights.asker && folder === guestFolderOf(site.agent, site.rights.asker) ? "user" : "chat";
  return (
    folder &&
    `What you write or edit is saved in ${folder}, for this ${whose} alone, and the workspace stays as it is. ` +
      "File tools find those files by their usual paths. A command needs their full path in that folder."
  );
}
