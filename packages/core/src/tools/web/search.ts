import { MusterError } from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import type { SearchService, WebConfig } from "../../kernel/config.ts";
import type { App } from "../../kernel/context.ts";
import { fillSettings, noteConfigUse } from "../../secrets/placeholders.ts";
import { reaching, readBody } from "./http.ts";
import { type Hit, type Query, WIRES } from "./search-services.ts";

export interface Found {
  provider: string;
  results: Hit[];
  /** The filters that were asked for, and that this service lacks. */
  ignored: string[];
}

const MAX_ANSWER_BYTES = 2_000_000;

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** The address is an admin's, so it may be private. An error repeats nothing of an answer, which could echo the key. */
async function ask(app: App, written: SearchService, query: Query, signal: AbortSignal): Promise<Found> {
  const { name, baseUrl } = written;
  const service = fillSettings(app, written, baseUrl);
  if (typeof service === "string") throw new MusterError("tool_error", `${name}: ${service}`);
  noteConfigUse(app, "web_search", written, baseUrl);
  const wire = WIRES[name];
  const { path, headers, search = {}, body } = wire.request({ language: service.language, ...query }, service);
  const url = new URL(baseUrl + path);
  for (const [key, value] of Object.entries(search)) if (value !== undefined) url.searchParams.set(key, String(value));
  const response = await fetch(url, {
    signal,
    redirect: "manual",
    headers: { accept: "application/json", ...(body && { "content-type": "application/json" }), ...headers },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  const answer = (await readBody(response.body, () => MAX_ANSWER_BYTES)).bytes.toString();
  const { status } = response;
  if (!response.ok) {
    const why = wire.explain(status, answer) ?? (status === 429 ? "has had too many requests" : "failed");
    throw new MusterError("tool_error", `${name} ${why} (HTTP ${status}).`);
  }
  const { data, error } = wire.hits.safeParse(parseJson(answer));
  if (error) {
    const why = error.issues.find(({ code }) => code === "custom")?.message ?? "did not answer with search results";
    throw new MusterError("tool_error", `${name} ${why}.`);
  }
  const results = app.secrets
    .value(data.slice(0, query.count))
    .map((each) => ({ ...each, title: headOf(each.title, 300), description: headOf(each.description, 1500) }));
  const known: string[] = ["query", "count", ...wire.filters];
  return { provider: name, results, ignored: Object.keys(query).filter((key) => !known.includes(key)) };
}

/** Asks each service in turn, until one answers. */
export async function search(app: App, config: WebConfig["search"], query: Query, signal: AbortSignal): Promise<Found> {
  const failures: string[] = [];
  for (const service of config.services) {
    try {
      const terms = { seconds: config.timeoutSeconds, signal };
      return await reaching(service.name, terms, (within) => ask(app, service, query, within));
    } catch (error) {
      if (signal.aborted || !(error instanceof MusterError)) throw error;
      failures.push(error.message);
    }
  }
  throw new MusterError("tool_error", failures.join(" "));
}
