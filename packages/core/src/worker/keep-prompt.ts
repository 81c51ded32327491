import type { Frame, Prompted } from "../tasks/records.ts";
import { keepMakings, keepVersion } from "../versions/store.ts";
import type { ActiveRun } from "./active-run.ts";
import type { Prompt } from "./prompt.ts";

/** Stores what is new in a prompt. Most often nothing is, and then it sends no statement. */
export async function keepPrompt({ app, claim }: ActiveRun, model: string, prompt: Prompt): Promise<Prompted> {
  const { makings, thinking } = prompt;
  const { agentId, incognito, folderId } = claim.session;
  const { instructions, outputSchema, tools, sampling, replay } = claim.input;
  // A replay's version is stored already, and may be a draft.
  if (makings.version && !replay) await keepVersion(app, makings.version);
  const version = makings.version?.id ?? null;
  if (incognito) return { version, record: null };
  const own: (keyof Frame)[] = [];
  if (folderId || instructions || outputSchema || replay) own.push("rest");
  if (tools ?? outputSchema) own.push("tools");
  return { version, record: { ...(await keepMakings(app, agentId, makings, own)), model, thinking, sampling } };
}
