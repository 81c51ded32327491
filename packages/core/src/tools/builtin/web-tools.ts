import { textContent } from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { z } from "zod";
import { readDocument } from "../documents/document.ts";
import type { Tool } from "../tool.ts";
import { untrusted } from "../../kernel/untrusted.ts";
import { admitHost } from "../web/way-out.ts";
import { webAddress } from "./browser-tools.ts";

const fetchParameters = z.strictObject({
  /** An `http://` or `https://` address, with no password in it. */
  url: webAddress.max(8192),
  /** The form of the text. Default: `markdown`. */
  extractMode: z.enum(["markdown", "text"]).optional(),
  /** At most `tools.web.fetch.maxCharsCap`. Default: `tools.web.fetch.maxChars`. */
  maxChars: z.int().min(1).optional(),
  /** The character to start from. The page is fetched again. */
  offset: z.int().min(0).optional(),
});

/** Left free for the tag, the title and the note that says how to go on. */
const FRAME_BYTES = 800;
/** Read past the cut, so that a secret which lies across it is still known for one. */
const OVERLAP_CHARS = 8192;

/**
 * The result's `url` is the address after redirects. Mozilla's Readability picks a page's main content. A page in which
 * it finds none, or that has over 30,000 elements or 120 levels, gives all its text. JSON and other text come as they
 * are. The charset is taken from a byte order mark, the header or the page, and is otherwise UTF-8. No cookie is kept.
 *
 * A PDF of up to 32 MB gives its text, page by page. A scan has none, and an Asian font that the file does not embed
 * may give none. Parsing gets 30 s.
 */
const webFetchTool: Tool<z.infer<typeof fetchParameters>> = {
  name: "web_fetch",
  description: "Get the main text of a web page or PDF. Runs no scripts.",
  parameters: fetchParameters,
  groups: ["web", "openclaw"],
  profiles: ["coding"],
  reachesHost: true,
  everyday: true,
  changes: () => true,
  parallel: true,
  title: ({ url }) => url,
  async execute({ url: address, extractMode = "markdown", maxChars, offset = 0 }, call) {
    const { ctx, agent, limits, signal } = call;
    const { download } = await import("../web/download.ts");
    const { browser } = ctx.app.config.current;
    const terms = { ...agent.web.fetch, browser, signal, admit: (to: URL) => admitHost(call, to) };
    const { url, cut, ...body } = await download(address, terms);
    const end = offset + Math.min(maxChars ?? terms.maxChars, terms.maxCharsCap);
    const enough = { chars: end + OVERLAP_CHARS };
    const page = await readDocument({ ...body, name: url, markdown: extractMode === "markdown", enough }, signal);
    const rest = ctx.app.secrets.text(page.text.slice(0, enough.chars)).slice(offset);
    const text = rest.slice(0, end - offset).replace(/[\uD800-\uDBFF]$/, "");
    const title = headOf(ctx.app.secrets.text(page.title.slice(0, OVERLAP_CHARS)).replaceAll(/\s+/g, " "), 300);
    const shown = headOf(text, Math.max(0, limits.toolOutputModelBytes - FRAME_BYTES - url.length));
    const notes = [
      shown.length < rest.length && `[There is more. Continue with offset ${offset + shown.length}.]`,
      cut && `[Only the first ${terms.maxResponseBytes} bytes of the page were fetched.]`,
      !page.text && "[The page has no text. It may need a browser.]",
    ];
    const copy = [untrusted([`URL: ${url}`, `Title: ${title}`, shown]), ...notes.filter(Boolean)].join("\n");
    return { content: textContent(copy), details: { url, title, text, truncated: cut || text.length < rest.length } };
  },
};

const code = z.string().regex(/^[a-z]{2,3}(?:-\w{2,4})?$/i, "expected a code such as de");
const day = z.string().refine((text) => z.iso.date().safeParse(text).success, "expected a date as YYYY-MM-DD");
const searchParameters = z
  .strictObject({
    query: z.string().trim().min(1).max(2000),
    /** How many results. Default: `tools.web.search.maxResults`. */
    count: z.int().min(1).max(10).optional(),
    /** Such as `DE`. For Brave. */
    country: code.optional().describe("As DE"),
    /** Such as `de`. For Brave and SearXNG. */
    language: code.optional().describe("As de"),
    /** Not together with dates. SearXNG then asks only the engines that have such a filter. */
    freshness: z.enum(["day", "week", "month", "year"]).optional(),
    /** As `YYYY-MM-DD`. For Brave and Tavily. */
    date_after: day.optional().describe("YYYY-MM-DD"),
    /** Likewise. */
    date_before: day.optional(),
    /** For Brave. */
    search_lang: code.optional(),
    /** For Brave. */
    ui_lang: code.optional(),
    /** For SearXNG. */
    categories: z.string().max(200).optional(),
  })
  .refine(({ freshness, date_after, date_before }) => !freshness || !(date_after ?? date_before), {
    error: "give freshness or dates, not both",
  });

/** It is offered once `tools.web.search` has a service. `ignored` names the filters that the service lacks. */
const webSearchTool: Tool<z.infer<typeof searchParameters>> = {
  name: "web_search",
  description: "Search the web.",
  parameters: searchParameters,
  groups: ["web", "openclaw"],
  profiles: ["coding"],
  reachesHost: true,
  everyday: true,
  changes: () => true,
  parallel: true,
  title: ({ query }) => query,
  unavailableAt({ agent }) {
    if (agent.web.search.services.length > 0) return null;
    const rule = "tools.web.search";
    return { layer: "default", rule, reason: `web_search is off until ${rule} has a search service` };
  },
  async execute(params, { ctx, agent, signal }) {
    const { search } = await import("../web/search.ts");
    const config = agent.web.search;
    const found = await search(ctx.app, config, { ...params, count: params.count ?? config.maxResults }, signal);
    const hits = found.results.map(({ title, url, description, published }, at) =>
      [`${at + 1}. ${title}`, url, published, description].filter(Boolean).join("\n"),
    );
    const copy = [
      hits.length > 0 ? untrusted([hits.join("\n\n")]) : "Nothing was found.",
      found.ignored.length > 0 && `[${found.provider} cannot filter by ${found.ignored.join(" or ")}.]`,
    ];
    return { content: textContent(copy.filter(Boolean).join("\n")), details: { query: params.query, ...found } };
  },
};

export const webTools: Tool[] = [webFetchTool, webSearchTool];
