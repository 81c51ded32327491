import { expect } from "@playwright/test";
import { turn } from "../../../support/index.ts";
import { has, NEW, ONE_WAY, READS } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

async function session({ api }: Given) {
  const { sessionKey } = await api.sessions.create.mutate({ agentId: "main" });
  const read = async () =>
    (await api.sessions.list.query({ search: sessionKey })).items.find((each) => each.sessionKey === sessionKey);
  const tasks = async () => (await api.tasks.list.query({ sessionKey })).items;
  return { at: `/sessions?key=${sessionKey}`, sessionKey, read, tasks };
}

/** A session with one turn, and the messages of every other session that begins as it does. */
async function forkable(given: Given) {
  const { api, gateway, id } = given;
  const { at, sessionKey } = await session(given);
  await turn(gateway.client, sessionKey, `First ${id}`);
  async function forks() {
    const { items } = await api.sessions.list.query({ search: id });
    return items.filter((each) => each.sessionKey !== sessionKey).map(({ title }) => title);
  }
  return { at, forks };
}

export const rows: Rows = {
  async "message.reword"(given) {
    const { at, forks } = await forkable(given);
    return {
      at,
      via: ["Reword"],
      type: { message: `Second ${given.id}` },
      bad: "Its one text box takes any text.",
      unstored: true,
      theirs: NEW,
      done: has(forks, [`Second ${given.id}`]),
    };
  },
  async "message.regenerate"(given) {
    const { at, forks } = await forkable(given);
    return {
      at,
      press: given.page.getByRole("button", { name: "Regenerate" }),
      done: has(forks, [`First ${given.id}`]),
    };
  },
  "session.create": async ({ api, id }) => ({
    at: "/sessions",
    via: ["New session"],
    type: { label: id, agentId: "guarded", incognito: true },
    bad: "Its one text box takes any text.",
    theirs: NEW,
    done: has(
      async () => (await api.sessions.list.query({})).items.filter(({ label }) => label === id),
      [{ agentId: "guarded", incognito: true }],
    ),
  }),
  async "session.edit"(given) {
    const { at, sessionKey, read } = await session(given);
    const type = { label: "Mine", ownerId: "support" };
    return {
      at,
      via: ["Session actions", "Edit details…"],
      type,
      bad: "Its text boxes take any text.",
      theirs: {
        save: () => given.api.sessions.patch.mutate({ sessionKey, label: "Theirs" }),
        shows: /Theirs.*Mine/,
        kept: has(read, { label: "Theirs" }),
      },
      done: has(read, type),
    };
  },
  async "session.model"(given) {
    const { at, read } = await session(given);
    return {
      at,
      via: [() => given.page.getByLabel("Session model").selectOption("Another model…")],
      type: { model: "local/large" },
      bad: { model: "nowhere" },
      theirs: ONE_WAY,
      done: has(read, { model: "local/large" }),
    };
  },
  async "session.patch"(given) {
    const { at, read } = await session(given);
    return {
      at,
      via: ["Session actions"],
      press: given.page.getByRole("menuitem", { name: "Pin" }),
      done: has(read, { pinned: true }),
    };
  },
  async "session.reset"(given) {
    const { at, sessionKey } = await session(given);
    await turn(given.gateway.client, sessionKey, "Remember this");
    const history = async () => JSON.stringify(await given.api.sessions.history.query({ sessionKey }));
    return {
      at,
      via: ["Session actions", "Reset…"],
      theirs: ONE_WAY,
      done: has(history, expect.not.stringContaining("Remember this")),
    };
  },
  async "session.delete"(given) {
    const { at, sessionKey } = await session(given);
    const keys = async () => (await given.api.sessions.list.query({})).items.map((each) => each.sessionKey);
    expect(await keys()).toContain(sessionKey);
    const done = has(keys, expect.not.arrayContaining([sessionKey]));
    return { at, via: ["Session actions", "Delete…"], theirs: ONE_WAY, done };
  },
  async "session.spawn"(given) {
    const { at } = await session(given);
    const { api, id } = given;
    return {
      at,
      via: ["Session actions", "Start a sub-agent…"],
      type: { message: `Look into ${id}`, agentId: "guarded", label: id },
      bad: { message: " " },
      theirs: NEW,
      async done() {
        const children = (await api.sessions.list.query({})).items.filter(({ label }) => label === id);
        expect(children).toMatchObject([{ agentId: "guarded" }]);
        expect(JSON.stringify(await api.sessions.history.query({ sessionKey: children[0]!.sessionKey }))).toContain(
          `Look into ${id}`,
        );
      },
    };
  },
  async "session.visibility"(given) {
    const [{ at }, other] = [await session(given), await session(given)];
    return {
      at,
      via: ["Session actions", "Explain visibility…"],
      type: { sessionKey: other.sessionKey, targetSessionKey: other.sessionKey },
      bad: { targetSessionKey: "k".repeat(300) },
      preview: true,
      theirs: READS,
      done: () => expect(given.page.getByText("Visible at scope")).toBeVisible(),
    };
  },
  async "chat.send"(given) {
    const { page } = given;
    const { at, tasks } = await session(given);
    return {
      at,
      via: [() => page.getByRole("textbox", { name: "Message" }).fill("Hello")],
      press: page.getByRole("button", { name: "Send", exact: true }),
      done: has(tasks, [{ status: "succeeded" }]),
    };
  },
  async "chat.stop"(given) {
    const { page, api } = given;
    const { at, sessionKey, tasks } = await session(given);
    await api.sessions.send.mutate({ sessionKey, message: "hang" });
    await api.sessions.send.mutate({ sessionKey, message: "Then this" });
    return {
      at,
      press: page.getByRole("button", { name: "Stop", exact: true }),
      done: has(tasks, [{ status: "succeeded" }, { status: "cancelled" }]),
    };
  },
};
