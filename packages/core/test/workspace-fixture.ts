import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import type { AgentConfig } from "../src/kernel/config.ts";
import { fileSection, workspacePrompt } from "../src/skills/prompt.ts";

export function put(root: string, files: Record<string, string | Buffer>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

export function folderWith(files: Record<string, string | Buffer> = {}) {
  const root = mkdtempSync(join(tmpdir(), "muster-workspace-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  put(root, files);
  return root;
}

export const agentIn = (workspace: string, more: object = {}) =>
  ({
    workspace,
    skills: null,
    skillEntries: {},
    exec: { ask: "off", env: {} },
    sandbox: { mode: "off" },
    ...more,
  }) as AgentConfig;

/** The workspace's part of the system prompt, as text. */
export async function workspaceText(...args: Parameters<typeof workspacePrompt>) {
  const { files, listed } = await workspacePrompt(...args);
  return [...files.map(fileSection), listed].filter(Boolean).join("\n\n");
}

export const skillFile = (front: string) => `---\n${front}\n---\n\n# Heading\n\nThe body.\n`;
