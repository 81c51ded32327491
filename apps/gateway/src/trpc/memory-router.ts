import { addMemory, correctMemory, deleteMemory, listMemory } from "@muster/core";
import { addMemoryInput, correctMemoryInput, listMemoryInput, memoryEntryInput } from "@muster/protocol";
import { procedure } from "./procedure.ts";

export const memoryRouter = {
  /** The entries of the caller's memory with an agent or, with `sessionKey`, of a chat sender's. */
  list: procedure.input(listMemoryInput).query(({ ctx, input }) => listMemory(ctx, input)),
  /** Adds an entry. */
  add: procedure.input(addMemoryInput).mutation(({ ctx, input }) => addMemory(ctx, input)),
  /** Replaces an entry's text. */
  correct: procedure.input(correctMemoryInput).mutation(({ ctx, input }) => correctMemory(ctx, input)),
  /** Deletes an entry. */
  delete: procedure.input(memoryEntryInput).mutation(({ ctx, input }) => deleteMemory(ctx, input)),
};
