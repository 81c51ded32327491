// Brave, Tavily and SearXNG at the wire, under /brave, /tavily and /searxng. Each refuses what the real one does.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";

const PERIODS = [undefined, "day", "week", "month", "year"];
const BRAVE_LANGUAGES = [undefined, "de", "en", "en-gb", "fr", "jp", "pt-br", "zh-hans"];
const BRAVE_FRESHNESS = /^(?:p[dwmy]|\d{4}-\d\d-\d\dto\d{4}-\d\d-\d\d)$/;

/** Each result's text is the JSON of what was asked. The query "nothing" finds nothing. */
export function searchServices(key: string): RequestListener {
  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://search");
    const asked = request.method === "POST" ? JSON.parse(await text(request)) : Object.fromEntries(searchParams);
    const answer = (status: number, body: object): void => void response.writeHead(status).end(JSON.stringify(body));
    const hits = (count: number, field: string): object[] =>
      Array.from({ length: (asked.q ?? asked.query) === "nothing" ? 0 : count }, (_, at) => ({
        title: `Hit ${at}`,
        url: `https://example.com/${at}`,
        [field]: JSON.stringify(asked),
      }));
    switch (`${request.method} ${pathname}`) {
      case "GET /brave/res/v1/web/search": {
        const refuse = (code: string): void => answer(422, { type: "ErrorResponse", error: { code, status: 422 } });
        if (request.headers["x-subscription-token"] !== key) return refuse("SUBSCRIPTION_TOKEN_INVALID");
        if (!asked.q || !BRAVE_LANGUAGES.includes(asked.search_lang) || !BRAVE_FRESHNESS.test(asked.freshness ?? "pd"))
          return refuse("VALIDATION");
        const results = hits(Number(asked.count ?? 20), "description");
        return answer(200, { type: "search", ...(results.length > 0 && { web: { results } }) });
      }
      case "POST /tavily/search":
        if (request.headers.authorization !== `Bearer ${key}`)
          return answer(401, { detail: { error: "Unauthorized" } });
        if (!asked.query || !PERIODS.includes(asked.time_range) || asked.country?.length === 2)
          return answer(400, { detail: { error: "Invalid" } });
        return answer(200, { query: asked.query, results: hits(asked.max_results ?? 5, "content") });
      case "GET /searxng/search":
        if (!asked.q || !PERIODS.includes(asked.time_range)) return answer(400, { error: "Invalid value" });
        if (asked.format !== "json") return void response.end("<!DOCTYPE html>");
        if (asked.q === "outage") return answer(200, { results: [], unresponsive_engines: [["bing", "timeout"]] });
        return answer(200, { query: asked.q, results: hits(20, "content"), unresponsive_engines: [] });
      default:
        return answer(404, {});
    }
  }
  return (request, response) => void serve(request, response);
}
