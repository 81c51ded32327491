// Asks a server that no catalog describes what one of its models can take.
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { type Endpoint, keyHeader, serverRoot } from "./endpoint.ts";
import { Exchange } from "./transport.ts";
import type { ModelApi } from "./types.ts";

/** What is absent, the server did not say. */
export interface Discovered {
  server?: "Ollama" | "llama.cpp" | "LM Studio" | "vLLM" | undefined;
  contextWindow?: number | undefined;
  maxTokens?: number | undefined;
  images?: boolean | undefined;
  tools?: boolean | undefined;
  /** A "switch" is on or off. "levels" are low, medium and high, and never off. */
  thinking?: "switch" | "levels" | undefined;
}

/** A server of one's own is restarted with other settings, and is cheap to ask. */
const FRESH_MS = { own: 5000, hosted: 300_000 };
/** How long a caller waits for a server that has never answered, and for one whose last answer can serve. */
const WAIT_MS = { first: 5000, again: 500 };
/** An answer that comes after its callers have gone on serves the next ones. */
const ASK_MS = 30_000;

interface Entry {
  known: Discovered | null;
  freshUntil: number;
  /** Set while the server is being asked. Settles when callers should wait no longer. */
  wait?: Promise<unknown> | undefined;
  silent?: boolean;
}

const entries = new LRUCache<string, Entry>({ max: 1000 });

/** Never throws. A server that is down keeps its last answer, and is asked again the next time. Null if there is none. */
export async function discover(endpoint: Endpoint, api: ModelApi, id: string): Promise<Discovered | null> {
  const key = JSON.stringify([endpoint, api, id]);
  const entry = entries.get(key) ?? { known: null, freshUntil: 0 };
  if (performance.now() < entry.freshUntil) return entry.known;
  entries.set(key, entry);
  entry.wait ??= new Promise((resolve) => {
    const timer = setTimeout(resolve, entry.silent ? 0 : entry.known ? WAIT_MS.again : WAIT_MS.first);
    void refresh(entry, endpoint, api, id).finally(() => {
      clearTimeout(timer);
      entry.wait = undefined;
      resolve(undefined);
    });
  });
  await entry.wait;
  return entry.known;
}

async function refresh(entry: Entry, endpoint: Endpoint, api: ModelApi, id: string): Promise<void> {
  const signal = AbortSignal.timeout(ASK_MS);
  const headers = { ...keyHeader(api, endpoint.apiKey), ...endpoint.headers, "content-type": "application/json" };
  const ask: Ask = (url, { body, guess } = {}) => request(url, headers, { body: JSON.stringify(body), guess, signal });
  try {
    entry.known = await identify(ask, endpoint.baseUrl, api, id);
    entry.freshUntil = performance.now() + (entry.known.server ? FRESH_MS.own : FRESH_MS.hosted);
  } catch {
    // The model's own request will meet the same fault, and report it.
  }
  entry.silent = signal.aborted;
}

/** `guess` is for a path that most servers lack, and may refuse in any way. */
type Ask = (url: string, options?: { body?: object; guess?: true }) => Promise<{ ok: boolean; text: string }>;

/** Throws if the server may answer otherwise in a moment. */
async function request(
  url: string,
  headers: Record<string, string>,
  { body, guess, signal }: { body: string | undefined; guess: true | undefined; signal: AbortSignal },
): ReturnType<Ask> {
  using exchange = new Exchange(headers, ASK_MS, ASK_MS);
  const response = await exchange.fetch(url, { method: body ? "POST" : "GET", body, signal });
  const text = await response.text();
  // 501 is how some servers say that they have no such route.
  if (!guess && (response.status === 429 || (response.status >= 500 && response.status !== 501)))
    throw new Error(`${url} answered ${response.status}`);
  return { ok: response.ok, text: text };
}

function read<T>(schema: z.ZodType<T>, { text }: { text: string }): T | undefined {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** One odd field must not cost the others. */
const maybe = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> => schema.optional().catch(undefined);
const tokens = maybe(z.int().positive());
const [word, words, flag] = [maybe(z.string()), maybe(z.array(z.string())), maybe(z.boolean())];

const listSchema = z.object({
  data: z.array(
    z.object({
      id: word,
      owned_by: word,
      // In turn: vLLM and SGLang, OpenRouter and Together, Groq, LM Studio, llama.cpp.
      max_model_len: tokens,
      context_length: tokens,
      context_window: tokens,
      loaded_context_length: tokens,
      meta: maybe(z.object({ n_ctx: tokens })),
      type: word,
      architecture: maybe(z.object({ input_modalities: words })),
      supported_parameters: words,
      top_provider: maybe(z.object({ max_completion_tokens: tokens })),
    }),
  ),
});

async function identify(ask: Ask, baseUrl: string, api: ModelApi, id: string): Promise<Discovered> {
  const root = serverRoot(baseUrl);
  const shown = api === "ollama" && (await askOllama(ask, root, id));
  if (shown) return shown;

  const answer = await ask(api === "anthropic-messages" ? `${baseUrl}/v1/models` : `${baseUrl}/models`);
  if (!answer.ok) return {};
  const models = read(listSchema, answer)?.data ?? [];
  const listed = models.find((each) => each.id === id);
  // With one model loaded, llama.cpp answers to any name.
  if (models[0]?.owned_by === "llamacpp")
    return { contextWindow: (listed ?? models[0]).meta?.n_ctx, ...(await askLlamaCpp(ask, root, id)) };

  const contextWindow = listed?.max_model_len ?? listed?.context_length ?? listed?.context_window;
  if (listed && contextWindow) {
    return {
      server: listed.owned_by === "vllm" ? "vLLM" : undefined,
      contextWindow,
      maxTokens: listed.top_provider?.max_completion_tokens,
      images: listed.architecture?.input_modalities?.includes("image"),
      tools: listed.supported_parameters?.includes("tools"),
      thinking: listed.supported_parameters?.includes("reasoning") ? "switch" : undefined,
    };
  }
  // Other servers imitate Ollama's API in part, but not its greeting.
  if ((await ask(`${root}/`, { guess: true })).text === "Ollama is running")
    return (await askOllama(ask, root, id)) ?? {};
  const studio = read(listSchema, await ask(`${root}/api/v0/models`, { guess: true }))?.data.find(
    (each) => each.id === id,
  );
  // Its window is chosen when the model is loaded, and is unknown until then.
  return studio
    ? { server: "LM Studio", contextWindow: studio.loaded_context_length, images: studio.type === "vlm" }
    : {};
}

const propsSchema = z.object({
  default_generation_settings: maybe(z.object({ n_ctx: tokens })),
  modalities: maybe(z.object({ vision: flag })),
  chat_template: word,
  chat_template_caps: maybe(z.object({ supports_tools: flag })),
});

async function askLlamaCpp(ask: Ask, root: string, id: string): Promise<Discovered> {
  // A router of several models would load the one that is asked about.
  const props = read(propsSchema, await ask(`${root}/props?model=${encodeURIComponent(id)}&autoload=false`));
  const contextWindow = props?.default_generation_settings?.n_ctx;
  const reads = (variable: string): boolean => props?.chat_template?.includes(variable) ?? false;
  return {
    server: "llama.cpp",
    ...(contextWindow && { contextWindow }),
    images: props?.modalities?.vision,
    tools: props?.chat_template_caps?.supports_tools,
    thinking: reads("enable_thinking") ? "switch" : reads("reasoning_effort") ? "levels" : undefined,
  };
}

/** Ollama takes memory for the whole window at once, and the most that a model was trained for is often too much. */
export const OLLAMA_WINDOW = 32_768;

const showSchema = z.object({
  error: word,
  capabilities: words,
  parameters: word,
  remote_host: word,
  details: maybe(z.object({ family: word })),
  model_info: maybe(z.record(z.string(), z.unknown())),
});

/** Null if the server is not Ollama. */
async function askOllama(ask: Ask, root: string, id: string): Promise<Discovered | null> {
  const shown = read(showSchema, await ask(`${root}/api/show`, { body: { model: id } }));
  if (!shown?.details) return /^model .* not found/.test(shown?.error ?? "") ? { server: "Ollama" } : null;
  const { capabilities, model_info: info = {} } = shown;
  const trained = tokens.parse(info[`${String(info["general.architecture"])}.context_length`]);
  const inModelfile = tokens.parse(Number(/^num_ctx\s+(\d+)/m.exec(shown.parameters ?? "")?.[1]));
  const inCloud = shown.remote_host !== undefined || new URL(root).hostname === "ollama.com";
  const wanted = inModelfile ?? (inCloud ? trained : undefined) ?? OLLAMA_WINDOW;
  const thinks = shown.details.family === "gptoss" ? "levels" : "switch";
  return {
    server: "Ollama",
    contextWindow: Math.min(wanted, trained ?? wanted),
    images: capabilities?.includes("vision"),
    tools: capabilities?.includes("tools"),
    thinking: capabilities?.includes("thinking") ? thinks : undefined,
  };
}
