import { expect, test } from "vitest";
import { checkDestinations } from "../src/config/managed/destinations.ts";
import { parseConfig } from "../src/config/parse-config.ts";
import { toolNames } from "../src/tools/names.ts";

const KEY = "BSAq7Lw81vRt5Yb92mZp4";
const parse = (config: object, env = {}) =>
  parseConfig(JSON.stringify(config), { env, home: "/home", baseDir: "/", toolNames });
const search = (block: object) => ({ tools: { web: { search: block } } });
const plugin = (webSearch: object) => ({ plugins: { entries: { brave: { config: { webSearch } } } } });

test.each([
  [plugin({ apiKey: KEY }), {}],
  [plugin({ apiKey: { source: "env", provider: "default", id: "MINE" } }), { MINE: KEY }],
  [search({ provider: "brave", apiKey: "${MINE}" }), { MINE: KEY }],
  [{}, { BRAVE_API_KEY: KEY }],
])("Brave's key is found in %j, and is masked", (written, env) => {
  const { agents, secrets, warnings } = parse(written, env);
  expect(agents.get("main")?.web.search.services).toMatchObject([{ name: "brave", apiKey: KEY }]);
  expect(secrets).toContain(KEY);
  expect(warnings).toEqual([]);
});

test.each([
  [search({ apiKey: "${UNSET}" }), "UNSET is not set"],
  [search({ provider: "gemini" }), '"gemini" is not one of'],
  [search({ searxng: { baseUrl: "localhost:8888" } }), "expected an http://"],
  [search({ cacheTtlMinutes: 5 }), "Left out: search.cacheTtlMinutes"],
])("%j loads with a warning, and no search", (written, warning) => {
  const { agents, warnings } = parse(written);
  expect(agents.get("main")?.web.search.services).toEqual([]);
  expect(warnings.join()).toContain(warning);
});

test("an edit cannot send a stored key to another server", () => {
  const [before, after] = [parse(plugin({ apiKey: KEY })), parse(plugin({ apiKey: KEY, baseUrl: "https://a.test" }))];
  expect(() => checkDestinations(before, after, {}, {})).toThrow("would be sent to https://a.test");
});
