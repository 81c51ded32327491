import { expect } from "@playwright/test";
import { order } from "../../../support/access.ts";
import { turn } from "../../../support/index.ts";
import { agent, has, NEW, ONE_WAY, READS } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

const keyNamed =
  ({ api, id }: Given) =>
  async () =>
    (await api.keys.list.query()).items.filter(({ name }) => name === id);
const showsSecret = ({ page }: Given) => expect(page.getByRole("group", { name: "new key" })).toContainText("msk_");

const SECRET_GRANT = { hosts: "example.test", agents: "main", usableBy: "keys", teams: "" };
const secretNamed =
  ({ api, id }: Given) =>
  async () =>
    (await api.secrets.list.query()).items.find(({ name }) => name === id.toUpperCase());

async function secret({ api, id }: Given) {
  const name = id.toUpperCase();
  await api.secrets.set.mutate({ name, value: "the-first-private-value" });
  return { at: "/secrets", name, menu: `Actions for ${name}` };
}

export const rows: Rows = {
  "auth.signIn": async ({ page, gateway }) => ({
    at: "/fleet",
    signedOut: true,
    type: { key: gateway.adminKey },
    bad: { key: " " },
    theirs: READS,
    done: () => expect(page.getByRole("navigation", { name: "Main" })).toBeVisible(),
  }),
  "auth.signOut": async ({ page }) => ({
    at: "/fleet",
    press: page.getByRole("button", { name: "Sign out" }),
    done: () => expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible(),
  }),
  "key.create": async (given) => ({
    at: "/keys",
    via: ["New key"],
    type: { name: given.id, role: "operator", agents: "main", tools: "read, bash", days: "7", hostExec: true },
    bad: { agents: "nobody" },
    theirs: NEW,
    async done() {
      const limits = { agents: ["main"], tools: ["read", "bash"], hostExec: true, expiresAt: expect.any(String) };
      await has(keyNamed(given), [{ role: "operator", ...limits }])();
      await showsSecret(given);
    },
  }),
  async "key.rotate"(given) {
    const { api, gateway, id } = given;
    const old = await api.keys.create.mutate({ name: id, role: "viewer" });
    const works = async (key: string) => (await gateway.fetch("/trpc/system.info", { key })).ok;
    let theirs = "";
    return {
      at: "/keys",
      via: [`Actions for ${id}`, "Rotate…"],
      type: { graceSeconds: "3600" },
      bad: "It has only a list to choose from.",
      theirs: {
        save: async () => (theirs = (await api.keys.rotate.mutate({ id: old.id })).key),
        shows: "Someone else has just rotated",
        final: true,
        kept: async () => expect(theirs).toContain((await keyNamed(given)())[0]!.prefix),
      },
      async done() {
        await showsSecret(given);
        expect(await works(old.key)).toBe(true);
      },
    };
  },
  async "key.revoke"(given) {
    const { api, gateway, id } = given;
    const { key } = await api.keys.create.mutate({ name: `${id} issuer`, role: "admin" });
    await gateway.fetch("/trpc/keys.create", { key, body: { name: id, role: "viewer" } });
    return {
      at: "/keys",
      via: [`Actions for ${id} issuer`, "Revoke…"],
      type: { keepIssued: true },
      theirs: ONE_WAY,
      async done() {
        expect((await api.keys.list.query()).items.find(({ name }) => name === `${id} issuer`)?.revokedAt).toBeTruthy();
        await has(keyNamed(given), [{ revokedAt: null }])();
      },
    };
  },

  async "host.allow"(given) {
    const { api, gateway, model, id } = given;
    await api.agents.create.mutate({ id, settings: { tools: { exec: { ask: "elevated" } } } });
    await turn(gateway.client, `agent:${id}:main`, order("bash", { command: `curl -s ${model.url}` }));
    const reach = () => api.network.reach.query({ agentId: id });
    return { at: "/approvals?view=blocked", done: has(reach, { approvedHosts: [{}] }) };
  },
  async "host.forget"(given) {
    const { api, id: agentId } = given;
    const { at } = await agent(given);
    for (const host of ["one.test:443", "two.test:443"]) await api.network.allow.mutate({ agentId, host });
    return { at: `${at}&view=reach`, done: has(() => api.network.reach.query({ agentId }), { approvedHosts: [{}] }) };
  },
  "secret.create": async (given) => ({
    at: "/secrets",
    via: ["New secret"],
    type: { name: given.id.toUpperCase(), value: `${given.id}-private-value`, ...SECRET_GRANT },
    bad: { name: "two words" },
    theirs: NEW,
    done: has(secretNamed(given), { hosts: ["example.test"], agents: ["main"], usableBy: "keys" }),
  }),
  async "secret.edit"(given) {
    const { at, name, menu } = await secret(given);
    const read = secretNamed(given);
    let theirs: unknown;
    return {
      at,
      via: [menu, "Edit…"],
      type: { value: `${given.id}-private-value`, ...SECRET_GRANT },
      bad: { agents: "not/an/agent" },
      theirs: {
        async save() {
          await given.api.secrets.set.mutate({ name, value: "their-private-value" });
          theirs = await read();
        },
        shows: "The one that you typed",
        kept: async () => expect(await read()).toEqual(theirs),
      },
      done: has(read, { hosts: ["example.test"], agents: ["main"], usableBy: "keys" }),
    };
  },
  async "secret.delete"(given) {
    const { at, menu } = await secret(given);
    return { at, via: [menu, "Delete…"], theirs: ONE_WAY, done: has(secretNamed(given), undefined) };
  },
};
