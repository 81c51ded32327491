import { SEARCH_SERVICES, type SearchService, type WebConfig } from "../kernel/config.ts";
import type { Warn } from "./config-error.ts";
import type { ConfigFile } from "./config-schema.ts";
import { readText } from "./lenient-text.ts";
import type { Env } from "./prepare-values.ts";
import { deniedPlugins } from "./resolve-policy.ts";
import { field, type Located, within } from "./spellings.ts";
import type { ToolsBlock } from "./tools-schema.ts";

type SearchBlocks = Located<NonNullable<NonNullable<ToolsBlock["web"]>["search"]>>[];
interface Sources {
  file: ConfigFile;
  env: Env;
  warn: Warn;
}

const HOSTED = { brave: "https://api.search.brave.com", tavily: "https://api.tavily.com", searxng: undefined };
const LONGEST_SECONDS = 600;

/** Empty unless the service has its key or, for SearXNG, its address. */
function resolveService(name: SearchService["name"], search: SearchBlocks, sources: Sources): SearchService[] {
  const { file, env, warn } = sources;
  if (deniedPlugins(file).includes(name)) return [];
  const plugin = within([{ path: [], value: file }], ["plugins", "entries", name, "config", "webSearch"], (root) => {
    return root.plugins?.entries?.[name]?.config?.webSearch;
  });
  const blocks = [...plugin, ...field(search, name)];
  const key = [...(name === "brave" ? field(search, "apiKey") : []), ...field(blocks, "apiKey")].at(-1);
  const url = field(blocks, "baseUrl").at(-1);
  const variable = (ending: string): string | undefined => env[`${name.toUpperCase()}_${ending}`] || undefined;
  const apiKey = key ? readText(key, sources) : variable("API_KEY");
  const baseUrl = url ? readText(url, sources) : (HOSTED[name] ?? variable("BASE_URL"));
  if (!baseUrl || (HOSTED[name] && !apiKey)) return [];
  const parsed = URL.parse(baseUrl);
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username) {
    warn(url?.path ?? ["SEARXNG_BASE_URL"], "left out; expected an http:// or https:// address, with no password");
    return [];
  }
  const [categories, language] = (["categories", "language"] as const).map((each) => field(blocks, each).at(-1)?.value);
  return [{ name, baseUrl: baseUrl.replace(/\/+$/, ""), apiKey, categories, language }];
}

function resolveServices(search: SearchBlocks, sources: Sources): SearchService[] {
  const chosen = field(search, "provider").at(-1);
  const names = SEARCH_SERVICES.filter((name) => !chosen || name === chosen.value.toLowerCase());
  const services = names.flatMap((name) => resolveService(name, search, sources));
  if (chosen && services.length === 0) {
    const why = names.length > 0 ? "lacks its apiKey or baseUrl" : `is not one of ${SEARCH_SERVICES.join(", ")}`;
    sources.warn(chosen.path, `"${chosen.value}" ${why}, so web_search is off`);
  }
  return services;
}

/** `tools` runs from the most general block to the most specific, which wins. */
export function resolveWeb(tools: Located<ToolsBlock>[], sources: Sources): WebConfig {
  const [fetch, search] = [field(field(tools, "web"), "fetch"), field(field(tools, "web"), "search")];
  const upTo = (most: number, values: Located<number>[], usual: number): number =>
    Math.min(most, Math.ceil(values.at(-1)?.value ?? usual));
  return {
    fetch: {
      maxChars: upTo(50_000, field(fetch, "maxChars"), 20_000),
      maxCharsCap: upTo(50_000, field(fetch, "maxCharsCap"), 50_000),
      maxResponseBytes: upTo(10_000_000, field(fetch, "maxResponseBytes"), 5_000_000),
      timeoutSeconds: upTo(LONGEST_SECONDS, field(fetch, "timeoutSeconds"), 30),
      maxRedirects: upTo(20, field(fetch, "maxRedirects"), 5),
      userAgent: field(fetch, "userAgent").at(-1)?.value ?? "Mozilla/5.0 (compatible; Muster)",
      blockedHosts: field(field(fetch, "ssrfPolicy"), "blockedHostnames").flatMap(({ value }) => value),
    },
    search: {
      services: resolveServices(search, sources),
      maxResults: upTo(10, field(search, "maxResults"), 5),
      timeoutSeconds: upTo(LONGEST_SECONDS, field(search, "timeoutSeconds"), 30),
    },
  };
}
