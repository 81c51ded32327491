import { wordsOf } from "../memory/search/words.ts";
import { canonicalToolName } from "../names.ts";
import { describeTool, type Tool } from "../tool.ts";

/** BM25's usual constants. */
const SATURATION = 1.2;
const LENGTH_WEIGHT = 0.75;
const NAME_WEIGHT = 3;

const known = new WeakMap<Tool, string[]>();
const wordsIn = (text: string): string[] => [...wordsOf(text.replaceAll(/[_.-]|(?<=[a-z])(?=[A-Z])/g, " "))];

function wordsOfTool(tool: Tool): string[] {
  let words = known.get(tool);
  if (!words) {
    const parameters = Object.keys(describeTool(tool).parameters.properties ?? {});
    const names = Array.from({ length: NAME_WEIGHT }, () => tool.name);
    known.set(tool, (words = wordsIn([...names, ...(tool.aliases ?? []), tool.description, ...parameters].join(" "))));
  }
  return words;
}

/** Best first. A query that is only names gets just those tools. */
export function rankTools(tools: Tool[], query: string): Tool[] {
  const named = query.split(/[\s,]+/).map((word) => tools.find(({ name }) => name === canonicalToolName(word)));
  if (named.every((tool) => tool !== undefined)) return [...new Set(named)];

  const scored = tools.map((tool) => ({ tool, words: wordsOfTool(tool), score: 0 }));
  const usualLength = scored.reduce((sum, { words }) => sum + words.length, 0) / scored.length;
  for (const term of new Set(wordsIn(query))) {
    const having = scored.filter(({ words }) => words.includes(term));
    const rarity = Math.log(1 + (scored.length - having.length + 0.5) / (having.length + 0.5));
    for (const each of having) {
      const count = each.words.filter((word) => word === term).length;
      const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * each.words.length) / usualLength);
      each.score += (rarity * count) / (count + damping);
    }
  }
  return scored
    .filter(({ score }) => score > 0)
    .toSorted((a, b) => b.score - a.score)
    .map(({ tool }) => tool);
}
