import { NOTIFICATION_EVENTS } from "@muster/protocol";
import { HOOK_SECRET } from "../../../support/chat/webhook.ts";
import { has, ONE_WAY } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

/** The only rule, and one that no other row's work sets off. */
async function rule({ api, id, receiver }: Given) {
  const settings = { id, on: ["gateway.down" as const], url: receiver.url, secret: HOOK_SECRET };
  await api.config.patch.mutate({ patch: { notifications: [settings] } });
  const read = async () => (await api.notifications.rules.query()).items;
  return { at: "/notifications", menu: `Actions for ${id}`, settings, read };
}

export const rows: Rows = {
  async "notification.save"(given) {
    const { api, id } = given;
    const team = await api.teams.create.mutate({ name: id });
    const { at, menu, settings, read } = await rule(given);
    const url = `${settings.url}/${id}`;
    const boxes = NOTIFICATION_EVENTS.map((event) => [event.replace(".", " "), event === "provider.down"]);
    const typed = { id: `${id}-new`, url, team: team.id, includeText: false };
    return {
      at,
      via: [menu, "Edit…"],
      type: { ...Object.fromEntries(boxes), ...typed, conversation: "", secret: HOOK_SECRET, agents: "guarded" },
      bad: { id: "no such!" },
      unstored: true,
      theirs: {
        save: () => api.notifications.save.mutate({ ...settings, replaces: id, agents: ["main"] }),
        shows: /main.*guarded/,
        kept: has(read, [{ agents: ["main"] }]),
      },
      done: has(read, [{ ...typed, on: ["provider.down"], agents: ["guarded"] }]),
    };
  },
  async "notification.remove"(given) {
    const { at, menu, read } = await rule(given);
    return { at, via: [menu, "Remove…"], theirs: ONE_WAY, done: has(read, []) };
  },
  async "notification.test"(given) {
    const { at } = await rule(given);
    const sent = async () => (await given.api.notifications.deliveries.query({ ruleId: given.id })).items;
    return {
      at,
      press: given.page.getByRole("button", { name: `Test ${given.id}` }),
      done: has(sent, [{ type: "notification.test", status: "delivered" }]),
    };
  },
  async "budget.set"({ api, id, page }) {
    const subject = `team:${(await api.teams.create.mutate({ name: id })).id}`;
    const read = async () => (await api.budgets.list.query()).items.find((each) => each.subject === subject)?.limits;
    return {
      at: "/usage",
      via: [() => page.getByLabel("Set a budget for").selectOption(subject)],
      type: { dailyUsd: "1.5", dailyTokens: "2000", monthlyUsd: "30", monthlyTokens: "40000" },
      bad: { dailyUsd: "plenty" },
      theirs: {
        save: () => api.budgets.set.mutate({ subject, monthlyUsd: 777 }),
        shows: "777",
        kept: has(read, { monthlyUsd: 777 }),
      },
      done: has(read, { dailyUsd: 1.5, dailyTokens: 2000, monthlyUsd: 30, monthlyTokens: 40_000 }),
    };
  },
};
