import { z } from "zod";
import { SEARCH_SERVICES } from "../kernel/config.ts";
import { parseHostPattern } from "../kernel/network.ts";
import { partly } from "./foreign-keys.ts";
import { lenientText } from "./lenient-text.ts";

const count = z.number().positive().optional();

export const searchServiceSchema = z.object({
  apiKey: lenientText
    .optional()
    .describe("Its key, best written as `${VAR}` or `${secret:NAME}`. Default: `BRAVE_API_KEY` or `TAVILY_API_KEY`"),
  baseUrl: lenientText.optional().describe("Where the service is. Default: the hosted service, or `SEARXNG_BASE_URL`"),
  categories: z.string().optional().describe("For SearXNG, such as `general,news`"),
  language: z.string().optional().describe("The language for calls that name none"),
});
const service = searchServiceSchema.optional();

export const webSchema = partly(
  {
    fetch: z
      .object({
        enabled: z.boolean().optional().describe("`false` denies `web_fetch`. Default: `true`"),
        maxChars: count.describe("The characters for a call that names no number. Default: 20000"),
        maxCharsCap: count.describe("The most that any call gets, up to 50,000. Default: 50000"),
        maxResponseBytes: count.describe(
          "A longer page is cut here, after decompression. At most 10,000,000. Default: 5000000",
        ),
        timeoutSeconds: count.describe("The time for the download, up to 600. Default: 30"),
        maxRedirects: z.int().min(0).optional().describe("The redirects that are followed, up to 20. Default: 5"),
        userAgent: z
          .string()
          .optional()
          .describe("The `User-Agent` header. Default: `Mozilla/5.0 (compatible; Muster)`"),
        ssrfPolicy: z
          .object({
            blockedHostnames: z
              .array(z.string().refine((host) => parseHostPattern(host) !== null, "expected a host, or *.domain"))
              .optional()
              .describe("Hosts, or `*.domain`, that are never fetched"),
          })
          .optional(),
      })
      .optional()
      .describe("The settings of `web_fetch`"),
    search: z
      .object({
        enabled: z.boolean().optional().describe("`false` denies `web_search`. Default: `true`"),
        provider: z
          .string()
          .optional()
          .describe(`One of ${SEARCH_SERVICES.join(", ")}. Without it, each that is set up is tried in that order`),
        maxResults: count.describe("The results for a call that names no number, up to 10. Default: 5"),
        timeoutSeconds: count.describe("The time for a search, up to 600. Default: 30"),
        apiKey: lenientText.optional().describe("Another spelling of `brave.apiKey`"),
        brave: service.describe("Brave Search, which needs `apiKey`"),
        tavily: service.describe("Tavily, which needs `apiKey`"),
        searxng: service.describe(
          "SearXNG, which needs `baseUrl`, and `json` in `search.formats` of its `settings.yml`",
        ),
      })
      .optional()
      .describe("The settings of `web_search`, which is offered once a service is set up"),
  },
  "Muster has no cache, extra headers or fetch providers, and browser.allowedHosts opens private hosts",
  "The settings of `web_fetch` and `web_search`. Nothing is cached, and `browser.allowedHosts` opens private hosts",
);
