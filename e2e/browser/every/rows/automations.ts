import { has, ONE_WAY, sender } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

async function automation({ api, id }: Given) {
  const settings = {
    name: id,
    agentId: "main",
    message: "Report",
    schedule: { kind: "interval", everySeconds: 86_400 },
  } as const;
  const made = { id: (await api.automations.create.mutate(settings)).id };
  const read = async () => (await api.automations.list.query({})).items.find((each) => each.id === made.id);
  return { at: "/automations", menu: `Actions for ${id}`, made, settings, read };
}

export const rows: Rows = {
  async "automation.save"(given) {
    const { api, id } = given;
    const { at, menu, made, settings, read } = await automation(given);
    const place = { agentId: "guarded", channel: "webhook", account: "ops", kind: "direct", peerId: id } as const;
    await sender(given, true);
    const { conversationRef } = await api.conversations.open.mutate(place);
    const texts = {
      name: `${id} mine`,
      agentId: "guarded",
      message: "Mine",
      conversationRef,
      sessionKey: `agent:guarded:${id}`,
    };
    const schedule = { kind: "cron", expression: "0 7 1 1 *", timeZone: "Europe/Oslo" };
    return {
      at,
      via: [menu, "Edit…"],
      type: { ...texts, ...schedule, timeoutSeconds: "90", catchUp: false, task: "" },
      bad: { expression: "daily" },
      theirs: {
        save: () => api.automations.update.mutate({ ...settings, ...made, message: "Theirs" }),
        shows: /Message.*Theirs.*Mine/,
        kept: has(read, { message: "Theirs" }),
      },
      done: has(read, { ...texts, schedule, timeoutSeconds: 90, catchUp: false }),
    };
  },
  async "automation.run"(given) {
    const { at, menu, made } = await automation(given);
    const press = given.page.getByRole("menuitem", { name: "Run now" });
    return {
      at,
      via: [menu],
      press,
      done: has(() => given.api.automations.history.query(made), { items: [{ manual: true }] }),
    };
  },
  async "automation.pause"(given) {
    const { at, menu, read } = await automation(given);
    return {
      at,
      via: [menu],
      press: given.page.getByRole("menuitem", { name: "Pause" }),
      done: has(read, { state: "paused" }),
    };
  },
  async "automation.resume"(given) {
    const { at, menu, made, read } = await automation(given);
    await given.api.automations.pause.mutate(made);
    return {
      at,
      via: [menu],
      press: given.page.getByRole("menuitem", { name: "Resume" }),
      done: has(read, { state: "active" }),
    };
  },
  async "automation.remove"(given) {
    const { at, menu, read } = await automation(given);
    return { at, via: [menu, "Delete…"], theirs: ONE_WAY, done: has(read, undefined) };
  },
};
