import { has, NEW } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

const person = ({ api, id }: Given) => api.people.create.mutate({ name: id, admin: true });

async function session(given: Given) {
  const { sessions } = given.api;
  const [{ sessionKey }, { id }] = await Promise.all([sessions.create.mutate({ agentId: "main" }), person(given)]);
  const read = async () => (await sessions.sharing.query({ sessionKey })).items;
  return { at: `/sessions?key=${sessionKey}`, sessionKey, other: `person:${id}`, read };
}

/** No sender is linked, so that the page has at most one button to unlink. */
async function unlinked(given: Given) {
  const { people } = given.api;
  const read = async () => (await people.list.query()).items.flatMap(({ senders }) => senders);
  for (const sender of await read()) await people.unlink.mutate({ sender });
  return { at: "/conversations?view=channels", personId: (await person(given)).id, read };
}

export const rows: Rows = {
  async "session.share"(given) {
    const { at, other, read } = await session(given);
    const type = { with: other, level: "write" };
    return { at, via: ["Share"], type, bad: { with: "" }, theirs: NEW, done: has(read, [type]) };
  },
  async "session.unshare"(given) {
    const { at, sessionKey, other, read } = await session(given);
    await given.api.sessions.share.mutate({ sessionKey, with: other, level: "read" });
    return { at, via: ["Shared (1)"], done: has(read, []) };
  },
  async "sender.link"(given) {
    const { at, personId, read } = await unlinked(given);
    return {
      at,
      via: ["Link a sender"],
      type: { personId, channel: "webhook ops", senderId: given.id },
      bad: { senderId: " " },
      theirs: NEW,
      done: has(read, [`sender:webhook:ops:${given.id}`]),
    };
  },
  async "sender.unlink"(given) {
    const { at, personId, read } = await unlinked(given);
    await given.api.people.link.mutate({ personId, channel: "webhook", account: "ops", senderId: given.id });
    return { at, done: has(read, []) };
  },
};
