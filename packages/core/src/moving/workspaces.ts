// Guests read a workspace, apart from the owners' memory. So what OpenClaw keeps of people elsewhere in it is moved or left.
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { join } from "node:path";
import { readHead } from "../agents/workspace-reader.ts";
import type { AgentConfig } from "../kernel/config.ts";
import { pathIn } from "../skills/shared.ts";
import { guestFolderOf } from "../tools/guest-folder.ts";
import { NOTES_FOLDER } from "../tools/memory/owners.ts";
import { type Copy, copyFiles, type Target } from "./copy-files.ts";
import type { Move } from "./move.ts";
import { type People, placeTurn } from "./place-turn.ts";

/** The line by which a note says that it is of one session. */
const SESSION_LINE = /^- \*\*Session Key\*\*: (?:agent:[^:\s]+:)?(\S+)/m;
const AGENTS_OWN = /^(?:[^/]+\.md$|memory(?:\/|$)|skills(?:\/|$))/;

/** `sources` has each agent's workspace in OpenClaw. */
export async function bringWorkspace(
  move: Move,
  people: People,
  agent: AgentConfig,
  sources: Map<string, string>,
): Promise<void> {
  const { home, report } = move;
  const { id: agentId, workspace: root } = agent;
  const from = sources.get(agentId) ?? "";
  const name = `The workspace of agent "${agentId}"`;
  if (!existsSync(from)) return void report.left.push(`${name}: there is no ${from}`);
  const real = await realpath(root).catch(() => root);
  if (real === from || pathIn(home, real) !== null)
    return void report.left.push(`${name}: the config has it work in ${root}, which is OpenClaw's`);
  const holdsHome = [home, move.ctx.app.homePath, real].some((folder) => pathIn(from, folder) !== null);
  if (holdsHome) report.left.push(`${from}, apart from its Markdown files, memory and skills: it holds credentials`);
  const others = new Set(sources.values());

  async function placeNote(path: string): Promise<Target> {
    const head = await readHead({ workspace: from, protectedPaths: [] }, path, 500).catch(() => null);
    const session = SESSION_LINE.exec(head?.bytes.toString() ?? "")?.[1] ?? "main";
    if (session === "main") return { root, path };
    const { key, kind, guest, starter } = placeTurn(people, agentId, { session, route: {} });
    if (kind !== "direct") return { leftOut: "it is a note of a group's or an unknown asker's session" };
    return { root: guest || starter ? guestFolderOf(agent, starter ?? key) : root, path };
  }

  const target: Copy["target"] = (path, entry) => {
    if (others.has(join(from, path)) || (holdsHome && !AGENTS_OWN.test(path)) || path === ".agents/skills") return null;
    if (path === "memory/.dreams") return { leftOut: "it holds extracts of everyone's transcripts" };
    if (/^users\/[^/]+\/USER\.md$/.test(path))
      return { leftOut: "it is one person's, and every asker reads the workspace" };
    if (/^(?:dreams\.md|DREAMS\.md|memory\.md)$/.test(path)) return { root, path: join(NOTES_FOLDER, path) };
    if (path.startsWith(`${NOTES_FOLDER}/`) && path.endsWith(".md") && entry.isFile()) return placeNote(path);
    return { root, path, whole: entry.name === ".git" || entry.name === "node_modules" };
  };
  await copyFiles(move, { what: `The workspace and memory of agent "${agentId}"`, from, agentId, target });

  const skillFolders = {
    project: join(from, ".agents/skills"),
    workshop: join(home, "agents", agentId, "agent/workshop-skills"),
  };
  for (const [kind, folder] of Object.entries(skillFolders))
    await copyFiles(move, {
      what: `The ${kind} skills of agent "${agentId}"`,
      from: folder,
      agentId,
      target: skillsOf(root),
    });
}

export function bringSharedSkills(move: Move): Promise<void> {
  const target = skillsOf(move.ctx.app.homePath);
  return copyFiles(move, { what: "The skills of all agents", from: join(move.home, "skills"), target });
}

function skillsOf(root: string): Copy["target"] {
  return (path) => ({ root, path: join("skills", path), whole: true });
}
