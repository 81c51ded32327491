import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { issue, openSocket, rawRequest, signIn, trail } from "../support/access.ts";
import { type Gateway, startGateway } from "../support/index.ts";

const LISTED = "https://console.example";
const [gateway, proxied] = await Promise.all([
  startGateway({ config: { gateway: { allowedHosts: ["muster.example"], allowedOrigins: [LISTED] } } }),
  startGateway({ config: { gateway: { allowedHosts: ["muster.example"], trustedProxies: ["127.0.0.1"] } } }),
]);
afterAll(() => Promise.all([gateway.stop(), proxied.stop()]));

const authorization = `Bearer ${gateway.adminKey}`;
const { port } = new URL(gateway.url);
const whoAmI = (headers: Record<string, string>, at: Gateway = gateway) => rawRequest(at, "/trpc/system.info", headers);
const statusWith = async (headers: Record<string, string>) => (await whoAmI(headers)).status;

describe("the cookie", () => {
  test("is HttpOnly and SameSite, is not the key, and has the key's rights", async () => {
    const { key } = await issue(gateway, { role: "viewer" });
    const [set = ""] = (await rawRequest(gateway, "/auth/sign-in", {}, { key })).headers["set-cookie"] ?? [];
    expect(set).toMatch(/; HttpOnly; SameSite=Strict$/);
    expect(set).not.toContain(key);
    const cookie = set.split(";")[0]!;
    expect(JSON.parse((await whoAmI({ cookie })).body).result.data.you.role).toBe("viewer");
    expect((await rawRequest(gateway, "/trpc/keys.list", { cookie })).status).toBe(403);
    expect(await statusWith({ authorization: `Bearer ${cookie.split("=")[1]}` })).toBe(401);
  });

  test("comes once from the printed link, which a HEAD does not use up", async () => {
    await fetch(gateway.signInLink, { method: "HEAD", redirect: "manual" });
    const first = await fetch(gateway.signInLink, { redirect: "manual" });
    expect(await statusWith({ cookie: first.headers.getSetCookie()[0]!.split(";")[0]! })).toBe(200);
    const second = await fetch(gateway.signInLink, { redirect: "manual" });
    expect([second.headers.get("location"), second.headers.getSetCookie()]).toEqual(["/?link=expired", []]);
  });

  test.each(["sign-out", "revocation"])("ends, with its socket, at %s", async (end) => {
    const { id, key } = await issue(gateway);
    const cookie = await signIn(gateway, key);
    using socket = await openSocket(gateway, null, { headers: { cookie }, origin: gateway.url });
    expect((await socket.call("subscription", "system.activity")).result?.type).toBe("data");
    if (end === "revocation") await gateway.client.api.keys.revoke.mutate({ id });
    else await rawRequest(gateway, "/auth/sign-out", { cookie }, {});
    expect(await socket.closed).toBe(1008);
    expect(await statusWith({ cookie })).toBe(401);
    const actions = (await trail(gateway, { keyId: id })).map(({ actorKind, action }) => `${actorKind} ${action}`);
    expect(actions).toEqual(["person auth.sign_in", ...(end === "sign-out" ? ["person auth.sign_out"] : [])]);
  });

  test("runs nothing through a link, an image or a form", async () => {
    const headers = { cookie: await signIn(gateway, gateway.adminKey), "sec-fetch-site": "same-origin" };
    const call = { tool: "write", parameters: { path: "clicked", content: "x" }, idempotencyKey: "click" };
    const query = `?input=${encodeURIComponent(JSON.stringify(call))}`;
    expect((await rawRequest(gateway, `/trpc/tools.stream${query}`, headers)).body).toContain("forbidden");
    expect((await rawRequest(gateway, `/trpc/tools.invoke${query}`, headers)).status).toBe(400);
    for (const path of ["/trpc/tools.invoke", "/v1/tools/invoke"]) {
      expect((await rawRequest(gateway, path, { ...headers, "content-type": "text/plain" }, call)).status).toBe(400);
    }
    expect(existsSync(join(gateway.workspace("main"), "clicked"))).toBe(false);
  });
});

describe("Origin and Host", () => {
  test.each(["https://evil.example", "http://127.0.0.1:1", "null"])("a page at %s is refused", async (origin) => {
    expect((await whoAmI({ authorization, origin })).body).toContain("gateway.allowedOrigins");
    expect((await rawRequest(gateway, "/auth/sign-in", { origin }, { key: gateway.adminKey })).status).toBe(403);
    await expect(openSocket(gateway, gateway.adminKey, { origin })).rejects.toThrow("403");
  });

  test("those refusals share one audit row", async () => {
    for (const origin of ["https://a.example", "https://b.example"]) await whoAmI({ origin });
    const rows = (await trail(gateway, { action: "access.refused" })).filter((row) => row.actorKind === "anonymous");
    expect(rows[0]).toMatchObject({ actor: "127.0.0.1", reason: expect.stringContaining("allowedOrigins") });
    expect(JSON.stringify(rows)).not.toContain("b.example");
  });

  test("the cookie is refused from a neighbouring site that sends no Origin", async () => {
    const cookie = await signIn(gateway, gateway.adminKey);
    expect(await statusWith({ cookie, "sec-fetch-site": "same-site" })).toBe(403);
  });

  test("a name that was pointed at the gateway is refused unless it is listed", async () => {
    const cookie = await signIn(gateway, gateway.adminKey);
    const host = `rebound.example:${port}`;
    expect((await whoAmI({ cookie, host })).body).toContain("gateway.allowedHosts");
    expect((await rawRequest(gateway, "/auth/sign-in", { host }, { key: gateway.adminKey })).status).toBe(403);
    await expect(openSocket(gateway, null, { headers: { cookie, host }, origin: `http://${host}` })).rejects.toThrow(
      "403",
    );
    for (const name of ["localhost", "Muster.Example"])
      expect(await statusWith({ cookie, host: `${name}:${port}` })).toBe(200);
    expect(await statusWith({ authorization, host })).toBe(200);
  });

  test("a listed origin's page can call with a key", async () => {
    const asks = { "access-control-request-method": "POST", "access-control-request-headers": "authorization" };
    const preflight = (origin: string) =>
      gateway.fetch("/v1/tools/invoke", { method: "OPTIONS", key: null, headers: { origin, ...asks } });
    const { status, headers } = await preflight(LISTED);
    expect([status, headers.get("access-control-allow-headers")]).toEqual([204, "authorization"]);
    expect(headers.has("access-control-allow-credentials")).toBe(false);
    expect((await preflight("https://evil.example")).headers.has("access-control-allow-origin")).toBe(false);
    const answer = await whoAmI({ authorization, origin: LISTED });
    expect(answer).toMatchObject({ status: 200, headers: { "access-control-allow-origin": LISTED } });
  });
});

describe("forwarded headers", () => {
  const forwarded = {
    "x-forwarded-for": "203.0.113.9, 198.51.100.7",
    "x-forwarded-host": "muster.example",
    "x-forwarded-proto": "https",
  };

  test.each([
    ["are ignored from anyone else", gateway, "127.0.0.1", false],
    ["count from a listed proxy, and only for its own hop", proxied, "198.51.100.7", true],
  ])("%s", async (_, at, address, trusted) => {
    const { headers } = await rawRequest(at, "/auth/sign-in", forwarded, { key: at.adminKey });
    expect(headers["set-cookie"]?.[0]?.includes("; Secure")).toBe(trusted);
    expect((await trail(at, { action: "auth.sign_in" })).at(-1)?.arguments).toMatchObject({ address });
    const { status } = await whoAmI({ ...forwarded, authorization, origin: "https://muster.example" }, at);
    expect(status).toBe(trusted ? 200 : 403);
  });
});

test("wrong keys are throttled by address, and lock no valid key out", async () => {
  const from = { "x-forwarded-for": "192.0.2.1" };
  const guess = (headers: object) => whoAmI({ ...headers, authorization: "Bearer wrong" }, proxied);
  const answers = await Promise.all(Array.from({ length: 60 }, () => guess(from)));
  const throttled = answers.filter(({ status }) => status === 429);
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([401, 429]));
  expect(Number(throttled[0]?.headers["retry-after"])).toBeGreaterThan(0);

  const { key } = await issue(proxied);
  expect((await whoAmI({ ...from, authorization: `Bearer ${key}` }, proxied)).status).toBe(200);
  expect((await rawRequest(proxied, "/auth/sign-in", from, { key })).status).toBe(204);
  expect((await guess({ "x-forwarded-for": "192.0.2.2" })).status).toBe(401);
  const rows = (await trail(proxied, { outcome: "denied" })).filter(({ actor }) => actor === "192.0.2.1");
  expect(rows).toHaveLength(answers.length - throttled.length + 1);
});

test.each([null, "wrong"])("a socket with the key %s is closed", async (key) => {
  using socket = await openSocket(gateway, key);
  expect(await socket.closed).toBe(1008);
});

test("a page may run only its own scripts, and cannot be framed", async () => {
  const response = await gateway.fetch("/keys", { key: null });
  const policy = response.headers.get("content-security-policy") ?? "";
  const inline = Array.from((await response.text()).matchAll(/<script>(.*?)<\/script>/gs), ([, script]) => script!);
  const scripts = /script-src ([^;]*)/.exec(policy)?.[1] ?? "";
  expect(inline.length).toBeGreaterThan(0);
  for (const script of inline) expect(scripts).toContain(hash("sha256", script, "base64"));
  expect(scripts).toMatch(/^'self'( 'sha256-[^']+')+$/);
  for (const part of ["default-src 'self'", "frame-ancestors 'none'", "base-uri 'none'"])
    expect(policy).toContain(part);
  expect(response.headers.get("x-content-type-options")).toBe("nosniff");
});
