import { memoryTextSchema, MusterError, textContent } from "@muster/protocol";
import { z } from "zod";
import { addEntries, findEntry, replaceEntry } from "../memory/change.ts";
import { linesOf, readText, spell } from "../memory/files.ts";
import { PROMPT_FILES } from "../memory/owners.ts";
import { holderAt, type Memory, memoryOf, OWNERS } from "../memory/place.ts";
import { timeZoneAt } from "../memory/prompt.ts";
import { sourceAt, todaysNotes } from "../memory/save.ts";
import { byMeaning } from "../memory/search/meaning.ts";
import { searchMemory } from "../memory/search/search.ts";
import { jsonResult } from "../../runs/task-report.ts";
import { refuseMasks } from "../masked-sandbox.ts";
import type { Tool, ToolContext } from "../tool.ts";

const DEFAULT_LINES = 200;
const MAX_GET_CHARS = 16_000;

const memoryTool = {
  groups: ["memory", "openclaw"],
  profiles: ["coding", "messaging"],
  unavailableAt(site) {
    const holder = holderAt(site);
    return typeof holder === "string"
      ? null
      : { layer: "memory", rule: "memory", reason: `Memory is off: ${holder.none}` };
  },
} satisfies Partial<Tool>;

function memoryFor({ ctx, site }: ToolContext): Memory {
  const holder = holderAt(site);
  if (typeof holder !== "string") throw new MusterError("forbidden", `Memory is off: ${holder.none}.`);
  return memoryOf(ctx.app, site.agent, holder);
}

/** A file that joins the owners' prompt steers their work, so work with fewer rights needs approval to change it. */
async function approveIfLocked(call: ToolContext, memory: Memory, path: string, change: string): Promise<void> {
  const file = PROMPT_FILES.find((name) => name.toLowerCase() === path.toLowerCase());
  if (!file || memory.holder !== OWNERS || !(await call.locked()).includes(file)) return;
  const command = `${file} steers work that has more rights. ${change}`;
  await call.approve({ file, command, env: {}, workdir: memory.workspace });
}

const searchParameters = z.strictObject({
  query: z.string().trim().min(1).max(1000),
  /** How many results, best first. Default: `memory.search.query.maxResults`. */
  maxResults: z.int().min(1).max(25).optional(),
  /** The best passage has the score 1. Default: `memory.search.query.minScore`. */
  minScore: z.number().optional(),
});

const memorySearchTool: Tool<z.infer<typeof searchParameters>> = {
  ...memoryTool,
  name: "memory_search",
  description: "Search your memory of this user, with a whole question, before you answer about the past.",
  parameters: searchParameters,
  unavailableAt: (site) =>
    site.agent.memory.search.enabled
      ? memoryTool.unavailableAt(site)
      : { layer: "memory", rule: "memory.search.enabled", reason: "memory.search.enabled is false" },
  everyday: true,
  changes: () => false,
  parallel: true,
  async execute({ query, ...params }, call) {
    const { search } = call.agent.memory;
    const { maxResults = search.maxResults, minScore = search.minScore } = params;
    const memory = memoryFor(call);
    const timeZone = await timeZoneAt(call.ctx.app, call.site);
    const { results, problems } = await searchMemory(memory, {
      query,
      maxResults,
      timeZone,
      byMeaning: byMeaning(call, memory, query),
    });
    const kept = results.filter(({ score }) => score >= minScore);
    return { ...jsonResult({ results: kept, ...(problems.length > 0 && { problems }) }), bounded: true };
  },
};

const getParameters = z.strictObject({
  /** `USER.md`, `MEMORY.md` or a file under `memory/`. */
  path: z.string().min(1).max(500),
  /** The first line, from 1. */
  from: z.int().min(1).optional(),
  /** How many. Default: 200. */
  lines: z.int().min(1).optional(),
});

const memoryGetTool: Tool<z.infer<typeof getParameters>> = {
  ...memoryTool,
  name: "memory_get",
  description: "Read lines of a memory file.",
  parameters: getParameters,
  changes: () => false,
  parallel: true,
  async execute({ from = 1, lines: count = DEFAULT_LINES, ...params }, call) {
    const memory = memoryFor(call);
    const path = await spell(memory, params.path);
    const whole = await readText(memory, path);
    // A day's notes are often asked for before there are any.
    if (whole === null) return jsonResult({ path, text: "", missing: true });
    const all = linesOf(call.ctx.app.secrets.text(whole));
    let room = MAX_GET_CHARS;
    const wanted = all.slice(from - 1, from - 1 + count);
    const kept = wanted.filter((line, at) => (room -= line.length + 1) >= 0 || at === 0);
    const text = kept.join("\n");
    const next = from + kept.length;
    const rest = { ...(next <= all.length && { nextFrom: next }), ...(text.length > MAX_GET_CHARS && { cut: true }) };
    return { ...jsonResult({ path, text: text.slice(0, MAX_GET_CHARS).toWellFormed(), ...rest }), bounded: true };
  },
};

const saveParameters = z.strictObject({
  /** One line, which is added to `MEMORY.md`. */
  text: memoryTextSchema,
  /** Adds it to the day's notes instead. */
  daily: z.boolean().optional(),
});

const memorySaveTool: Tool<z.infer<typeof saveParameters>> = {
  ...memoryTool,
  name: "memory_save",
  description: `Remember one lasting fact, such as "Timezone: Asia/Tokyo". daily: only in today's notes.`,
  parameters: saveParameters,
  everyday: true,
  changes: () => true,
  async execute({ text, daily }, call) {
    const { ctx, site } = call;
    const memory = memoryFor(call);
    refuseMasks(text);
    const file = daily ? await todaysNotes(ctx.app, site) : "MEMORY.md";
    await approveIfLocked(call, memory, file, `Add:\n${text}`);
    const path = await ctx.app.db.transaction(ctx.actor, async (tx) =>
      addEntries(tx, memory, file, [text], await sourceAt(tx, site, "tool")),
    );
    return { content: textContent(`Saved in ${path}.`), details: { path } };
  },
};

const forgetParameters = z.strictObject({ text: memoryTextSchema });

/**
 * It deletes the entry from every file, and refuses if several different ones have this text. Transcripts stay as they
 * are.
 */
const memoryForgetTool: Tool<z.infer<typeof forgetParameters>> = {
  ...memoryTool,
  name: "memory_forget",
  description: "Delete the memory line that has this text.",
  parameters: forgetParameters,
  changes: () => true,
  async execute({ text }, call) {
    const memory = memoryFor(call);
    const copies = await findEntry(memory, text);
    const paths = [...new Set(copies.map(({ path }) => path))];
    for (const path of paths) await approveIfLocked(call, memory, path, `Delete the line that has:\n${text}`);
    await call.ctx.app.db.transaction(call.ctx.actor, async (tx) => {
      for (const copy of copies) await replaceEntry(tx, memory, copy, null);
    });
    return { content: textContent(`Deleted from ${paths.join(", ")}.`), details: { paths } };
  },
};

export const memoryTools = [memorySearchTool, memoryGetTool, memorySaveTool, memoryForgetTool];
