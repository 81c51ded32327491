// What is different for tools, and for the model that calls them, where the workspace is a started task's folder.
import { OUTPUTS_FOLDER } from "@muster/protocol";
import { readFolder } from "../folders/records.ts";
import type { App } from "../kernel/context.ts";
import type { CallSite } from "./tool.ts";

const NAMED_IN_PROMPT = 30;

/** What holds the agent's `skills` folder, as the site's commands see it. It ends in a slash. */
export function skillsHomeAt({ agent, rights }: CallSite): string {
  return rights.sandboxed ? "/" : `${(agent.configured ?? agent).workspace}/`;
}

/** For the system prompt. */
export async function describeFolder(app: App, folderId: string): Promise<string> {
  const { source, commit } = await readFolder(app.db, folderId);
  const { files, remote } = source;
  const names = files.slice(0, NAMED_IN_PROMPT).map(({ path }) => JSON.stringify(path));
  if (files.length > names.length) names.push(`and ${files.length - names.length} more`);
  return [
    `The workspace belongs to this task and its sub-agents alone. Files that you save under ${OUTPUTS_FOLDER}/ go to whoever asked.`,
    remote &&
      `It is a git checkout of ${remote.url} at ${remote.ref} (${commit}), with its history and all branches. ` +
        "Your changes to it go back as a diff.",
    names.length > 0 && `These files came with the task: ${names.join(", ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
