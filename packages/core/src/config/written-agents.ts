// The agents of a config document, as it is written.
import type { ConfigDocument } from "@muster/protocol";

type Block = ConfigDocument & { id?: string };

export interface WrittenAgents {
  defaults?: ConfigDocument;
  list?: Block[];
  entries?: Record<string, Block>;
}

/** With none written there is one agent, `main`. */
export function agentsOf(document: ConfigDocument): WrittenAgents {
  const agents = (document.agents ?? {}) as WrittenAgents;
  return agents.list?.length || Object.keys(agents.entries ?? {}).length > 0
    ? agents
    : { ...agents, list: [{ id: "main" }] };
}

export function findAgent(
  { list = [], entries = {} }: WrittenAgents,
  id: string,
): { block: Block; replace: (block: Block | null) => void } | undefined {
  const index = list.findIndex((each) => each.id?.toLowerCase() === id);
  if (list[index]) return { block: list[index], replace: (block) => list.splice(index, 1, ...(block ? [block] : [])) };
  const [name, entry] = Object.entries(entries).find(([key]) => key.toLowerCase() === id) ?? [];
  if (!name || !entry) return undefined;
  return { block: entry, replace: (block) => (block ? (entries[name] = block) : delete entries[name]) };
}
