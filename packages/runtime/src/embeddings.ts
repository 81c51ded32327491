// Embeddings in OpenAI's wire format, which Gemini, Ollama, llama.cpp and most hosted services also serve.
import { z } from "zod";
import { type Endpoint, findEndpoint } from "./endpoint.ts";
import type { ModelSources } from "./types.ts";

/** Each provider's usual model. */
const USUAL: Record<string, string> = {
  openai: "text-embedding-3-small",
  google: "gemini-embedding-001",
  ollama: "nomic-embed-text",
};
/** US dollars for a million tokens. */
const PRICES: Record<string, number> = {
  "openai/text-embedding-3-small": 0.02,
  "openai/text-embedding-3-large": 0.13,
  "google/gemini-embedding-001": 0.15,
};

const answerSchema = z.object({
  data: z.array(z.object({ index: z.int().default(0), embedding: z.array(z.number()).min(1) })),
  usage: z.object({ prompt_tokens: z.int32().nonnegative().optional() }).nullish(),
});

export interface Embedder {
  /** `provider/model`. */
  ref: string;
  price: number;
  /** `tokens` is null if the provider does not tell. */
  embed(texts: string[], signal: AbortSignal): Promise<{ vectors: number[][]; tokens: number | null }>;
}

/**
 * With the provider "auto", the chat model's own if it is a hosted service with embeddings, since that reads the memory
 * already. Null if there is none to use, and a sentence if the one that is named cannot be.
 */
export function findEmbedder(
  chosen: { provider: string; model: string | null },
  chatModel: string | null,
  { providers, env }: ModelSources,
): Embedder | string | null {
  const isAuto = chosen.provider === "auto";
  const named = isAuto ? chatModel?.split("/")[0] : chosen.provider;
  const provider = named === "gemini" && !providers.gemini ? "google" : named;
  if (!provider || provider === "none") return null;
  const endpoint = findEndpoint(provider, providers[provider], env);
  if (isAuto && (typeof endpoint === "string" || endpoint.custom || !PRICES[`${provider}/${USUAL[provider]}`]))
    return null;
  if (typeof endpoint === "string") return endpoint;
  const model = chosen.model ?? USUAL[provider];
  if (!model) return `Set memory.search.model to one of the embedding models of "${provider}".`;
  const ref = `${provider}/${model}`;
  const price = providers[provider]?.models.find(({ id }) => id === model)?.cost?.input ?? PRICES[ref] ?? 0;
  const url = `${endpoint.baseUrl}${provider === "google" ? "/openai" : ""}/embeddings`;
  return { ref, price, embed: (input, signal) => request(url, endpoint, { model, input }, signal) };
}

async function request(
  url: string,
  { apiKey, headers }: Endpoint,
  body: { model: string; input: string[] },
  signal: AbortSignal,
): ReturnType<Embedder["embed"]> {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...(apiKey && { authorization: `Bearer ${apiKey}` }), ...headers },
    body: JSON.stringify(body),
    redirect: "error",
    signal,
  });
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${(await response.text()).slice(0, 300)}`);
  const { data: answer } = answerSchema.safeParse(await response.json());
  if (answer?.data.length !== body.input.length) throw new Error("its answer does not have a vector for each text");
  const vectors = answer.data.toSorted((a, b) => a.index - b.index).map(({ embedding }) => embedding);
  return { vectors, tokens: answer.usage?.prompt_tokens ?? null };
}
