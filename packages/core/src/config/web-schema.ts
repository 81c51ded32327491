import { z } from "zod";
import { SEARCH_SERVICES } from "../kernel/config.ts";
import { parseHostPattern } from "../kernel/network.ts";
import { partly } from "./foreign-keys.ts";
import { lenientText } from "./lenient-text.ts";

const count = z.number().positive().optional();

export const searchServiceSchema = z.object({
  apiKey: lenientText.optional().describe("Best written as ${VAR} or ${secret:NAME}"),
  baseUrl: lenientText.optional().describe("Where the service is"),
  categories: z.string().optional().describe("For SearXNG, such as general,news"),
  language: z.string().optional().describe("For calls that name none"),
});
const service = searchServiceSchema.optional();

export const webSchema = partly(
  {
    fetch: z
      .object({
        enabled: z.boolean().optional().describe("false denies web_fetch"),
        maxChars: count.describe("For calls that name none. Default: 20000"),
        maxCharsCap: count.describe("The most that a call gets. Default and limit: 50000"),
        maxResponseBytes: count.describe("A longer page is cut here. Default: 5000000"),
        timeoutSeconds: count.describe("Default: 30"),
        maxRedirects: z.int().min(0).optional().describe("Default: 5"),
        userAgent: z.string().optional(),
        ssrfPolicy: z
          .object({
            blockedHostnames: z
              .array(z.string().refine((host) => parseHostPattern(host) !== null, "expected a host, or *.domain"))
              .optional()
              .describe("Hosts that are never fetched"),
          })
          .optional(),
      })
      .optional(),
    search: z
      .object({
        enabled: z.boolean().optional().describe("false denies web_search"),
        provider: z
          .string()
          .optional()
          .describe(`One of ${SEARCH_SERVICES.join(", ")}. Without it, each that is set up is tried in that order`),
        maxResults: count.describe("For calls that name none. Default: 5"),
        timeoutSeconds: count.describe("Default: 30"),
        apiKey: lenientText.optional().describe("Another spelling of brave.apiKey"),
        brave: service,
        tavily: service,
        searxng: service,
      })
      .optional(),
  },
  "Muster has no cache, extra headers or fetch providers, and browser.allowedHosts opens private hosts",
);
