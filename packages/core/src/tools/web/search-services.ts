// Each search service's wire format. To add one, name it in SEARCH_SERVICES and describe it here.
import { z } from "zod";
import type { SearchService } from "../../kernel/config.ts";

export interface Query {
  query: string;
  count: number;
  country?: string | undefined;
  language?: string | undefined;
  freshness?: "day" | "week" | "month" | "year" | undefined;
  date_after?: string | undefined;
  date_before?: string | undefined;
  search_lang?: string | undefined;
  ui_lang?: string | undefined;
  categories?: string | undefined;
}

export interface Hit {
  title: string;
  url: string;
  description: string;
  published?: string;
}

interface Wire {
  /** The filters that it has. The model is told of any other that it asked for. */
  filters: (keyof Query)[];
  request(
    query: Query,
    service: SearchService,
  ): {
    path: string;
    headers?: Record<string, string>;
    search?: Record<string, string | number | boolean | undefined>;
    body?: object;
  };
  hits: z.ZodType<Hit[]>;
  /** What a refusal means, where its status alone would mislead. */
  explain(status: number, body: string): string | null;
}

const text = z.string().nullish();
const KEY_REFUSED = "refused its API key";

function hit(url: string, title?: string | null, description?: string | null, published?: string | null): Hit {
  return { title: title ?? "", url, description: description ?? "", ...(published && { published }) };
}

/** Brave refuses these ISO codes. */
const BRAVE_LANGUAGES = new Map(
  Object.entries({ ja: "jp", zh: "zh-hans", "zh-cn": "zh-hans", "zh-tw": "zh-hant", pt: "pt-br", no: "nb" }),
);

function braveLanguage(written: string): string {
  const code = written.toLowerCase();
  const [language = code] = /^(?:en-gb|pt-(?:br|pt)|zh-han[st])$/.test(code) ? [code] : code.split("-");
  return BRAVE_LANGUAGES.get(code) ?? BRAVE_LANGUAGES.get(language) ?? language;
}

const brave: Wire = {
  filters: ["country", "language", "search_lang", "ui_lang", "freshness", "date_after", "date_before"],
  request({ query, count, country, freshness, date_after, date_before, ui_lang, ...rest }, { apiKey = "" }) {
    const language = rest.search_lang ?? rest.language;
    const range = `${date_after ?? "1970-01-01"}to${date_before ?? new Date().toISOString().slice(0, 10)}`;
    const search = {
      q: query,
      count,
      country: country?.toUpperCase(),
      search_lang: language && braveLanguage(language),
      ui_lang,
      freshness: (date_after ?? date_before) ? range : freshness && `p${freshness[0]}`,
      text_decorations: false,
    };
    return { path: "/res/v1/web/search", headers: { "x-subscription-token": apiKey }, search };
  },
  // With nothing found, there is no `web`.
  hits: z
    .object({
      web: z
        .object({ results: z.array(z.object({ url: z.string(), title: text, description: text, page_age: text })) })
        .optional(),
    })
    .transform(
      ({ web }) => web?.results.map((each) => hit(each.url, each.title, each.description, each.page_age)) ?? [],
    ),
  explain(status, body) {
    if (status === 401 || body.includes("SUBSCRIPTION_TOKEN_INVALID")) return KEY_REFUSED;
    return status === 422 ? "refused the query's length, country or language" : null;
  },
};

const tavily: Wire = {
  filters: ["freshness", "date_after", "date_before"],
  request: ({ query, count, freshness, date_after, date_before }, { apiKey }) => ({
    path: "/search",
    headers: { authorization: `Bearer ${apiKey}` },
    body: { query, max_results: count, time_range: freshness, start_date: date_after, end_date: date_before },
  }),
  hits: z
    .object({ results: z.array(z.object({ url: z.string(), title: text, content: text, published_date: text })) })
    .transform(({ results }) => results.map((each) => hit(each.url, each.title, each.content, each.published_date))),
  explain: (status) =>
    status === 401 ? KEY_REFUSED : [432, 433].includes(status) ? "has reached its plan's limit" : null,
};

const searxng: Wire = {
  filters: ["language", "freshness", "categories"],
  request: ({ query, language, freshness, categories }, service) => ({
    path: "/search",
    search: { q: query, format: "json", language, time_range: freshness, categories: categories ?? service.categories },
  }),
  hits: z
    .object({
      results: z.array(z.object({ url: text, title: text, content: text, publishedDate: text })),
      unresponsive_engines: z.array(z.unknown()).default([]),
    })
    // It answers 200 even when it could ask nobody, which must not pass for "nothing was found".
    .refine((answer) => answer.results.length > 0 || answer.unresponsive_engines.length === 0, {
      error: "found nothing, and some of its engines did not answer",
    })
    .transform(({ results }) =>
      results.flatMap((each) => (each.url ? hit(each.url, each.title, each.content, each.publishedDate) : [])),
    ),
  explain: (status) => (status === 403 ? "refused JSON; add json to search.formats in its settings.yml" : null),
};

export const WIRES: Record<SearchService["name"], Wire> = { brave, tavily, searxng };
