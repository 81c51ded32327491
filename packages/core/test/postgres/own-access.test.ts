// Invitations, and what a person does for themselves, where there is no identity provider.
import {
  grantMay,
  keyRolesFor,
  type MusterError,
  type Permission,
  PERMISSIONS,
  ROLES,
  TEAM_ROLES,
} from "@muster/protocol";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import * as core from "../../src/index.ts";
import { startCore } from "./harness.ts";

const { app, admin, newTeam, newPerson, asPerson } = await startCore({
  config: { agents: { list: [{ id: "main", default: true }, { id: "other" }] } },
});
const [first, second] = [await newTeam("First"), await newTeam("Second", ["other"])];
let addresses = 0;
/** Each has its own, since failures are throttled by address. */
const browser = () => ({ address: `192.0.2.${++addresses}` });
const holderOf = (kind: "key" | "cookie", secret: string) =>
  core.authenticate(app, { kind, secret }, browser().address);
const invite = async (by: core.Ctx, id: string) => (await core.invitePerson(by, { id })).path.split("#")[1]!;
const join = async (token: string) => holderOf("cookie", (await core.acceptInvitation(app, token, browser())).token);
const type = (name: string) => ({ type: name });

test("an invitation can be read often, and used once, also by two at the same moment", async () => {
  const { id } = await newPerson("Ada", [first, "member"]);
  const token = await invite(admin, id);
  for (const _ of [1, 2]) expect(await core.readInvitation(app, token, "")).toEqual({ name: "Ada" });
  await expect(core.signInWithLink(app, token, browser())).rejects.toMatchObject(type("unauthorized"));
  await expect(holderOf("cookie", token)).rejects.toMatchObject(type("unauthorized"));
  const tries = await Promise.allSettled([join(token), join(token)]);
  expect(tries.filter(({ status }) => status === "fulfilled")).toMatchObject([{ value: { actor: { grant: { id } } } }]);
});

test("an invitation ends when it is replaced, withdrawn or too old", async () => {
  const { id } = await newPerson("Bo");
  const [replaced, withdrawn] = [await invite(admin, id), await invite(admin, id)];
  await expect(join(replaced)).rejects.toMatchObject(type("unauthorized"));
  await core.endSignIns(admin, { personId: id });
  await expect(join(withdrawn)).rejects.toMatchObject(type("unauthorized"));
  const old = await invite(admin, id);
  const where = { tokenHash: core.sha256(old) };
  await app.db.transaction(admin.actor, async (tx) =>
    (await tx.orm()).signIn.update({ where, data: { expiresAt: new Date(0) } }),
  );
  await expect(join(old)).rejects.toMatchObject(type("unauthorized"));
});

test("a person signs in another browser, and can do nothing for anyone else", async () => {
  const [cy, di] = [await newPerson("Cy", [first, "operator"]), await newPerson("Di", [first, "member"])];
  expect((await join(await invite(cy, cy.id))).actor.grant.id).toBe(cy.id);
  const theirs = await core.createKey(di, { name: "theirs", role: "member" });
  for (const call of [
    () => core.invitePerson(cy, di),
    () => core.listSignIns(cy, di),
    () => core.endSignIns(cy, { personId: di.id }),
    () => core.createKey(cy, { name: "n", role: "member", personId: di.id }),
  ])
    await expect(call()).rejects.toMatchObject(type("forbidden"));
  expect((await core.listKeys(cy)).items).toEqual([]);
  for (const id of [theirs.id, di.id, cy.id]) {
    await expect(core.revokeKey(cy, { id, keepIssued: false })).rejects.toMatchObject(type("not_found"));
    await expect(core.rotateKey(cy, { id, graceSeconds: 0 })).rejects.toMatchObject(type("not_found"));
  }
});

test("a person's key can end itself, and neither widen nor outlive itself", async () => {
  const ed = await newPerson("Ed", [first, "operator"]);
  const { id, key } = await core.createKey(ed, { name: "narrow", role: "viewer" });
  const asKey = await holderOf("key", key);
  const inBrowser = await holderOf("cookie", (await core.signInWithKey(app, key, browser())).token);
  for (const ctx of [asKey, inBrowser]) {
    for (const call of [
      () => core.createKey(ctx, { name: "wider", role: "operator" }),
      () => core.rotateKey(ctx, { id, graceSeconds: 0 }),
      () => core.invitePerson(ctx, ed),
      () => core.createCliCode(ctx, { challenge: "0".repeat(64) }),
    ])
      await expect(call()).rejects.toMatchObject(type("forbidden"));
  }
  await core.revokeKey(asKey, { id, keepIssued: false });
  await expect(holderOf("key", key)).rejects.toMatchObject(type("unauthorized"));
});

test("a key is never wider than its person, when it is made or after their roles change", async () => {
  const { id } = await newPerson("Flo");
  const roles = fc.tuple(fc.constantFrom(null, ...TEAM_ROLES), fc.constantFrom(null, ...TEAM_ROLES));
  const wish = fc.record({ role: fc.constantFrom(...ROLES), agents: fc.constantFrom(undefined, ["main"], ["other"]) });
  let made = 0;
  await fc.assert(
    fc.asyncProperty(roles, roles, wish, async (before, after, input) => {
      async function hold(held: typeof before) {
        for (const [at, team] of [first, second].entries())
          await core.setMember(admin, { teamId: team.id, personId: id, role: held[at]! });
        return asPerson(id);
      }
      const maker = await hold(before);
      const { grant } = maker.actor;
      const answer = await core.createKey(maker, { name: "mine", ...input }).catch((error: MusterError) => error.type);
      const fits =
        keyRolesFor(grant).includes(input.role) && (input.agents ?? []).every((each) => grant.agents?.includes(each));
      expect(typeof answer === "string" ? answer : "made").toBe(fits ? "made" : "forbidden");
      if (typeof answer === "string") return;
      made++;
      const person = (await hold(after)).actor.grant;
      const own = (await holderOf("key", answer.key)).actor.grant;
      expect(own.hostExec).toBe(false);
      for (const permission of Object.keys(PERMISSIONS) as Permission[]) {
        const wider = ["main", "other"].filter(
          (agent) => grantMay(own, permission, agent) && !grantMay(person, permission, agent),
        );
        expect(wider, permission).toEqual([]);
      }
    }),
    { seed: 21, numRuns: 30 },
  );
  expect(made).toBeGreaterThan(5);
  await core.setMember(admin, { teamId: first.id, personId: id, role: "operator" });
  for (const input of [{ role: "admin" }, { role: "operator", hostExec: true }] as const)
    await expect(core.createKey(await asPerson(id), { name: "n", ...input })).rejects.toMatchObject(type("forbidden"));
});

test("a terminal's code needs that terminal's secret, and works once", async () => {
  const gil = await newPerson("Gil", [first, "member"]);
  const verifier = "v".repeat(43);
  const { code } = await core.createCliCode(gil, { challenge: core.sha256(verifier) });
  const redeem = (secret: string) => core.redeemCliCode(app, { code, verifier: secret, name: "n" }, browser().address);
  await expect(redeem("w".repeat(43))).rejects.toMatchObject(type("unauthorized"));
  const { grant } = (await holderOf("key", (await redeem(verifier)).key)).actor;
  expect(grant).toMatchObject({ role: "member", agents: ["main"], person: { id: gil.id } });
  await expect(redeem(verifier)).rejects.toMatchObject(type("unauthorized"));
});
