import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { order } from "../../../support/access.ts";
import { comeBack } from "../../../support/identity-provider.ts";
import { until } from "../../../support/index.ts";
import { has, NEW } from "../row-helpers.ts";
import type { Given, Rows, Typed, Use } from "../world.ts";

/** The only ones that wait, newest first. */
async function approvals({ api, id }: Given, count: number) {
  const pending = async () => (await api.approvals.list.query({ status: "pending" })).items;
  for (const each of await pending()) await api.approvals.decide.mutate({ id: each.id, decision: "deny" });
  for (let n = 0; n < count; n++) {
    const message = order("bash", { command: `echo ${id} ${n}` });
    await api.sessions.send.mutate({ sessionKey: `agent:guarded:${id}-${n}`, message });
  }
  await until(async () => (await pending()).length === count);
  return pending;
}

function prefix({ api, id }: Given, more: Typed) {
  const command = `echo ${id} *`;
  const rules = async () =>
    (await api.approvals.standing.query()).items.filter(({ subject }) => subject.command === command);
  return {
    type: { ...more, prefix: command, expiresInSeconds: "3600" },
    bad: { prefix: "" },
    theirs: NEW,
    done: has(rules, [{ agentId: "guarded", expiresAt: expect.any(String) }]),
  } satisfies Partial<Use>;
}

async function tracker({ api, gateway }: Given) {
  await api.mcp.signOut.mutate({ name: "tracker" });
  const redirectUrl = `${gateway.url}/mcp-servers`;
  const answer = async () =>
    comeBack((await api.mcp.beginSignIn.mutate({ name: "tracker", redirectUrl })).url, redirectUrl);
  return { at: "/mcp-servers", answer, signedIn: async () => (await api.mcp.list.query()).items[0]!.signedIn !== null };
}

export const rows: Rows = {
  async "approval.decide"(given) {
    const pending = await approvals(given, 2);
    return { at: "/approvals", done: has(async () => (await pending()).length, 1) };
  },
  async "approval.allowSimilar"(given) {
    await approvals(given, 1);
    return { at: "/approvals", via: ["Allow similar…"], ...prefix(given, {}) };
  },
  "approval.allowPrefix": async (given) => ({
    at: "/approvals?view=standing",
    via: [() => given.page.getByRole("main").getByRole("button", { name: "Allow" }).click()],
    ...prefix(given, { agentId: "guarded" }),
  }),
  async "approval.forget"(given) {
    const { approvals: api } = given.api;
    for (const { id } of await (await approvals(given, 2))()) await api.decide.mutate({ id, decision: "allow-always" });
    const count = async () => (await api.standing.query()).items.length;
    return { at: "/approvals?view=standing", done: has(count, (await count()) - 1) };
  },

  "tool.call": async ({ gateway, id }) => ({
    at: "/tools?tool=write",
    unstored: true,
    type: { "parameter 0": `${id}.txt`, "parameter 1": "Mine", "parameter 2": "utf-16le" },
    bad: { "parameter 0": "" },
    theirs: NEW,
    done: has(() => readFile(join(gateway.workspace("main"), `${id}.txt`), "utf16le"), expect.stringContaining("Mine")),
  }),
  async "mcp.beginSignIn"(given) {
    let asked = 0;
    // An answer with no content leaves the page where it is.
    await given.page.route(/code_challenge/, (route) => (asked++, route.fulfill({ status: 204 })), { times: 1 });
    return { at: (await tracker(given)).at, done: async () => expect(asked).toBe(1) };
  },
  async "mcp.finishSignIn"(given) {
    const { at, answer, signedIn } = await tracker(given);
    return { at: `${at}?${new URLSearchParams(await answer())}`, press: null, done: has(signedIn, true) };
  },
  async "mcp.signOut"(given) {
    const { at, answer, signedIn } = await tracker(given);
    await given.api.mcp.finishSignIn.mutate((await answer()) as any);
    return { at, done: has(signedIn, false) };
  },
};
