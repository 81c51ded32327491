import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, assert, describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { invoke, openSocket, rawRequest, refusalOf, trail } from "../support/access.ts";
import { startGateway, until } from "../support/index.ts";

const LIMIT = 2 * 1024 * 1024;
const gateway = await startGateway({ config: { limits: { imageRequestBytes: LIMIT } } });
const { api } = gateway.client;
const authorization = `Bearer ${gateway.adminKey}`;
afterAll(() => gateway.stop());
afterEach(async () => {
  assert.equal((await invoke(gateway, { tool: "sessions_list" })).status, 200, "the gateway still serves");
  assert.notMatch(gateway.output(), /"level":"error"|^\s+at /m);
});

const nested = (depth: number) => `{"tool":"read","parameters":{"path":${"[".repeat(depth)}${"]".repeat(depth)}}}`;

/** Sends these bytes to the gateway, and reads until it closes the connection. */
function exchange(...lines: string[]): Promise<string> {
  const socket = connect(Number(new URL(gateway.url).port), "127.0.0.1");
  socket.write(lines.join("\r\n"));
  return text(socket);
}

describe.each(["/v1/tools/invoke", "/v1/chat/completions", "/trpc/tools.invoke"])("POST %s", (path) => {
  const head = [
    `POST ${path} HTTP/1.1`,
    "host: localhost",
    `authorization: ${authorization}`,
    "content-type: application/json",
  ];

  test("refuses a body that is announced as too large without waiting for it", async () => {
    expect(await exchange(...head, `content-length: ${LIMIT + 1}`, "", "")).toMatch(
      /^HTTP\/1.1 413 .*limits\.(imageR|r)equestBytes/s,
    );
  });

  test("answers a client that is still sending a large body", async () => {
    const body = " ".repeat(8_000_000);
    for (let tries = 0; tries < 8; tries++) expect((await gateway.fetch(path, { body })).status).toBe(413);
  });

  test("refuses one that only turns out to be", async () => {
    const chunk = [(LIMIT + 1).toString(16), " ".repeat(LIMIT + 1)];
    expect(await exchange(...head, "transfer-encoding: chunked", "", ...chunk)).toMatch(/^HTTP\/1.1 413 /);
  });

  test.each([63, 100_000])("refuses parameters nested %i deep", async (depth) => {
    const response = await gateway.fetch(path, { body: nested(depth) });
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining("limits.jsonDepth")]);
  });

  test("refuses what is not a JSON object", async () => {
    for (const body of ["", "{", "null", "[]", '"text"', "\0", '{"__proto__":{"tool":"sessions_list"}}']) {
      const response = await gateway.fetch(path, { body });
      expect([body, response.status, await response.text()]).toEqual([
        body,
        400,
        expect.stringContaining("invalid_request"),
      ]);
    }
  });
});

describe("HTTP", () => {
  test("JSON at the depth limit is read", async () => {
    expect((await invoke(gateway, nested(62))).error?.message).toMatch(/^path:/);
  });

  test.each([
    ["/%E0%A4%A", 400],
    ["/v1/nothing", 404],
    ["/trpc/nothing", 404],
    ["/trpc/constructor", 404],
    ["/trpc/sessions.list?input={", 400],
    ["/trpc/system.info,system.info?batch=1&input=7", 400],
    ["/v1/tools?agentId=a&agentId=b", 400],
    ["/a%00.js", 400],
  ])("GET %s is a %i in the gateway's own format", async (path, status) => {
    const body = expect.stringMatching(/"type":"(invalid_request|not_found)"/);
    expect(await rawRequest(gateway, path, { authorization })).toMatchObject({ status, body });
  });

  test.each(["/auth/sign-in", "/auth/sign-out"])("%s, which is open, reads only a small body", async (path) => {
    const response = await gateway.fetch(path, { key: null, body: { key: "x".repeat(5000) } });
    expect([response.status, await response.text()]).toEqual([413, expect.stringContaining("4096 bytes")]);
  });

  test("a batch has a limit", async () => {
    const batch = (size: number) => gateway.fetch(`/trpc/${Array(size).fill("system.info").join()}?batch=1`);
    expect([(await batch(100)).status, (await batch(101)).status]).toEqual([200, 400]);
  });

  test.each(["/../package.json", "/..%2fpackage.json", "/%2e%2e/package.json"])(
    "%s does not leave the dashboard's folder",
    async (path) => {
      expect([400, 404]).toContain((await rawRequest(gateway, path, {})).status);
    },
  );

  test("bytes that are not HTTP, and headers that are too long", async () => {
    expect(await exchange("\u0016\u0003\u0001 hello", "", "")).toMatch(/^HTTP\/1.1 400 /);
    expect((await rawRequest(gateway, "/healthz", { padding: "x".repeat(20_000) })).status).toBe(431);
  });

  test("an offer to upgrade to HTTP/2 is ignored", async () => {
    const headers = { authorization, connection: "Upgrade, HTTP2-Settings", upgrade: "h2c", "http2-settings": "" };
    expect((await rawRequest(gateway, "/v1/tools/invoke", headers, { tool: "sessions_list" })).status).toBe(200);
  });

  test("values that Postgres cannot hold get an ordinary answer", async () => {
    const odd = "a\0b\uD800";
    const byId = [api.keys.revoke, api.keys.rotate, api.approvals.forget, api.tasks.cancel];
    for (const each of byId) expect((await refusalOf(each.mutate({ id: odd }))).type).toBe("invalid_request");
    expect((await invoke(gateway, { tool: odd, args: { [odd]: odd } })).status).toBe(404);
    expect((await trail(gateway, { outcome: "error" })).at(-1)?.arguments).toEqual({ [odd]: odd });
    expect((await invoke(gateway, { tool: "sessions_list", idempotencyKey: odd })).status).toBe(200);
    for (const until of ["0000-01-01T00:00:00Z", "9999-12-31T23:59:59-15:00", "2030-01-01T00:00:00+23:59"])
      expect((await refusalOf(trail(gateway, { until }))).message).toMatch(/^until: /);
  });
});

describe("WebSocket", () => {
  test.each(["a b", "[", ""])('a handshake with the host "%s" is refused', async (host) => {
    const upgrade = [
      "connection: upgrade",
      "upgrade: websocket",
      "sec-websocket-version: 13",
      `sec-websocket-key: ${"A".repeat(22)}==`,
    ];
    expect(await exchange("GET /trpc HTTP/1.1", `host: ${host}`, ...upgrade, "", "")).toMatch(/^HTTP\/1.1 400 /);
  });

  test.each([
    ["is too large", Buffer.alloc(LIMIT + 1, " "), 1009],
    ["is not UTF-8", Buffer.from([0xff]), 1007],
  ])("a frame that %s closes the socket", async (_, frame, code) => {
    using socket = await openSocket(gateway, gateway.adminKey);
    socket.ws.send(frame, { binary: false });
    expect(await socket.closed).toBe(code);
  });

  test("a malformed or deep frame gets an error, and the socket goes on", async () => {
    using socket = await openSocket(gateway, gateway.adminKey);
    const deep = `{"id":99,"method":"mutation","params":{"path":"tools.invoke","input":${nested(100_000)}}}`;
    const frames = [
      "{",
      "null",
      "{}",
      '{"id":98,"method":"nothing"}',
      Buffer.from([0]),
      "[".repeat(99_999) + "]".repeat(99_999),
      deep,
    ];
    for (const frame of frames) socket.ws.send(frame);
    await until(() => socket.frames.length === frames.length);
    expect(socket.frames.map(({ error }) => error?.data.type)).toEqual(frames.map(() => "invalid_request"));
    expect(socket.frames.find(({ id }) => id === 99)?.error?.data.rule).toBe("limits.jsonDepth");
    expect((await socket.call("query", "system.info")).result?.type).toBe("data");
  });

  test.each(["{", '{"method":"connectionParams","data":{"key":[1]}}'])(
    "%s in place of the key closes the socket",
    async (first) => {
      const ws = new WebSocket(`${gateway.url.replace("http", "ws")}/trpc?connectionParams=1`);
      await once(ws, "open");
      ws.send(first);
      const [[answer]] = await Promise.all([once(ws, "message"), once(ws, "close")]);
      expect(JSON.parse(String(answer)).error.data.type).toBe("invalid_request");
    },
  );
});
