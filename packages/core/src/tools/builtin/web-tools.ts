import { textContent } from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { z } from "zod";
import { readDocument } from "../documents/document.ts";
import type { Tool } from "../tool.ts";
import { untrusted } from "../../kernel/untrusted.ts";
import { admitHost } from "../web/way-out.ts";
import { webAddress } from "./browser-tools.ts";

const fetchParameters = z.strictObject({
  url: webAddress.max(8192),
  extractMode: z.enum(["markdown", "text"]).optional(),
  maxChars: z.int().min(1).optional(),
  offset: z.int().min(0).optional(),
});

/** Left free for the tag, the title and the note that says how to go on. */
const FRAME_BYTES = 800;
/** Read past the cut, so that a secret which lies across it is still known for one. */
const OVERLAP_CHARS = 8192;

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
    count: z.int().min(1).max(10).optional(),
    country: code.optional().describe("As DE"),
    language: code.optional().describe("As de"),
    freshness: z.enum(["day", "week", "month", "year"]).optional(),
    date_after: day.optional().describe("YYYY-MM-DD"),
    date_before: day.optional(),
    search_lang: code.optional(),
    ui_lang: code.optional(),
    categories: z.string().max(200).optional(),
  })
  .refine(({ freshness, date_after, date_before }) => !freshness || !(date_after ?? date_before), {
    error: "give freshness or dates, not both",
  });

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
