import * as z from "zod";
import { agentIdSchema, type Page, pageInput, sessionKeySchema } from "./common.ts";

/** Where an entry came from. `how`: the model saved it, it was saved before a compaction, or a person wrote it. */
export const memorySourceSchema = z.object({
  at: z.iso.datetime(),
  how: z.enum(["tool", "compaction", "written", "corrected"]),
  /** The asker's name at that time. */
  by: z.string().optional(),
  /** Their principal id, by which an erasure finds the entry. */
  asker: z.string().optional(),
  session: z.string().optional(),
});
export type MemorySource = z.output<typeof memorySourceSchema>;

export interface MemoryPassage {
  path: string;
  startLine: number;
  endLine: number;
  /** The best of a search has 1. */
  score: number;
  snippet: string;
}

/** One line of a memory file. */
export interface MemoryEntry {
  path: string;
  line: number;
  text: string;
  /** Null if it was put in the file by hand, or by a file tool. */
  source: MemorySource | null;
  /** Names the line as it is now, wherever it moves in its file. */
  revision: string;
}

export interface MemoryPage extends Page<MemoryEntry> {
  whose: "owners" | "own" | "chat";
  /** Files that could not be read, and why. */
  problems: string[];
}

export const memoryTextSchema = z.string().trim().min(1).max(2000);

/** The caller's memory with this agent or, with `sessionKey`, that of the sender whose direct chat it is. */
export const memoryInput = z.strictObject({ agentId: agentIdSchema, sessionKey: sessionKeySchema.optional() });
export type MemoryInput = z.output<typeof memoryInput>;

/** Not strict, since tRPC's paged queries add a key of their own. */
export const listMemoryInput = z.object({
  ...memoryInput.shape,
  query: z.string().trim().max(1000).optional(),
  ...pageInput,
});
export type ListMemoryInput = z.output<typeof listMemoryInput>;

export const addMemoryInput = memoryInput.extend({ text: memoryTextSchema });
export type AddMemoryInput = z.output<typeof addMemoryInput>;

export const memoryEntryInput = memoryInput.extend({
  /** The entry's, as `memory.list` gave it. */
  path: z.string().min(1).max(500),
  /** Likewise. */
  revision: z.string().max(100),
});
export type MemoryEntryInput = z.output<typeof memoryEntryInput>;

export const correctMemoryInput = memoryEntryInput.extend({ text: z.string().trim().min(1).max(20_000) });
export type CorrectMemoryInput = z.output<typeof correctMemoryInput>;
