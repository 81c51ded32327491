import { expect } from "@playwright/test";
import { has, NEW, ONE_WAY } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

async function device({ api, gateway, id }: Given) {
  const { code } = await api.devices.invite.mutate({});
  const commands = ["camera.snap", "location.get"] as const;
  await gateway.fetch("/v1/device/pair", { key: null, body: { code, name: id, commands } });
  const read = async () => (await api.devices.list.query()).items.find(({ name }) => name === id);
  const made = await api.devices.approve.mutate({ id: (await read())!.id, commands: ["camera.snap"] });
  return { at: "/devices", menu: `Actions for ${id}`, made, read };
}

export const rows: Rows = {
  "device.pair": async ({ api, id }) => ({
    at: "/device",
    signedOut: true,
    unstored: true,
    type: { code: (await api.devices.invite.mutate({})).code, name: id },
    bad: { code: "x".repeat(101) },
    theirs: NEW,
    done: has(async () => (await api.devices.list.query()).items.filter(({ name }) => name === id).length, 1),
  }),

  "device.invite": async ({ page }) => ({
    at: "/devices",
    done: () => expect(page.getByRole("img", { name: "QR code" })).toBeVisible(),
  }),
  async "device.grant"(given) {
    const { at, menu, made, read } = await device(given);
    const others = (await given.api.agents.list.query()).items.map(({ id }) => [`agent ${id}`, id === "guarded"]);
    return {
      at,
      via: [menu, "Change grants…"],
      type: { "command camera snap": true, "command location get": true, forAll: false, ...Object.fromEntries(others) },
      theirs: {
        save: () => given.api.devices.grant.mutate({ id: made.id, commands: [] }),
        shows: /Saved now.*off/,
        merged: { "command camera snap": false },
        kept: has(read, { commands: expect.not.arrayContaining(["camera.snap"]) }),
      },
      done: has(read, { commands: expect.arrayContaining(["location.get"]), agents: ["guarded"] }),
    };
  },
  async "device.revoke"(given) {
    const { at, menu, read } = await device(given);
    return { at, via: [menu, "Revoke…"], theirs: ONE_WAY, done: has(read, undefined) };
  },
};
