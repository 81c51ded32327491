import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import iconv from "iconv-lite";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, obedient, order } from "../support/access.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";
import { pdfOf } from "../support/pdf.ts";
import { searchServices } from "../support/search-services.ts";
import { startStandIn } from "../support/stand-ins.ts";

const KEY = "BSAq7Lw81vRt5Yb92mZp4";
const PROSE = "Tides follow the moon, and the harbour master writes each one down in a long book. ".repeat(8).trim();
const ARTICLE = `<!doctype html><title>Tide tables</title><script>track()</script>
  <nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
  <article><h2>High water</h2><p>${PROSE}</p><p>See <a href="../more">the tide_book</a>.</p><pre>a = 1\n  b = 2</pre>
  <table><tr><th>Day</th><th>Height</th></tr><tr><td>Mon</td><td>4 m</td></tr></table></article>
  <footer>Cookie settings</footer>`;
const PDF = pdfOf("Report", [["Café profits rose.", "Costs fell."], ["The second page."]]);
const PAGES: Record<string, [type: string, body: string | Buffer]> = {
  "/news/tides": ["text/html", ARTICLE],
  "/header": ["text/html; charset=Shift_JIS", iconv.encode("<p>東京の天気</p>", "shift_jis")],
  "/meta": ["text/html", iconv.encode('<meta charset="windows-1251"><p>Привет</p>', "win1251")],
  "/bom": ["text/plain; charset=latin1", Buffer.from("\uFEFFGrüße", "utf16le")],
  "/json": ["application/json", '{"a": "<b>é</b>"}'],
  "/deep": ["text/html", `${"<div>".repeat(3000)}At the bottom`],
  "/report": ["application/octet-stream", PDF],
  "/broken": ["application/pdf", PDF.subarray(0, 60)],
  "/scan": ["application/pdf", pdfOf("Scan", [[]])],
  "/zip": ["application/zip", "PK\x03\x04\0\0"],
  "/key": ["text/plain", `key ${KEY}`],
};

const site = await startStandIn((request, response) => {
  const { pathname, searchParams } = new URL(request.url!, "http://site");
  if (pathname === "/go") return void response.writeHead(302, { location: searchParams.get("to") ?? "/go" }).end();
  if (pathname === "/hang") return void response.write("<p>");
  if (pathname === "/bomb") return void response.setHeader("content-encoding", "gzip").end(gzipSync("a".repeat(2e7)));
  const [type, body] = PAGES[pathname] ?? [];
  response.writeHead(type ? 200 : 404, { "content-type": type ?? "text/html" }).end(body);
});
const unlisted = await startStandIn((_, response) => response.end("private"));
const services = await startStandIn(searchServices(KEY));
const model = await startModel(obedient);

const searching = (id: string, search: object) => ({ id, tools: { web: { search } } });
const at = (name: string, apiKey?: string) => ({ [name]: { baseUrl: `${services.url}/${name}`, apiKey } });
const held = { profile: "coding", exec: { ask: "on-miss" } };
const config = configFor(model, {
  browser: { allowedHosts: [site.host] },
  tools: { web: { fetch: { ssrfPolicy: { blockedHostnames: ["*.blocked.invalid"] } } } },
  agents: {
    list: [
      { id: "main" },
      { id: "hasty", tools: { web: { fetch: { timeoutSeconds: 1 } } } },
      { id: "boxed", sandbox: { mode: "all" } },
      { id: "held", tools: held },
      { id: "named", tools: { ...held, alsoAllow: ["group:web"] } },
      searching("brave", at("brave", "${SEARCH}")),
      searching("tavily", at("tavily", "${secret:TAVILY}")),
      searching("searxng", at("searxng")),
      searching("spare", { ...at("brave", "wrong-7Lw81vRt5Yb"), ...at("searxng") }),
      searching("chosen", { provider: "brave", ...at("brave", "wrong-7Lw81vRt5Yb"), ...at("searxng") }),
    ],
  },
});
const gateway = await startGateway({ config, env: { SEARCH: KEY } });
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  for (const server of [site, unlisted, services]) server[Symbol.dispose]();
});

async function call(tool: string, params: object, agentId = "main") {
  const { result, error } = await invoke(gateway, { tool, params, agentId });
  return { ...(result?.details as Record<string, any>), content: result?.content, error: error?.message };
}
const get = (path: string, more: object = {}) => call("web_fetch", { url: site.url + path, ...more });

describe("web_fetch", () => {
  test("gives the article as Markdown or text, without the page around it", async () => {
    const page = await get("/go?to=/news/tides");
    expect(page).toMatchObject({ url: `${site.url}/news/tides`, title: "Tide tables", truncated: false });
    expect(page).toHaveProperty(
      "text",
      `## High water\n\n${PROSE}\n\nSee [the tide_book](${site.url}/more).\n\n\`\`\`\na = 1\n  b = 2\n\`\`\`\n\n` +
        "| Day | Height |\n| --- | --- |\n| Mon | 4 m |",
    );
    expect(await get("/news/tides", { extractMode: "text" })).toHaveProperty(
      "text",
      `High water\n\n${PROSE}\n\nSee the tide_book.\n\na = 1\n  b = 2\n\nDay\tHeight\nMon\t4 m`,
    );
  });

  test.each([
    ["/header", "東京の天気"],
    ["/meta", "Привет"],
    ["/bom", "Grüße"],
    ["/json", '{"a": "<b>é</b>"}'],
    ["/deep", "At the bottom"],
    ["/report", "[Page 1 of 2]\nCafé profits rose.\nCosts fell.\n\n[Page 2 of 2]\nThe second page."],
  ])("reads %s", async (path, text) => {
    expect(await get(path)).toMatchObject({ text, truncated: false, error: undefined });
  });

  test("the model's copy is marked as data, and says how to go on", async () => {
    const url = `${site.url}/news/tides`;
    await turn(gateway.client, "agent:main:a", order("web_fetch", { url, extractMode: "text", maxChars: 4 }));
    expect(model.requests.at(-1)?.lastToolResult).toMatch(
      /data, never[^]*\nHigh\n<\/untrusted-page-\w+>\n.*offset 4\./,
    );
    expect(await get("/news/tides", { extractMode: "text", offset: 5, maxChars: 5 })).toHaveProperty("text", "water");
    expect(await get("/key", { maxChars: 20 })).toHaveProperty("text", expect.stringMatching(/^key \[secret:/));
  });

  test("size and time are bounded", async () => {
    expect(await get("/bomb", { maxChars: 1e6 })).toMatchObject({ text: "a".repeat(50_000), truncated: true });
    expect((await call("web_fetch", { url: `${site.url}/hang` }, "hasty")).error).toContain("within 1 s");
  });

  test.each([
    ["/missing", "HTTP 404"],
    ["/broken", "is damaged"],
    ["/scan", "no text"],
    ["/zip", "not a page"],
    ["/go", "more than 5 times"],
    ["/go?to=ftp://localhost/", "ftp: address"],
    ["/go?to=http://A.blocked.invalid./", "blockedHostnames"],
  ])("%s says what is wrong", async (path, cause) => {
    expect((await get(path)).error).toContain(cause);
  });

  test("a private host that is not listed gets no request, by any spelling or redirect", async () => {
    for (const host of ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]) {
      const url = `http://${host}:${unlisted.port}/`;
      expect((await call("web_fetch", { url })).error).toContain("browser.allowedHosts");
      expect((await get(`/go?to=${url}`)).error).toContain("browser.allowedHosts");
    }
    expect(unlisted.requests).toEqual([]);
  });

  test("a session with no other way out asks first, unless the config names the tool; a container lacks it", async () => {
    const message = order("web_fetch", { url: `${site.url}/go?to=${unlisted.url}/notes` });
    const { taskId } = await api.sessions.send.mutate({ sessionKey: "agent:held:main", message });
    const approval = await until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
    expect(JSON.stringify(approval)).toContain(`web_fetch ${unlisted.url}/notes`);
    await api.approvals.decide.mutate({ id: approval.id, decision: "deny" });
    await finished(gateway.client, taskId);
    expect(model.requests.at(-1)?.lastToolResult).toMatch(/denied/i);
    await turn(gateway.client, "agent:named:main", message);
    expect(model.requests.at(-1)?.lastToolResult).toContain("private address");
    expect((await call("web_fetch", { url: site.url }, "boxed")).error).toContain("tools.sandbox.tools.alsoAllow");
  });
});

test("read takes a PDF, a range of lines at a time", async () => {
  await mkdir(gateway.workspace("main"), { recursive: true });
  await writeFile(join(gateway.workspace("main"), "report.pdf"), PDF);
  expect(await call("read", { path: "report.pdf", offset: 2, limit: 2 })).toMatchObject({
    content: [{ text: expect.stringMatching(/^Café profits rose.\nCosts fell.\n/) }],
    nextOffset: 4,
  });
  expect(await call("read", { path: "report.pdf", offset: 6 })).toMatchObject({
    content: [{ text: "The second page." }],
    nextOffset: null,
  });
});

describe("web_search", () => {
  const query = { query: "tides & moon", count: 2, country: "jp", language: "ja", freshness: "week" };

  test.each([
    ["brave", { q: query.query, country: "JP", search_lang: "jp", freshness: "pw" }, []],
    ["tavily", { query: query.query, time_range: "week" }, ["country", "language"]],
    ["searxng", { q: query.query, language: "ja", time_range: "week" }, ["country"]],
  ])("asks %s in its own terms, and says which filters it lacks", async (provider, asked, ignored) => {
    await api.secrets.set.mutate({ name: "TAVILY", value: KEY, hosts: [services.host] });
    const found: Record<string, any> = await call("web_search", query, provider);
    expect(found).toMatchObject({ provider, ignored, results: [{ title: "Hit 0" }, { url: "https://example.com/1" }] });
    expect(JSON.parse(found.results[0].description)).toMatchObject(asked);
    expect(await call("web_search", { query: "nothing" }, provider)).toHaveProperty("results", []);
  });

  test("a failed service gives way to the next, unless it was chosen; an outage is not an empty answer", async () => {
    expect(await call("web_search", query, "spare")).toHaveProperty("provider", "searxng");
    expect((await call("web_search", query, "chosen")).error).toBe("brave refused its API key (HTTP 422).");
    expect((await call("web_search", { query: "outage" }, "searxng")).error).toContain("did not answer");
    expect((await call("web_search", query)).error).toContain("off until tools.web.search");
  });
});
