import { addMemory, correctMemory, deleteMemory, listMemory } from "@muster/core";
import { addMemoryInput, correctMemoryInput, listMemoryInput, memoryEntryInput } from "@muster/protocol";
import { procedure } from "./procedure.ts";

export const memoryRouter = {
  list: procedure.input(listMemoryInput).query(({ ctx, input }) => listMemory(ctx, input)),
  add: procedure.input(addMemoryInput).mutation(({ ctx, input }) => addMemory(ctx, input)),
  correct: procedure.input(correctMemoryInput).mutation(({ ctx, input }) => correctMemory(ctx, input)),
  delete: procedure.input(memoryEntryInput).mutation(({ ctx, input }) => deleteMemory(ctx, input)),
};
