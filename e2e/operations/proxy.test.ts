// A gateway behind tinyproxy. Every server is on loopback, which `<-loopback>` sends through the proxy too.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { invoke, obedient, order, toolListed, trail } from "../support/access.ts";
import { DISCORD_TOKEN, startDiscord } from "../support/chat/discord.ts";
import { parrot } from "../support/chat/index.ts";
import { SLACK_TOKENS, startSlack } from "../support/chat/slack.ts";
import { startTelegram, TELEGRAM_TOKEN } from "../support/chat/telegram.ts";
import { hook, HOOK_SECRET } from "../support/chat/webhook.ts";
import { cliFor } from "../support/cli-process.ts";
import { startDaemon } from "../support/daemon.ts";
import { startRepository } from "../support/git.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";
import { reservePort } from "../support/ports.ts";
import { searchServices } from "../support/search-services.ts";
import { makeIdentity, type StandIn, startStandIn } from "../support/stand-ins.ts";

const PASSWORD = "proxy-Zk83hw71Lq";
const folder = mkdtempSync(join(tmpdir(), "muster-proxy-"));
const [port, identity] = await Promise.all([reservePort(), makeIdentity(folder, "company")]);
const settings = join(folder, "tinyproxy.conf");
// What it passes on comes from another address of loopback, so a server can tell that from a direct connection.
const VIA = "127.0.0.2";
writeFileSync(settings, `Port ${port}\nListen 127.0.0.1\nBind ${VIA}\nLogLevel Info\nBasicAuth muster ${PASSWORD}\n`);
const tinyproxy = await startDaemon(["tinyproxy", "-d", "-c", settings], /Accepting connections/);
const proxyUrl = `http://muster:${PASSWORD}@127.0.0.1:${port}`;
const asked = (of: { port: number }) =>
  new Set(tinyproxy.output().match(new RegExp(`(?<=CONNECT )\\S+(?=:${of.port} )`, "g")));

/** Where the calls to the model, the git host and the chat services came from. */
const callers = new Set<string | undefined>();
/** Serves what `url` does, under the company's certificate. */
const secured = (url: string) =>
  startStandIn((incoming, response) => {
    const { method, headers, socket } = incoming;
    callers.add(socket.remoteAddress);
    const onward = request(new URL(url).origin + incoming.url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => response.destroy()));
  }, identity);
const page = (tls = true) =>
  startStandIn(
    (incoming, response) => response.end(`from ${incoming.socket.remoteAddress}`),
    tls ? identity : undefined,
  );

const [model, repository] = await Promise.all([
  startModel((asked) => (asked.lastUser.includes("say ") ? parrot : obedient)(asked)),
  startRepository({ "a.txt": "hello" }),
]);
const [provider, gitHost] = await Promise.all([secured(model.url), secured(repository.url)]);
const [site, plain, exempt, unlisted, receiver, collector] = await Promise.all([
  page(),
  page(false),
  page(),
  page(),
  page(),
  page(),
]);
const mcp = await startStandIn((_, response) => response.writeHead(500).end(), identity);
const [search, replies, grpc] = await Promise.all([startStandIn(searchServices("unused"), identity), page(), page()]);
const chats = await Promise.all([startSlack(), startTelegram(), startDiscord()]);
const [slack, telegram, discord] = chats;
for (const { server } of chats) server.on("connection", (socket) => callers.add(socket.remoteAddress));

const byName = ({ port }: StandIn) => `localhost:${port}`;
const listed = [site.host, byName(site), plain.host, exempt.host];
const proxyEnv = { HTTPS_PROXY: proxyUrl, HTTP_PROXY: proxyUrl, NO_PROXY: `<-loopback>,${exempt.host}` };
const env = { ...proxyEnv, NODE_EXTRA_CA_CERTS: identity.file };
const gateway = await startGateway({
  env: { ...env, OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: "50" },
  config: configFor(
    { url: `${provider.url}/v1` },
    {
      agents: {
        list: [
          { id: "main" },
          { id: "apart", runtime: { type: "rpc" } },
          { id: "confined", tools: { exec: { ask: "elevated", allowedHosts: listed } } },
        ],
      },
      browser: { allowedHosts: listed },
      tools: { web: { search: { searxng: { baseUrl: `${search.url}/searxng` } } } },
      callbacks: { allowedHosts: [byName(receiver)] },
      mcp: {
        servers: {
          remote: { url: mcp.url },
          local: { command: process.execPath, args: [join(import.meta.dirname, "../support/programs/mcp-server.mjs")] },
        },
      },
      channels: {
        webhook: { accounts: { ops: { secret: HOOK_SECRET, url: replies.url } } },
        slack: { apiRoot: slack.url, ...SLACK_TOKENS, dmPolicy: "open" },
        telegram: { apiRoot: telegram.url, botToken: TELEGRAM_TOKEN, allowFrom: [1] },
        discord: { apiRoot: discord.url, token: DISCORD_TOKEN, dm: { policy: "allowlist", allowFrom: ["1"] } },
      },
    },
  ),
});
const { client } = gateway;
const call = (tool: string, parameters: object) => invoke(gateway, { tool, parameters });
const said = async (...args: Parameters<typeof call>) => JSON.stringify(await call(...args));
const confined = async (command: string) =>
  (await turn(client, "agent:confined:main", order("bash", { command }))).result;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop(), repository[Symbol.asyncDispose]()]);
  await tinyproxy[Symbol.asyncDispose]();
  for (const each of [
    provider,
    gitHost,
    site,
    plain,
    exempt,
    unlisted,
    receiver,
    collector,
    mcp,
    search,
    replies,
    grpc,
    ...chats,
  ])
    each[Symbol.dispose]();
  rmSync(folder, { recursive: true });
});

test("a model is called through the proxy, from the gateway and from a subprocess, and so is the collector", async () => {
  for (const agent of ["main", "apart"]) {
    expect((await turn(client, `agent:${agent}:main`, "say hello")).result).toBe("hello");
  }
  expect([...callers]).toEqual([VIA]);
  await until(() => collector.requests.length > 0);
  expect(asked(collector).size).toBe(1);
});

test("Slack, Telegram and Discord get every call and socket through the proxy", async () => {
  await until(async () => (await client.api.channels.list.query()).items.every(({ state }) => state === "connected"));
  slack.say("U1", "say a");
  telegram.say(1, "say b");
  discord.say("1", "say c");
  expect(await Promise.all([slack.texts("DU1"), telegram.texts(1), discord.texts("11")])).toEqual([
    ["a"],
    ["b"],
    ["c"],
  ]);
  expect([...callers]).toEqual([VIA]);
});

test("a search and a webhook's reply go through the proxy", async () => {
  expect(await said("web_search", { query: "anything" })).toContain("Hit 0");
  await hook(gateway, { conversation: "ticket", sender: "1", text: "say d" });
  await until(() => replies.requests.length > 0);
  expect([asked(search).size, asked(replies).size]).toEqual([1, 1]);
});

test("a remote MCP server is reached through the proxy, and a local one is told of it", async () => {
  await toolListed(gateway, "local__about");
  expect((await call("local__about", {})).result?.details).toMatchObject({
    env: { https_proxy: expect.stringContaining(`127.0.0.1:${port}`), NODE_EXTRA_CA_CERTS: identity.file },
  });
  await until(() => mcp.requests.length > 0);
  expect(asked(mcp).size).toBe(1);
});

test("web_fetch, the browser, a confined command, a checkout and a callback ask for the checked address, not its name", async () => {
  const url = `https://${byName(site)}/`;
  expect(await said("web_fetch", { url })).toContain(`from ${VIA}`);
  expect(await said("browser", { action: "navigate", url })).toContain(`from ${VIA}`);
  expect(await confined(`curl -sS ${url}`)).toContain(`from ${VIA}`);
  const { taskId } = await client.api.tasks.start.mutate({
    message: "say done",
    git: { url: `https://${byName(gitHost)}${new URL(repository.url).pathname}`, ref: "main" },
    callbackUrl: `https://${byName(receiver)}/`,
  });
  expect(await finished(client, taskId)).toMatchObject({ status: "succeeded" });
  await until(() => receiver.requests.length > 0);
  for (const each of [site, gitHost, receiver]) expect([...asked(each)]).toEqual(["127.0.0.1"]);
});

test("a confined command's plain request goes through the proxy, and is in the audit trail", async () => {
  expect(await confined(`curl -sS ${plain.url}`)).toContain(`from ${VIA}`);
  expect(await trail(gateway, { action: "network.connect", target: plain.host })).toHaveLength(1);
});

test("a private address that nobody listed is refused before the proxy hears of it", async () => {
  const url = `https://${byName(unlisted)}/`;
  expect((await call("web_fetch", { url })).status).toBe(403);
  expect((await call("browser", { action: "navigate", url })).status).toBe(403);
  expect(await confined(`curl -sS ${url}`)).toContain("Blocked");
  await expect(client.api.tasks.start.mutate({ message: "x", callbackUrl: url })).rejects.toThrow("private address");
  expect([asked(unlisted).size, unlisted.requests.length]).toEqual([0, 0]);
});

test("a host in NO_PROXY is reached directly", async () => {
  expect(await said("web_fetch", { url: exempt.url })).toContain("from 127.0.0.1");
});

test("a command on the host has the proxy and the authority, and its output hides the password", async () => {
  const output = await said("bash", { command: `curl -sS ${site.url}; echo " $HTTPS_PROXY"` });
  expect(output).toContain(`from ${VIA} http://muster:`);
  expect(output).not.toContain(PASSWORD);
});

test("the CLI goes through the proxy, and a wrong password is named as the proxy's refusal", async () => {
  const { start } = cliFor(gateway);
  expect(await start(["agents", "list"], proxyEnv).ended).toMatchObject({ code: 0 });
  const wrong = { ...proxyEnv, HTTP_PROXY: proxyUrl.replace(PASSWORD, "wrong") };
  expect((await start(["agents", "list"], wrong).ended).stderr).toMatch(/The proxy at 127.0.0.1:\d+ answered 40[17]/);
});

test("a proxy that is trusted with names is given them, and what resolves to a private address is still refused", async () => {
  await using trusting = await startGateway({
    env: {
      ...env,
      MUSTER_PROXY_RESOLVES: "1",
      OTEL_EXPORTER_OTLP_ENDPOINT: grpc.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: "grpc",
      OTEL_BSP_SCHEDULE_DELAY: "50",
    },
    config: configFor(model, { browser: { allowedHosts: [byName(plain)] } }),
  });
  const fetched = (url: string) => invoke(trusting, { tool: "web_fetch", parameters: { url } });
  expect((await fetched(`http://${byName(plain)}/`)).status).toBe(200);
  expect(asked(plain)).toContain("localhost");
  expect((await fetched(`https://${byName(unlisted)}/`)).status).toBe(403);

  // gRPC has a client of its own.
  await turn(trusting.client, "agent:main:main", "say hello");
  await until(() => asked(grpc).size > 0);
});
