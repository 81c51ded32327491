// Refusals and remedies name an agent's setting as `agents.<id>.budget`, wherever its block is written.
import type { ConfigDocument } from "@muster/protocol";
import mergePatch from "json-merge-patch";
import { configError } from "../config-error.ts";
import { agentsOf, findAgent } from "../written-agents.ts";

const OWN_KEYS = ["defaults", "list", "entries"];

/** Applies the parts of a merge patch that are under `agents.<id>` to those agents, and returns the rest of it. */
export function patchNamedAgents(document: ConfigDocument, patch: ConfigDocument): ConfigDocument {
  if (typeof patch.agents !== "object" || patch.agents === null || Array.isArray(patch.agents)) return patch;
  const agents = agentsOf(document);
  const rest = Object.entries(patch.agents).filter(([key, settings]: [string, unknown]) => {
    if (!settings || typeof settings !== "object" || OWN_KEYS.includes(key)) return true;
    const found = findAgent(agents, key.toLowerCase());
    if (!found && Object.hasOwn(agents, key)) return true;
    if (!found)
      throw configError(["agents", key], "there is no such agent. To see which there are: muster agents list");
    found.replace(mergePatch.apply(found.block, settings as ConfigDocument));
    document.agents = agents;
    return false;
  });
  return { ...patch, agents: Object.fromEntries(rest) };
}
