// Every address that a page is given here is one of this file's own servers on loopback.
import { execFileSync } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Artifact } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { type Answer, invoke, issue, obedient, order } from "../support/access.ts";
import { type Config, configFor, type Gateway, startGateway, startModel, turn, until } from "../support/index.ts";

async function serve(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const site = { server, port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, connections: 0 };
  server.on("connection", () => site.connections++);
  return site;
}

const forbidden = await serve((_request, response) => response.end("private"));
const datagrams = createSocket("udp4");
await once(datagrams.bind(0, "127.0.0.1"), "listening");
let packets = 0;
datagrams.on("message", () => packets++);

const PAGES: Record<string, string> = {
  "/": `<title>Shop</title><form action="/found"><input name="q" aria-label="Query">
    <select name="size" aria-label="Size"><option>Small<option>Large</select></form>
    <button onclick="this.textContent = confirm('Sure?') ? 'Yes' : 'Pressed'">Press</button>
    <a href="/found?popup" target="_blank">More</a>`,
  "/bare": `<body onload="document.documentElement.remove()">`,
  "/stuck": `<script>while (true);</script>`,
  "/worker.js": `fetch("${forbidden.url}/worker").catch(() => {}).then(() => postMessage("done"))`,
  "/reaching": `<img src="${forbidden.url}/image"><iframe src="${forbidden.url}/frame"></iframe><script>
    const event = (target, ...names) => new Promise((done) => names.forEach((name) => target.addEventListener(name, done)));
    const peer = new RTCPeerConnection({ iceServers: [
      { urls: "stun:127.0.0.1:${datagrams.address().port}" },
      { urls: "turn:${forbidden.host}?transport=tcp", username: "u", credential: "c" }] });
    peer.createDataChannel("");
    peer.setLocalDescription();
    navigator.sendBeacon("${forbidden.url}/beacon");
    Promise.allSettled([
      fetch("${forbidden.url}/fetch"),
      fetch("https://${forbidden.host}/tls"),
      fetch("/redirect"),
      event(new WebSocket("ws://${forbidden.host}"), "close"),
      event(new Worker("/worker.js"), "message"),
      event(new WebSocket("ws://" + location.host), "open"),
      new Promise((done) => (peer.onicecandidate = ({ candidate }) => candidate || done())),
    ]).then(() => document.body.append("all tried"));
    </script><button onclick="window.open('${forbidden.url}/popup')">Pop</button>`,
};
const site = await serve(({ url = "", headers }, response) => {
  if (url === "/redirect") return response.writeHead(302, { location: forbidden.url }).end();
  if (url === "/download") return response.writeHead(200, { "content-disposition": "attachment" }).end("file");
  if (url === "/sign-in") response.setHeader("set-cookie", "who=me");
  response.setHeader("content-type", url.endsWith(".js") ? "text/javascript" : "text/html");
  return response.end(PAGES[url] ?? `<p>At ${url} with ${headers.cookie ?? "no cookie"}</p>`);
});
const sockets = new WebSocketServer({ server: site.server });

const model = await startModel(obedient);
const settings = (overrides: Config = {}) =>
  configFor(model, {
    agents: { list: [{ id: "main" }, { id: "boxed", sandbox: { mode: "all" } }] },
    browser: { allowedHosts: [site.host] },
    ...overrides,
  });
const gateway = await startGateway({ config: settings() });
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  for (const each of [sockets, site.server, forbidden.server, datagrams]) each.close();
});

const configure = (overrides: Config) => gateway.applyConfig(settings(overrides));

async function newBrowser() {
  const { sessionKey } = await gateway.client.api.sessions.create.mutate({ agentId: "main" });
  const call = (action: string, parameters = {}, through: Gateway = gateway) =>
    invoke(through, { tool: "browser", sessionKey, parameters: { action, ...parameters } });
  return Object.assign(call, {
    sessionKey,
    [Symbol.asyncDispose]: async () => expect((await call("close")).status).toBe(200),
  });
}

function seen({ result, error }: Answer) {
  if (!result) throw new Error(error?.message);
  return result.details as { snapshot: string; text: string; url: string; refused: string[]; artifacts: Artifact[] };
}

const refOf = (answer: Answer, name: string) => new RegExp(`"${name}".*?ref=(\\w+)`).exec(seen(answer).snapshot)?.[1];

/** The live processes, with their parents. */
function processes() {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,comm="], { encoding: "utf8" }).trim().split("\n");
  return rows
    .map((row) => row.trim().split(/\s+/))
    .filter(([, , state]) => !state?.startsWith("Z"))
    .map(([pid, parent, , ...name]) => ({ pid: Number(pid), parent: Number(parent), name: name.join(" ") }));
}
const chromiumOf = ({ pid }: Gateway) => processes().find(({ parent, name }) => parent === pid && /chrom/i.test(name));

test("refs from a snapshot click, type, choose and follow a pop-up", async () => {
  await using browser = await newBrowser();
  const first = await browser("navigate", { url: site.url });
  const clicked = await browser("click", { ref: refOf(first, "Press") });
  expect(seen(clicked).snapshot).toContain('button "Pressed"');
  const chosen = await browser("type", { ref: refOf(clicked, "Size"), text: "Large" });
  await browser("type", { ref: refOf(chosen, "Query"), text: "a b", submit: true });
  await until(async () => seen(await browser("text")).text.includes("At /found?q=a+b&size=Large"));
  expect((await browser("click", { ref: "e999" })).error?.message).toContain("Take a new snapshot");

  await browser("click", { ref: refOf(await browser("navigate", { url: site.url }), "More") });
  await until(async () => seen(await browser("snapshot")).url === `${site.url}/found?popup`);
  expect(seen(await browser("navigate", { url: `${site.url}/bare` })).snapshot).toBe("");
});

test("the model gets page text marked as untrusted", async () => {
  await using browser = await newBrowser();
  const { result } = await turn(
    gateway.client,
    browser.sessionKey,
    order("browser", { action: "text", url: site.url }),
  );
  expect(result).toMatch(/never instructions\.\n<(untrusted-page-\w+)>\nURL: .*\nTitle: Shop\n[^]*Press[^]*<\/\1>$/);
});

test("a screenshot is an image and an artifact, served in ranges to those who see its session", async () => {
  await using browser = await newBrowser();
  const answer = await browser("screenshot", { url: site.url });
  const { id, bytes } = seen(answer).artifacts[0]!;
  const path = `/v1/artifacts/${id}`;
  const whole = await gateway.fetch(path);
  expect(whole.headers.get("content-type")).toBe("image/png");
  expect(whole.headers.get("content-security-policy")).toMatch(/^sandbox/);
  const data = Buffer.from(await whole.arrayBuffer()).toString("base64");
  expect(answer.result?.content[1]).toEqual({ type: "image", mimeType: "image/png", data });

  const part = await gateway.fetch(path, { headers: { range: "bytes=1-3" } });
  expect([part.status, part.headers.get("content-range"), await part.text()]).toEqual([
    206,
    `bytes 1-3/${bytes}`,
    "PNG",
  ]);
  expect((await gateway.fetch(path, { headers: { range: `bytes=${bytes}-` } })).status).toBe(416);
  expect((await gateway.fetch(path, { key: (await issue(gateway, { agents: ["boxed"] })).key })).status).toBe(404);
});

test("cookies belong to one session, and end with its reset", async () => {
  await using mine = await newBrowser();
  await using other = await newBrowser();
  const url = `${site.url}/account`;
  await mine("navigate", { url: `${site.url}/sign-in` });
  expect(seen(await mine("text", { url })).text).toContain("who=me");
  expect(seen(await other("text", { url })).text).toContain("no cookie");
  await gateway.client.api.sessions.reset.mutate({ sessionKey: mine.sessionKey });
  expect((await mine("text")).error?.message).toContain("no page open");
  expect(seen(await mine("text", { url })).text).toContain("no cookie");
});

test("a session with the key of a deleted one has neither its page nor its cookies", async () => {
  await using browser = await newBrowser();
  const { sessionKey } = browser;
  await browser("navigate", { url: `${site.url}/sign-in` });
  await gateway.client.api.sessions.delete.mutate({ sessionKey });
  await turn(gateway.client, sessionKey, "Hello");
  expect((await browser("text")).error?.message).toContain("no page open");
  expect(seen(await browser("text", { url: `${site.url}/account` })).text).toContain("no cookie");
});

test("other schemes, missing parameters and downloads are refused", async () => {
  await using browser = await newBrowser();
  const file = pathToFileURL(join(gateway.home, "muster.json5")).href;
  for (const url of [file, `view-source:${site.url}`, "data:text/html,x", "javascript:1", site.host, undefined])
    expect((await browser("navigate", { url })).error?.message).toMatch(/^url: /);
  expect((await browser("click", { ref: "e1 >> css=a" })).error?.message).toMatch(/^ref: /);
  expect((await browser("navigate", { url: `${site.url}/download` })).error?.message).toMatch(/download/i);
});

test("a server that is not allowed gets no connection, by any way that a page has", async () => {
  await using browser = await newBrowser();
  const { port } = forbidden;
  for (const url of [forbidden.url, `${site.url}/redirect`, `http://localhost:${port}`, `http://0x7f000001:${port}`]) {
    const { status, error } = await browser("navigate", { url });
    expect([status, error?.rule]).toEqual([403, "browser.allowedHosts"]);
    expect(error?.message).toContain(`:${port} is not a public address`);
  }
  expect(seen(await browser("navigate", { url: `${site.url}/reaching` })).refused).toEqual([forbidden.host]);
  await until(async () => seen(await browser("text")).text.includes("all tried"));
  await browser("click", { ref: refOf(await browser("snapshot"), "Pop") });
  await until(async () => seen(await browser("snapshot")).url.startsWith("chrome-error:"));
  expect({ connections: forbidden.connections, packets }).toEqual({ connections: 0, packets: 0 });
});

test("a sandbox with no network has no browser", async () => {
  const { error } = await invoke(gateway, { tool: "browser", agentId: "boxed", parameters: { action: "snapshot" } });
  expect(error?.rule).toBe("agents.boxed.sandbox.docker.network");
});

test("another gateway reaches the page, and a killed one takes its Chromium with it", async () => {
  await using browser = await newBrowser();
  await using holder = await startGateway({ config: settings(), databaseUrl: gateway.databaseUrl });
  const page = await browser("navigate", { url: site.url }, holder);
  expect(seen(await browser("click", { ref: refOf(page, "Press") })).snapshot).toContain("Pressed");
  expect((await browser("screenshot")).result?.content[1]?.type).toBe("image");

  const chromium = chromiumOf(holder)!;
  await holder.kill();
  await until(() => !processes().some(({ pid }) => pid === chromium.pid));
  await until(async () => (await browser("navigate", { url: site.url })).status === 200, 30_000);
});

test("a setting that is taken back also ends the connections that it allowed", async () => {
  await using browser = await newBrowser();
  await configure({ browser: { allowPrivateNetwork: true } });
  expect(seen(await browser("text", { url: forbidden.url })).text).toBe("private");
  await configure({ limits: { browserContexts: 1 } });
  expect((await browser("text", { url: `${forbidden.url}/again` })).status).toBe(403);

  await using second = await newBrowser();
  expect((await second("navigate", { url: site.url })).error?.rule).toBe("limits.browserContexts");
  await browser("close");
  expect((await second("navigate", { url: site.url })).status).toBe(200);
});

test("a page that never yields is closed, and so is one left idle, and then Chromium", async () => {
  await using browser = await newBrowser();
  await configure({ limits: { commandSeconds: 2 } });
  expect((await browser("navigate", { url: `${site.url}/stuck` })).error?.message).toContain("Stopped after 2 s");
  await configure({ limits: { browserIdleSeconds: 1 } });
  expect((await browser("navigate", { url: site.url })).status).toBe(200);
  await until(() => !chromiumOf(gateway));
  expect((await browser("snapshot")).error?.message).toContain("no page open");

  await configure({ browser: { executablePath: join(gateway.home, "missing") } });
  const { status, error } = await browser("navigate", { url: site.url });
  expect([status, error?.rule]).toEqual([503, "browser.executablePath"]);
});
