// What a memory adds to the system prompt, and the time zone that it names.
import { headAndTail } from "@muster/sandbox";
import { readWorkspaceFiles, type WorkspaceFile } from "../../agents/workspace-files.ts";
import { hostTimeZone } from "../../kernel/clock.ts";
import type { App } from "../../kernel/context.ts";
import { fileSection } from "../../skills/prompt.ts";
import type { CallSite } from "../tool.ts";
import { withoutSources } from "./entry.ts";
import { PROMPT_FILES } from "./owners.ts";
import { holderAt, memoryAt } from "./place.ts";
import { zoneIn } from "./zone.ts";

const MAX_BYTES = 20_000;
/** A file takes about a tenth of a small window at most, so that no memory leaves a session without room. */
const BYTES_PER_WINDOW_TOKEN = 0.3;

type Site = Pick<CallSite, "agent" | "session" | "rights">;

async function promptFilesAt(app: App, site: Site): Promise<WorkspaceFile<string>[]> {
  const memory = memoryAt(app, site);
  return memory ? readWorkspaceFiles(memory.workspace, memory.protectedPaths, PROMPT_FILES) : [];
}

export async function memoryPrompt(
  app: App,
  site: Site,
  windowTokens: number | null,
): Promise<{ holder: string; text: string } | null> {
  const maxBytes = Math.min(MAX_BYTES, Math.floor((windowTokens ?? Infinity) * BYTES_PER_WINDOW_TOKEN));
  const sections = (await promptFilesAt(app, site)).map((file) => {
    const whole = withoutSources(file.text ?? "");
    const { text } = headAndTail(whole, maxBytes);
    return fileSection({ ...file, text, ...(text !== whole && { error: "Cut to fit. memory_search finds the rest" }) });
  });
  const [holder, text] = [holderAt(site), sections.filter(Boolean).join("\n\n")];
  return text && typeof holder === "string" ? { holder, text } : null;
}

/** The asker's: the last that a `Timezone:` line of their memory names, or else the agent's, or else the machine's. */
export async function timeZoneAt(app: App, site: Site): Promise<string> {
  const texts = (await promptFilesAt(app, site)).map(({ text }) => withoutSources(text ?? ""));
  return zoneIn(texts.join("\n")) ?? site.agent.userTimezone ?? hostTimeZone();
}
