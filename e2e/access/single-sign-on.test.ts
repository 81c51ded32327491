import { afterAll, expect, test } from "vitest";
import { openSocket, refusalOf, trail } from "../support/access.ts";
import { cliFor } from "../support/cli-process.ts";
import { startGateway } from "../support/index.ts";
import { type Account, CLIENT_SECRET, finishSignIn, startSingleSignOn } from "../support/single-sign-on.ts";

const sso = await startSingleSignOn();
const gateway = await startGateway();
afterAll(() => gateway.stop().finally(sso.provider.stop));
const { api } = gateway.client;
const groups = [
  { group: "staff", team: "Support" },
  { group: "leads", team: "support", role: "operator" },
  { group: "sales", team: "Sales", role: "viewer" },
  { group: "it", admin: true },
];
const configure = (signIn: object) => api.config.patch.mutate({ patch: { signIn } });
await configure({ ...sso.settings, groups, keyDays: 7 });
const support = await api.teams.create.mutate({ name: "Support", agents: ["main"] });

const signIn = (account: Account, body?: object) => sso.signIn(gateway, account, body);
const staff = (name: string, more: object = {}): Account => ({ name, groups: ["staff"], ...more });
const you = async (browser: { api: typeof api }) => (await browser.api.system.info.query()).you;
const named = async (name: string) => (await api.people.list.query()).items.filter((each) => each.name === name);
const refused = (why: string) => ({ location: `/?refused=${why}`, cookie: "" });
const invitationFor = async (id: string) => (await api.people.invite.mutate({ id })).path.split("#")[1];

test("a first sign-in makes the person, with the widest role of their groups, and a second finds them", async () => {
  const account = { name: "Ada", email: "Ada@Example.test", email_verified: true, groups: ["staff", "leads", "other"] };
  const first = await signIn(account, { next: "/tasks?status=failed" });
  expect(first.location).toBe("/tasks?status=failed");
  expect(await you(first)).toMatchObject({ name: "Ada", role: "operator", agents: ["main"], hostExec: false });
  const { id } = await you(await signIn({ ...account, sub: "Ada", name: "Ada L" }));
  expect(id).toBe((await you(first)).id);
  expect(await named("Ada L")).toMatchObject([
    { email: "ada@example.test", teams: [{ id: support.id, role: "operator", fromProvider: true }] },
  ]);
});

test.each(["//example.test", "https://example.test", "/\\example.test", "/auth/link?token=x"])(
  "a sign-in does not lead on to %s",
  async (next) => expect((await signIn(staff("Ada"), { next })).location).toBe("/"),
);

test("a change of groups reaches the person's other browsers and keys, and leaves what an admin set", async () => {
  const before = await signIn({ name: "Bo", groups: ["leads", "it"] });
  const { id, role } = await you(before);
  expect(role).toBe("admin");
  const { key } = await before.api.keys.create.mutate({ name: "mine", role: "admin", personId: id });
  const own = await api.teams.create.mutate({ name: "By hand" });
  await api.teams.setMember.mutate({ teamId: own.id, personId: id, role: "viewer" });

  await signIn({ name: "Bo", groups: ["sales"] });
  for (const holder of [before, gateway.clientFor(key)]) {
    const person = { admin: false, teams: [{ name: "By hand" }, { name: "Sales" }] };
    expect(await you(holder)).toMatchObject({ role: "viewer", agents: [], hostExec: false, person });
  }
});

test("someone whom no group lets in is refused, and loses what their groups gave", async () => {
  expect(await signIn({ name: "Stranger", groups: ["Staff"] })).toMatchObject(refused("unmapped"));
  expect(await named("Stranger")).toEqual([]);
  expect((await trail(gateway, { action: "auth.failed" })).at(-1)?.reason).toContain('"groups" held: Staff');

  const earlier = await signIn(staff("Cy"));
  expect(await signIn({ name: "Cy" })).toMatchObject(refused("unmapped"));
  expect(await you(earlier)).toMatchObject({ agents: [], person: { teams: [] } });
});

test("groups that the provider withheld are not taken for none", async () => {
  await signIn(staff("Di"));
  expect(await signIn({ name: "Di", _claim_names: { groups: "src1" }, hasgroups: true })).toMatchObject(
    refused("overage"),
  );
  expect(await named("Di")).toMatchObject([{ teams: [{ name: "Support" }] }]);
});

test("only a verified email finds a person, and only while no account has them", async () => {
  const email = "boss@example.test";
  const { id } = await api.people.create.mutate({ name: "Boss", email, admin: true });
  for (const claims of [{ email_verified: false }, {}]) {
    expect(await you(await signIn(staff("Claimant", { email, ...claims })))).toMatchObject({ role: "member" });
  }
  expect(await named("Claimant")).toMatchObject([{ email: null }]);
  expect(await you(await signIn({ name: "Boss", email, email_verified: true }))).toMatchObject({ id, role: "admin" });
  expect(await you(await signIn(staff("Heir", { email, email_verified: true })))).toMatchObject({ role: "member" });
});

test("an invitation says whose an account is, once, and signs nobody in by itself", async () => {
  const { id } = await api.people.create.mutate({ name: "Guest", teams: [{ teamId: support.id, role: "viewer" }] });
  const invitation = await invitationFor(id);
  expect((await gateway.fetch("/auth/join", { key: null, body: { token: invitation } })).status).toBe(409);
  await signIn(staff("Ed"));
  expect(await signIn(staff("Ed"), { invitation })).toMatchObject(refused("taken"));
  expect(await you(await signIn({ name: "Guest" }, { invitation }))).toMatchObject({ id, role: "viewer" });
  expect(await signIn({ name: "Second" }, { invitation })).toMatchObject(refused("invitation"));
});

test("a callback works once, and only in the browser that began it", async () => {
  const [mine, other] = [await sso.begin(gateway, staff("Flo")), await sso.begin(gateway, staff("Flo"))];
  expect(await finishSignIn(gateway, { ...mine, attempt: "" })).toMatchObject(refused("stale"));
  const swapped = mine.attempt.replace(/=.*/, other.attempt.slice(other.attempt.indexOf("=")));
  expect(await finishSignIn(gateway, { ...mine, attempt: swapped })).toMatchObject(refused("provider"));
  expect(await you(await finishSignIn(gateway, mine))).toMatchObject({ name: "Flo" });
  expect(await finishSignIn(gateway, mine)).toMatchObject(refused("provider"));
  expect((await trail(gateway, { action: "auth.failed" })).at(-1)?.reason).toContain("invalid_grant");
});

test("first sign-ins at the same moment make one person", async () => {
  const attempts = [await sso.begin(gateway, staff("Gil")), await sso.begin(gateway, staff("Gil"))];
  const browsers = await Promise.all(attempts.map((attempt) => finishSignIn(gateway, attempt)));
  const people = await named("Gil");
  expect(people).toHaveLength(1);
  for (const browser of browsers) expect((await you(browser)).id).toBe(people[0]!.id);
});

test("ending a sign-in closes its socket, and leaves the caller's own", async () => {
  const [here, there] = [await signIn(staff("Hal")), await signIn(staff("Hal"))];
  const { id } = await you(here);
  using socket = await openSocket(gateway, null, { headers: { cookie: there.cookie }, origin: gateway.url });
  await socket.call("subscription", "system.activity");
  const { items } = await here.api.people.signIns.query({ id });
  expect(items).toMatchObject([false, true].map((current) => ({ current, method: "provider", address: "127.0.0.1" })));
  expect(await here.api.people.endSignIn.mutate({ personId: id })).toEqual({ ended: 1 });
  await socket.closed;
  expect((await refusalOf(you(there))).type).toBe("unauthorized");
  expect((await you(here)).id).toBe(id);
});

test("a person's key and sign-in end in time, since the provider is not asked again", async () => {
  const browser = await signIn(staff("Ivy"));
  const hoursUntil = (time?: string | null) => Math.round((Date.parse(time ?? "") - Date.now()) / 3_600_000);
  await browser.api.keys.create.mutate({ name: "mine", role: "member" });
  expect(hoursUntil((await browser.api.keys.list.query()).items[0]?.expiresAt)).toBe(7 * 24);
  const tooLong = browser.api.keys.create.mutate({ name: "long", role: "member", expiresAt: "2999-01-01T00:00:00Z" });
  expect((await refusalOf(tooLong)).rule).toBe("signIn.keyDays");
  const { id } = await you(browser);
  expect(hoursUntil((await browser.api.people.signIns.query({ id })).items[0]?.expiresAt)).toBe(12);
  expect((await refusalOf(browser.api.people.invite.mutate({ id }))).type).toBe("conflict");
});

test("the client's secret is not shown, and does not follow the issuer to another server", async () => {
  const shown = JSON.stringify([await api.config.get.query(), await trail(gateway, {}), gateway.output()]);
  expect(shown).not.toContain(CLIENT_SECRET);
  expect((await refusalOf(configure({ issuer: gateway.url }))).rule).toBe("config.credential");
  expect((await refusalOf(configure({ issuer: "http://sso.example.test" }))).message).toContain("https://");
});

test("while the provider is down, those who are signed in go on, and the doctor says why others cannot", async () => {
  const browser = await signIn(staff("Jo"));
  const halfway = await sso.begin(gateway, staff("Jo"));
  sso.provider.down = true;
  expect(await finishSignIn(gateway, halfway)).toMatchObject(refused("provider"));
  // A new config is discovered anew.
  await configure({ label: "Renamed" });
  await expect(signIn(staff("Jo"))).rejects.toThrow("cannot be used just now");
  expect((await you(browser)).name).toBe("Jo");
  const { findings } = await cliFor(gateway).json("doctor");
  expect(findings.filter(({ check }: { check: string }) => check === "sign-in")).toMatchObject([
    { status: "fail", message: expect.stringContaining("HTTP 503") },
    { status: "warn", message: expect.stringContaining('"Sales", which has no agent') },
  ]);

  sso.provider.down = false;
  expect((await you(await signIn(staff("Jo")))).name).toBe("Jo");
});

test("the doctor finds a wrong client secret before anyone signs in", async () => {
  expect(await api.doctor.signIn.query()).toMatchObject({ problem: null });
  await configure({ clientSecret: "not-the-right-secret" });
  expect((await api.doctor.signIn.query())?.problem).toContain("invalid_client");
});
