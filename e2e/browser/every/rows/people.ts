import { ERASED_NAME } from "@muster/protocol";
import { expect } from "@playwright/test";
import { startSingleSignOn } from "../../../support/single-sign-on.ts";
import { has, NEW, ONE_WAY } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

const personNamed =
  ({ api, id }: Given) =>
  async () =>
    (await api.people.list.query()).items.filter(({ name }) => name === id);

async function person({ api, id }: Given) {
  const made = await api.people.create.mutate({ name: id });
  const read = async () => (await api.people.list.query()).items.find((each) => each.id === made.id);
  const signIns = async () => (await api.people.signIns.query({ id: made.id })).items;
  const invite = async () => (await api.people.invite.mutate({ id: made.id })).path;
  return { personId: made.id, menu: `Actions for ${id}`, read, signIns, invite };
}

async function team({ api, id }: Given) {
  const made = await api.teams.create.mutate({ name: `${id} team` });
  const read = async () => (await api.teams.list.query()).items.find((each) => each.id === made.id);
  return { teamId: made.id, menu: `Actions for ${made.name}`, read };
}

async function member(given: Given) {
  const [{ personId }, { teamId, read }] = await Promise.all([person(given), team(given)]);
  const set = (role: "member" | "operator") => given.api.teams.setMember.mutate({ teamId, personId, role });
  await set("member");
  return { menu: `Actions for ${given.id} in ${given.id} team`, read, set };
}

/** The next row then signs in as the admin again. */
async function shownThenSignedOut({ page }: Given, role: "link" | "group", name: string): Promise<void> {
  await expect(page.getByRole(role, { name, exact: true })).toBeVisible();
  await page.context().clearCookies();
}

export const rows: Rows = {
  async "auth.provider"(given) {
    const { api, id } = given;
    const sso = await startSingleSignOn();
    sso.next({ name: id });
    await api.config.patch.mutate({ patch: { signIn: { ...sso.settings, unmapped: "admit" } } });
    return {
      at: "/account",
      signedOut: true,
      async done() {
        await shownThenSignedOut(given, "link", id);
        await api.config.patch.mutate({ patch: { signIn: null } });
        sso.provider.stop();
      },
    };
  },
  "auth.join": async (given) => ({
    at: await (await person(given)).invite(),
    signedOut: true,
    via: [() => given.page.getByText("This link signs you in").waitFor()],
    done: () => shownThenSignedOut(given, "link", given.id),
  }),
  async "auth.cliCode"(given) {
    const { page, gateway, id } = given;
    const arrive = async () => {
      await page.getByRole("link", { name: id, exact: true }).waitFor();
      await page.goto(`${gateway.url}/login?challenge=${"0".repeat(64)}`);
    };
    return {
      at: await (await person(given)).invite(),
      signedOut: true,
      via: ["Continue", arrive],
      done: () => shownThenSignedOut(given, "group", "code"),
    };
  },
  async "signIn.end"(given) {
    const { menu, signIns, invite } = await person(given);
    await invite();
    return { at: "/people", via: [menu, "Sign-ins…"], done: has(signIns, []) };
  },

  async "person.create"(given) {
    const { teamId } = await team(given);
    const details = { name: given.id, email: `${given.id}@example.test`, admin: true };
    return {
      at: "/people",
      via: ["Add a person"],
      type: { ...details, teamId, role: "viewer" },
      bad: { email: "nowhere" },
      theirs: NEW,
      done: has(personNamed(given), [{ ...details, teams: [{ id: teamId, role: "viewer" }] }]),
    };
  },
  async "person.edit"(given) {
    const { personId, menu, read } = await person(given);
    const type = { name: `${given.id} anew`, email: `${given.id}@example.test`, admin: true };
    const email = `theirs-${given.id}@example.test`;
    return {
      at: "/people",
      via: [menu, "Edit…"],
      type,
      bad: { name: " " },
      theirs: {
        save: () => given.api.people.update.mutate({ id: personId, email }),
        shows: email,
        kept: has(read, { email }),
      },
      done: has(read, type),
    };
  },
  async "person.invite"(given) {
    const { menu, signIns } = await person(given);
    return {
      at: "/people",
      via: [menu, "Make a sign-in link…"],
      theirs: ONE_WAY,
      async done() {
        await expect(given.page.getByRole("group", { name: "sign-in link" })).toContainText("/join#");
        await has(signIns, [{ method: null }])();
      },
    };
  },
  async "person.leave"(given) {
    const { menu, read } = await person(given);
    return {
      at: "/people",
      via: [menu, "End their access…"],
      theirs: ONE_WAY,
      done: has(read, { leftAt: expect.any(String) }),
    };
  },
  async "person.erase"(given) {
    const { personId, menu, read } = await person(given);
    await given.api.people.leave.mutate({ id: personId });
    return { at: "/people", via: [menu, "Erase…"], theirs: ONE_WAY, done: has(read, { name: ERASED_NAME }) };
  },

  "team.create": async ({ api, id }) => ({
    at: "/teams",
    via: ["New team"],
    type: { name: id, agents: "main, guarded" },
    bad: { agents: "nobody" },
    theirs: NEW,
    done: has(
      async () => (await api.teams.list.query()).items.filter(({ name }) => name === id),
      [{ agents: ["main", "guarded"] }],
    ),
  }),
  async "team.edit"(given) {
    const { teamId, menu, read } = await team(given);
    const theirs = { agents: ["guarded"] };
    return {
      at: "/teams",
      via: [menu, "Edit…"],
      type: { name: given.id, agents: "main" },
      bad: { name: " " },
      theirs: {
        save: () => given.api.teams.update.mutate({ id: teamId, ...theirs }),
        shows: "guarded",
        kept: has(read, theirs),
      },
      done: has(read, { name: given.id, agents: ["main"] }),
    };
  },
  async "team.remove"(given) {
    const { menu, read } = await team(given);
    return { at: "/teams", via: [menu, "Remove…"], theirs: ONE_WAY, done: has(read, undefined) };
  },
  async "team.addMember"(given) {
    const [{ personId }, { menu, read }] = await Promise.all([person(given), team(given)]);
    return {
      at: "/teams",
      via: [menu, "Add a person…"],
      type: { personId, role: "viewer" },
      bad: { personId: "" },
      theirs: NEW,
      done: has(read, { members: [{ id: personId, role: "viewer" }] }),
    };
  },
  async "team.setRole"(given) {
    const { menu, read, set } = await member(given);
    return {
      at: "/teams",
      via: [menu, "Change role…"],
      type: { role: "viewer" },
      bad: "It has only a choice.",
      theirs: { save: () => set("operator"), shows: "operator", kept: has(read, { members: [{ role: "operator" }] }) },
      done: has(read, { members: [{ role: "viewer" }] }),
    };
  },
  async "team.removeMember"(given) {
    const { menu, read } = await member(given);
    return { at: "/teams", via: [menu, "Take out of the team…"], theirs: ONE_WAY, done: has(read, { members: [] }) };
  },
};
