import { has, NEW, ONE_WAY } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

async function entry({ api, id: agentId }: Given) {
  await api.agents.create.mutate({ id: agentId });
  await api.memory.add.mutate({ agentId, text: "Likes tea." });
  const read = async () => (await api.memory.list.query({ agentId })).items;
  return { at: `/memory?agentId=${agentId}`, menu: "Actions for Likes tea.", read };
}

export const rows: Rows = {
  async "memory.add"(given) {
    const { at, read } = await entry(given);
    const done = has(read, [{}, { text: "Keeps bees." }]);
    return { at, via: ["Add an entry"], type: { text: "Keeps bees." }, bad: { text: " " }, theirs: NEW, done };
  },
  async "memory.correct"(given) {
    const { at, menu, read } = await entry(given);
    return {
      at,
      via: [menu, "Correct…"],
      type: { text: "Likes coffee." },
      bad: { text: " " },
      theirs: "An entry that has changed is another entry, and the old one's name finds nothing.",
      done: has(read, [{ text: "Likes coffee.", source: { how: "corrected" } }]),
    };
  },
  async "memory.delete"(given) {
    const { at, menu, read } = await entry(given);
    return { at, via: [menu, "Delete…"], theirs: ONE_WAY, done: has(read, []) };
  },
};
