import type { Api, Model } from "@earendil-works/pi-ai";
import type { ModelApi, ModelSources } from "./types.ts";

export interface BuiltInProvider {
  api: ModelApi;
  baseUrl: string;
  /** The first that is set holds the key. Empty for a server that needs none. */
  keyVariables: string[];
  baseUrlVariable?: string;
  /** Headers that take their value from a variable, by header name. */
  headerVariables?: Record<string, string>;
  /** Ends every base URL, though the provider's own tools take the URL without it. */
  versionPath?: string;
  defaultModel?: string;
  catalog?(): Promise<Record<string, Model<Api>>>;
}

/** In the order in which a default model is looked for. */
export const BUILT_IN_PROVIDERS = new Map<string, BuiltInProvider>([
  [
    "anthropic",
    {
      api: "anthropic-messages",
      baseUrl: "https://api.anthropic.com",
      keyVariables: ["ANTHROPIC_API_KEY"],
      baseUrlVariable: "ANTHROPIC_BASE_URL",
      defaultModel: "claude-sonnet-5-6",
      catalog: async () => (await import("@earendil-works/pi-ai/providers/anthropic.models")).ANTHROPIC_MODELS,
    },
  ],
  [
    "openai",
    {
      api: "openai-responses",
      baseUrl: "https://api.openai.com/v1",
      keyVariables: ["OPENAI_API_KEY"],
      baseUrlVariable: "OPENAI_BASE_URL",
      headerVariables: { "openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID" },
      defaultModel: "gpt-6.2-sol",
      catalog: async () => (await import("@earendil-works/pi-ai/providers/openai.models")).OPENAI_MODELS,
    },
  ],
  [
    "google",
    {
      api: "google-generative-ai",
      baseUrl: "https://generativelanguage.googleapis.com/v1beta",
      keyVariables: ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
      baseUrlVariable: "GOOGLE_GEMINI_BASE_URL",
      versionPath: "/v1beta",
      defaultModel: "gemini-3.8-flash",
      catalog: async () => (await import("@earendil-works/pi-ai/providers/google.models")).GOOGLE_MODELS,
    },
  ],
  [
    "openrouter",
    {
      api: "openai-completions",
      baseUrl: "https://openrouter.ai/api/v1",
      keyVariables: ["OPENROUTER_API_KEY"],
      catalog: async () => (await import("@earendil-works/pi-ai/providers/openrouter.models")).OPENROUTER_MODELS,
    },
  ],
  ["ollama", { api: "ollama", baseUrl: "http://127.0.0.1:11434/v1", keyVariables: [], versionPath: "/v1" }],
  [
    "llamacpp",
    { api: "openai-completions", baseUrl: "http://127.0.0.1:8080/v1", keyVariables: [], versionPath: "/v1" },
  ],
]);

export const providerKeyVariables: string[] = [...BUILT_IN_PROVIDERS.values()].flatMap((each) => each.keyVariables);

export function keyFromEnv(provider: BuiltInProvider, env: ModelSources["env"]): string | undefined {
  return provider.keyVariables.map((name) => env[name]?.trim()).find(Boolean);
}

/** The model for an agent whose config names none. */
export function defaultModel(env: ModelSources["env"]): string | null {
  for (const [id, provider] of BUILT_IN_PROVIDERS) {
    if (provider.defaultModel && keyFromEnv(provider, env)) return `${id}/${provider.defaultModel}`;
  }
  return null;
}
