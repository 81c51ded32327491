import { mkdtemp, readFile, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cliFor, MUSTER, startProgram } from "../support/cli-process.ts";
import { startGateway, until } from "../support/index.ts";
import { browserOf } from "../support/single-sign-on.ts";

const gateway = await startGateway();
const home = await mkdtemp(join(tmpdir(), "muster-"));
afterAll(() => Promise.all([gateway.stop(), rm(home, { recursive: true })]));
const admin = cliFor(gateway);
const file = join(home, "login.json");
/** On a machine that has no key and no gateway. */
const theirs = (args: string[], env: NodeJS.ProcessEnv = {}) =>
  startProgram(process.execPath, [MUSTER, ...args], { MUSTER_HOME: home, ...env }, null);

test("an admin adds a person, who signs a terminal in and out", async () => {
  await admin.json("teams", "create", "Support", "--agents", "main");
  const link = (await admin.muster("people", "add", "Ada", "--email", "ada@example.test", "--team", "support")).stdout;
  const token = new URL(link).hash.slice(1);
  const browser = browserOf(gateway, await gateway.fetch("/auth/join", { key: null, body: { token } }));

  using login = theirs(["login", `${gateway.url}/`]);
  const challenge = await until(() => /\/login\?challenge=(\w+)\n/.exec(login.seen.stdout)?.[1]);
  login.child.stdin.write(` ${(await browser.api.auth.cliCode.mutate({ challenge })).code}\r\n`);
  expect(await login.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("as Ada.") });
  expect((await stat(file)).mode & 0o777).toBe(0o600);
  const { key } = JSON.parse(await readFile(file, "utf8"));

  const [agents, asAdmin, elsewhere] = await Promise.all([
    theirs(["agents", "list"]).ended,
    theirs(["people"], admin.env).ended,
    theirs(["agents", "list"], { MUSTER_URL: gateway.url.replace("127.0.0.1", "localhost") }).ended,
  ]);
  expect(agents).toMatchObject({ code: 0, stdout: expect.stringContaining("main") });
  expect(asAdmin.stdout).toMatch(/Ada +ada@example.test +no +Support \(member\)/);
  // The key goes to no address but its own.
  expect(elsewhere.stderr).toContain("Set MUSTER_KEY");

  expect(await theirs(["logout"]).ended).toMatchObject({ code: 0 });
  expect((await gateway.fetch("/trpc/system.info", { key })).status).toBe(401);
  await expect(stat(file)).rejects.toThrow("ENOENT");
});

test("people and teams are named as people would name them, and a doubtful name is refused", async () => {
  const { api } = gateway.client;
  await api.teams.create.mutate({ name: "Sales" });
  const { id } = await api.people.create.mutate({ name: "Sam", email: "sam@example.test" });
  await api.people.create.mutate({ name: "sam" });
  await api.people.invite.mutate({ id });
  const [doubtful, team, signedOut] = await Promise.all([
    admin.muster("people", "update", "Sam", "--admin"),
    admin.json("teams", "add-person", "SALES", "Sam@example.test", "--role", "viewer"),
    admin.json("people", "sign-out", id),
  ]);
  expect(doubtful).toMatchObject({ code: 1, stderr: expect.stringContaining("More than one person") });
  expect(team.members).toMatchObject([{ id, role: "viewer" }]);
  expect(signedOut).toEqual({ ended: 1 });
  expect(await admin.json("people", "update", id, "--email", "")).toMatchObject({ email: null, admin: false });
});
