import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, expect, test } from "vitest";
import { signInFetch } from "../src/tools/outside/mcp-oauth-fetch.ts";

/** It answers with its name, or redirects to `?to=`. */
async function serve(name: string) {
  const seen: string[] = [];
  const server = createServer(({ url = "" }, response) => {
    seen.push(url);
    const location = new URL(url, "http://unused").searchParams.get("to");
    response.writeHead(location ? 307 : 200, location ? { location } : {}).end(name);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => void server.close());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { host, url: `http://${host}`, seen };
}

const [provider, inner] = await Promise.all([serve("provider"), serve("inner")]);
/** The MCP server's own address is never looked up. */
const fetchFor = (url: string, allowedHosts: string[] = []) =>
  signInFetch({ id: "", name: "tracker", url, oauth: { allowedHosts } }, new AbortController().signal);
const REMOTE = "https://mcp.example/mcp";

test("a remote server cannot send the sign-in to a private address, at once or by a redirect", async () => {
  const remedy = `add "${inner.host}" to mcp.servers.tracker.oauth.allowedHosts`;
  await expect(fetchFor(REMOTE)(inner.url)).rejects.toThrow(remedy);
  await expect(fetchFor(REMOTE, [provider.host])(`${provider.url}?to=${inner.url}`)).rejects.toThrow(remedy);
  expect(inner.seen).toEqual([]);
});

test("a listed provider is reached, and so is a local server's", async () => {
  expect(await (await fetchFor(REMOTE, [provider.host])(`${provider.url}?to=/moved`)).text()).toBe("provider");
  expect(await (await fetchFor(inner.url)(provider.url)).text()).toBe("provider");
});

test("a request that carries a credential follows no redirect", async () => {
  expect((await fetchFor(inner.url)(`${provider.url}?to=${inner.url}`, { method: "POST", body: "code" })).status).toBe(
    307,
  );
});
