import type { Api, Model } from "@earendil-works/pi-ai";
import { type ModelInfo, THINKING_LEVELS, type ThinkingLevel } from "@muster/protocol";
import { discover, type Discovered, OLLAMA_WINDOW } from "./discovery.ts";
import { type Endpoint, findEndpoint, serverRoot } from "./endpoint.ts";
import { BUILT_IN_PROVIDERS } from "./providers.ts";
import type { ModelApi, ModelSources, ProviderConfig } from "./types.ts";

export type ModelFacts = Omit<ModelInfo, "aliases">;

export interface ResolvedModel {
  model: Model<ModelApi>;
  endpoint: Endpoint;
  info: ModelFacts;
}

/** For the one wire format that must name a limit even where none is known. Every current Claude model takes it. */
const ASSUMED_MAX_TOKENS = 32_000;
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
/** Only the request fields that every OpenAI-compatible server knows. */
const PLAIN_COMPLETIONS = { supportsStore: false, supportsDeveloperRole: false, maxTokensField: "max_tokens" };
/** llama.cpp hands these to the model's chat template. */
const TEMPLATE_THINKING = {
  thinkingFormat: "chat-template",
  chatTemplateKwargs: {
    enable_thinking: { $var: "thinking.enabled" },
    reasoning_effort: { $var: "thinking.effort", omitWhenOff: true },
  },
};

interface Place {
  provider: string;
  id: string;
  config: ProviderConfig | undefined;
  endpoint: Endpoint;
}

function locate(ref: string, sources: ModelSources): Place | string {
  const [, provider, id] = /^([^/]+)\/(.+)$/.exec(ref) ?? [];
  if (!provider || !id) return `"${ref}" is not a model reference. Write it as provider/model, such as ollama/qwen3.`;
  const config = Object.hasOwn(sources.providers, provider) ? sources.providers[provider] : undefined;
  const endpoint = findEndpoint(provider, config, sources.env);
  return typeof endpoint === "string" ? endpoint : { provider, id, config, endpoint };
}

/** Why the model cannot be used, as a sentence. Makes no request. */
export function referenceProblem(ref: string, sources: ModelSources): string | null {
  const place = locate(ref, sources);
  return typeof place === "string" ? place : null;
}

/**
 * Lays the config over what the server tells, over the catalog, over cautious defaults. Returns the model or, as a
 * sentence, why there is none.
 */
export async function resolveModel(ref: string, sources: ModelSources): Promise<ResolvedModel | string> {
  const place = locate(ref, sources);
  if (typeof place === "string") return place;
  const { provider, id, config, endpoint } = place;
  const builtIn = BUILT_IN_PROVIDERS.get(provider);
  const catalog = (await builtIn?.catalog?.()) ?? {};
  const namesake = Object.hasOwn(catalog, id) ? catalog[id] : undefined;
  const own = config?.models.find((each) => each.id === id);
  const { api, told } = await findWire(place, own?.api ?? config?.api, namesake);
  // People give a local model a hosted one's name, for programs that insist on it.
  const listed = told.server ? undefined : namesake;

  const sameWire = listed?.api === api ? listed : undefined;
  const plain = api === "openai-completions" && !listed && (endpoint.custom || !builtIn?.catalog);
  const usualWindow = api === "ollama" ? OLLAMA_WINDOW : null;
  const contextWindow = own?.contextWindow ?? told.contextWindow ?? listed?.contextWindow ?? usualWindow;
  const maxTokens = own?.maxTokens ?? told.maxTokens ?? listed?.maxTokens ?? null;
  const images = told.images ?? listed?.input.includes("image");
  const baseUrl = (!endpoint.custom && sameWire?.baseUrl) || endpoint.baseUrl;
  const model = {
    ...sameWire,
    thinkingLevelMap: sameWire?.thinkingLevelMap ?? unlistedLevels(id, api, told),
    id,
    provider,
    api,
    name: own?.name ?? listed?.name ?? id,
    baseUrl: api === "ollama" ? serverRoot(baseUrl) : baseUrl,
    reasoning: own?.reasoning ?? listed?.reasoning ?? told.thinking !== undefined,
    input: own?.input ?? (images ? ["text", "image"] : ["text"]),
    // Zero turns off pi's fitting of the reply to the window, which leaves a small window one token to answer in.
    contextWindow: api === "ollama" ? contextWindow : 0,
    maxTokens: maxTokens ?? ASSUMED_MAX_TOKENS,
    cost: { ...FREE, ...listed?.cost, ...(own?.cost && { tiers: undefined, ...own.cost }) },
    compat: {
      ...(plain && PLAIN_COMPLETIONS),
      ...(told.server === "llama.cpp" && told.thinking && TEMPLATE_THINKING),
      ...sameWire?.compat,
      ...own?.compat,
    },
  } as Model<ModelApi>;
  const info: ModelFacts = {
    model: ref,
    name: model.name,
    contextWindow,
    maxTokens,
    reasoning: model.reasoning,
    thinkingLevels: await thinkingLevelsOf(model),
    input: model.input,
    tools: (own?.compat?.supportsTools ?? told.tools) !== false,
    server: told.server ?? null,
    // Ollama takes its window from each request.
    serverWindow: api === "ollama" ? null : (told.contextWindow ?? null),
  };
  return { model, endpoint, info };
}

/** The wire format, and what the server tells of the model, unless it is the hosted service that a catalog describes. */
async function findWire(
  { provider, id, endpoint }: Place,
  chosen: ModelApi | undefined,
  listed: Model<Api> | undefined,
): Promise<{ api: ModelApi; told: Discovered }> {
  const builtIn = BUILT_IN_PROVIDERS.get(provider);
  // A model that OpenAI does not have, at a URL that is not OpenAI's, is on a server that only imitates it.
  const usualApi = provider === "openai" && endpoint.custom && !listed ? "openai-completions" : builtIn?.api;
  const listedApi = endpoint.custom ? undefined : (listed?.api as ModelApi | undefined);
  const api = chosen ?? listedApi ?? usualApi ?? "openai-completions";
  const mayTell = endpoint.custom ? api !== "google-generative-ai" : !listed && !builtIn?.defaultModel;
  const told = mayTell ? await discover(endpoint, api, id) : null;
  if (!told) return { api, told: {} };
  // Whatever the config says: Ollama's other APIs cut a long prompt, and no request can tell them not to.
  if (told.server === "Ollama") return { api: "ollama", told };
  // Under Ollama's name there may be a proxy that passes on /v1 alone.
  return { api: api === "ollama" && !chosen ? "openai-completions" : api, told };
}

/** Null marks a level that the model lacks. */
function unlistedLevels(id: string, api: ModelApi, told: Discovered): Model<Api>["thinkingLevelMap"] {
  if (told.thinking === "levels") return { off: null, minimal: null, low: "low", medium: "medium", high: "high" };
  // Gemini Pro refuses not to think, which the catalog does not say of 2.5.
  if (api === "google-generative-ai" && id.includes("-pro"))
    return { off: null, minimal: id.includes("2.5") ? "minimal" : null };
  return undefined;
}

async function thinkingLevelsOf(model: Model<ModelApi>): Promise<ThinkingLevel[]> {
  if (!model.reasoning) return ["off"];
  const supported = (await import("@earendil-works/pi-ai/models")).getSupportedThinkingLevels(model);
  return THINKING_LEVELS.filter((level) => supported.includes(level));
}

/** The level itself if the model has it, else the next above, else its highest. So "off" is its lowest. */
export function nearestThinking(levels: ThinkingLevel[], asked: ThinkingLevel): ThinkingLevel {
  const rank = THINKING_LEVELS.indexOf(asked);
  return levels.find((level) => THINKING_LEVELS.indexOf(level) >= rank) ?? levels.at(-1) ?? asked;
}

/** Null for a model that cannot be used. Loads no provider SDK. */
export async function describeModel(ref: string, sources: ModelSources): Promise<ModelFacts | null> {
  const resolved = await resolveModel(ref, sources);
  return typeof resolved === "string" ? null : resolved.info;
}
