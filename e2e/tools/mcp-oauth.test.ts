import { execFileSync } from "node:child_process";
import { afterAll, expect, test } from "vitest";
import { invoke, issue, refusalOf, toolListed, trail } from "../support/access.ts";
import { startGuardedMcpServer } from "../support/guarded-mcp-server.ts";
import { comeBack } from "../support/identity-provider.ts";
import { configFor, type Gateway, startGateway, startModel } from "../support/index.ts";

const [model, server] = await Promise.all([startModel(() => "ok"), startGuardedMcpServer()]);
const configWith = (url: string) => configFor(model, { mcp: { servers: { tracker: { url } } } });
const config = configWith(server.url);
const gateway = await startGateway({ config });
const peer = await startGateway({ config, databaseUrl: gateway.databaseUrl });
const { mcp } = gateway.client.api;
afterAll(() => (server.stop(), Promise.all([gateway.stop(), peer.stop(), model.stop()])));

const redirectUrl = `${gateway.url}/mcp-servers`;
const status = async () => (await mcp.list.query()).items[0];
const echo = (at: Gateway, text = "hi") => invoke(at, { tool: "tracker__echo", parameters: { text } });
const begin = async () => comeBack((await mcp.beginSignIn.mutate({ name: "tracker", redirectUrl })).url, redirectUrl);
const signIn = async () => mcp.finishSignIn.mutate(await begin());
const NEEDED = { status: 503, error: { rule: "mcp.servers.tracker.oauth" } };

test("one sign-in serves the fleet, lasts through a restart, and is finished once, by the admin who began it", async () => {
  expect(await status()).toMatchObject({ status: "needs_sign_in", tools: [], signedIn: null });
  const answer = await begin();
  const other = await issue(gateway, { role: "admin" });
  expect((await refusalOf(other.client.api.mcp.finishSignIn.mutate(answer))).type).toBe("conflict");
  const twice = await Promise.allSettled(
    [gateway, peer].map(({ client }) => client.api.mcp.finishSignIn.mutate(answer)),
  );
  expect(twice.map((each) => each.status).toSorted()).toEqual(["fulfilled", "rejected"]);

  await gateway.restart();
  await toolListed(peer, "tracker__echo");
  for (const each of [gateway, peer]) expect((await echo(each)).status).toBe(200);
  expect(await status()).toMatchObject({ status: "connected", signedIn: { by: expect.any(String) } });
  expect(await trail(gateway, { action: "mcp.sign_in" })).toHaveLength(1);
});

test("no token is readable in the database, a log or a result", async () => {
  const [token] = server.seen;
  expect(execFileSync("pg_dump", [gateway.databaseUrl!], { maxBuffer: 1e8 }).toString()).not.toContain(token);
  expect(gateway.output() + peer.output()).not.toContain(token);
  expect(JSON.stringify(await echo(gateway, `got ${token}`))).toMatch(new RegExp(`got (?!${token})`));
});

test("calls on two gateways that find the token expired renew it once", async () => {
  let renewals = 0;
  server.identity.provider.on("grant.success", () => renewals++);
  await server.expireTokens();
  const answers = await Promise.all([gateway, peer, gateway, peer, gateway, peer].map((each) => echo(each)));
  expect(answers.map((each) => each.status)).toEqual(Array(6).fill(200));
  expect(renewals).toBe(1);
});

test("a provider that is down does not end the sign-in", async () => {
  await server.expireTokens();
  server.identity.down = true;
  expect(await echo(gateway)).toMatchObject({
    status: 503,
    error: { message: expect.stringContaining("nothing was run") },
  });
  server.identity.down = false;
  expect((await echo(gateway)).status).toBe(200);
});

test("a wider scope is asked of an admin", async () => {
  server.scope = "write";
  expect(await echo(peer)).toMatchObject(NEEDED);
  expect((await status()).status).toBe("needs_sign_in");
  await signIn();
  expect((await echo(peer)).status).toBe(200);
});

test("a sign-in that the provider has ended is asked for again", async () => {
  const { AccessToken, Grant } = server.identity.provider;
  await (await Grant.find((await AccessToken.find([...server.seen].at(-1))).grantId)).destroy();
  await server.expireTokens();
  expect(await echo(gateway)).toMatchObject(NEEDED);
  expect(await status()).toMatchObject({ status: "needs_sign_in", signedIn: null });
  await signIn();
  expect((await echo(gateway)).status).toBe(200);
});

test("the token does not follow the name to another URL, and signing out holds on every gateway", async () => {
  await gateway.applyConfig(configWith(`${server.url}?elsewhere`));
  expect(await status()).toMatchObject({ status: "needs_sign_in", signedIn: null });
  await gateway.applyConfig(config);
  await mcp.signOut.mutate({ name: "tracker" });
  expect(await echo(peer)).toMatchObject(NEEDED);
});
