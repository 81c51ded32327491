import { BUILT_IN_PROVIDERS, type BuiltInProvider, keyFromEnv } from "./providers.ts";
import type { ModelApi, ModelSources, ProviderConfig } from "./types.ts";

/** Where one provider's requests go, and the only credentials that go with them. */
export interface Endpoint {
  baseUrl: string;
  /** The URL came from the config or the environment, so it may not be the provider's own service. */
  custom: boolean;
  apiKey: string | undefined;
  /** With names in lower case. */
  headers: Record<string, string>;
}

/** Returns the endpoint or, as a sentence, why there is none. */
export function findEndpoint(
  id: string,
  config: ProviderConfig | undefined,
  env: ModelSources["env"],
): Endpoint | string {
  if (config?.problem) return config.problem;
  const builtIn = BUILT_IN_PROVIDERS.get(id);
  const givenUrl = config?.baseUrl || (builtIn?.baseUrlVariable && env[builtIn.baseUrlVariable]?.trim());
  const url = givenUrl || builtIn?.baseUrl;
  if (!url) {
    const known = [...BUILT_IN_PROVIDERS.keys()].join(", ");
    return `Unknown provider "${id}". Set models.providers.${id}.baseUrl in the config, or use one of ${known}.`;
  }
  const parsed = URL.parse(url);
  if (parsed?.protocol !== "http:" && parsed?.protocol !== "https:") {
    const setting = config?.baseUrl ? `models.providers.${id}.baseUrl` : builtIn?.baseUrlVariable;
    return `${setting} must be a URL that starts with http:// or https://.`;
  }

  const apiKey = config?.apiKey?.trim() || (builtIn && keyFromEnv(builtIn, env));
  const headers = extraHeaders(builtIn, config, env);
  const variable = builtIn?.keyVariables.join(" or ");
  if (variable && !apiKey && !givenUrl && !headers.authorization) {
    return `Provider "${id}" has no API key. Set ${variable} and restart, or set models.providers.${id}.apiKey in the config.`;
  }
  const baseUrl = url.replace(/(?<!\/)\/+$/, "") + (parsed.pathname === "/" ? (builtIn?.versionPath ?? "") : "");
  return { baseUrl, custom: Boolean(givenUrl) && baseUrl !== builtIn?.baseUrl, apiKey, headers };
}

function extraHeaders(
  builtIn: BuiltInProvider | undefined,
  config: ProviderConfig | undefined,
  env: ModelSources["env"],
): Record<string, string> {
  const fromEnv = Object.entries(builtIn?.headerVariables ?? {}).map(([name, variable]) => [name, env[variable]]);
  const fromConfig = Object.entries(config?.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  return Object.fromEntries([...fromEnv, ...fromConfig].filter(([, value]) => value));
}

/** Where a server's own API is, beside its OpenAI-style one. */
export function serverRoot(baseUrl: string): string {
  return baseUrl.replace(/\/(v1|api)$/, "");
}

export function keyHeader(api: ModelApi, apiKey: string | undefined): Record<string, string> {
  if (!apiKey) return {};
  if (api === "anthropic-messages") return { "x-api-key": apiKey };
  if (api === "google-generative-ai") return { "x-goog-api-key": apiKey };
  return { authorization: `Bearer ${apiKey}` };
}

export interface ProviderDescription {
  id: string;
  builtIn: boolean;
  baseUrl: string | null;
  problem: string | null;
  suggestedModel: string | null;
}

/** The built-in providers and the configured ones. Makes no request. */
export function describeProviders({ providers, env }: ModelSources): ProviderDescription[] {
  return Array.from(new Set([...BUILT_IN_PROVIDERS.keys(), ...Object.keys(providers)]), (id) => {
    const builtIn = BUILT_IN_PROVIDERS.get(id);
    const endpoint = findEndpoint(id, providers[id], env);
    const found =
      typeof endpoint === "string"
        ? { baseUrl: builtIn?.baseUrl ?? null, problem: endpoint }
        : { baseUrl: endpoint.baseUrl, problem: null };
    return {
      id,
      builtIn: !!builtIn,
      ...found,
      suggestedModel: providers[id]?.models[0]?.id ?? builtIn?.defaultModel ?? null,
    };
  });
}
