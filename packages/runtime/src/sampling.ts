// A caller's sampling settings, in each wire format. What a model would refuse is left out, and can be told to the caller.
import type { ThinkingLevel } from "@muster/protocol";
import { nearestThinking, resolveModel, type ResolvedModel } from "./models.ts";
import type { ModelApi, ModelSources, Sampling } from "./types.ts";

type Setting = Exclude<keyof Sampling, "max_tokens">;
type Payload = Record<string, unknown> & { options?: object; config?: object };

const AS_OPENAI = {
  temperature: "temperature",
  top_p: "top_p",
  stop: "stop",
  seed: "seed",
  presence_penalty: "presence_penalty",
  frequency_penalty: "frequency_penalty",
};

/** Most Gemini models refuse the penalties. */
const WIRE_NAMES: Record<ModelApi, Partial<Record<Setting, string>>> = {
  "openai-completions": AS_OPENAI,
  ollama: AS_OPENAI,
  "openai-responses": { temperature: "temperature", top_p: "top_p" },
  "anthropic-messages": { temperature: "temperature", top_p: "top_p", stop: "stop_sequences" },
  "google-generative-ai": { temperature: "temperature", top_p: "topP", stop: "stopSequences", seed: "seed" },
};

function claudeThinks({ model, info }: ResolvedModel, thinking: ThinkingLevel): boolean {
  return model.api === "anthropic-messages" && nearestThinking(info.thinkingLevels, thinking) !== "off";
}

function wireNameOf(setting: Setting, resolved: ResolvedModel, thinking: ThinkingLevel, all: Sampling): string | null {
  const { api, provider, reasoning, compat = {} } = resolved.model;
  const name = WIRE_NAMES[api][setting] ?? null;
  // OpenAI's reasoning models choose their own.
  if (reasoning && (api === "openai-responses" || provider === "openai")) return setting === "seed" ? name : null;
  if (setting !== "temperature" && setting !== "top_p") return name;
  const { supportsTemperature, supportsMidConvoEffort } = compat as Record<string, unknown>;
  if (supportsTemperature === false || supportsMidConvoEffort || claudeThinks(resolved, thinking)) return null;
  if (api !== "anthropic-messages") return name;
  // Claude takes one of the two, and no temperature above 1.
  return (setting === "temperature") === (all.temperature !== undefined && all.temperature <= 1) ? name : null;
}

function settingsIn(sampling: Sampling): Setting[] {
  return (Object.keys(AS_OPENAI) as Setting[]).filter((setting) => sampling[setting] !== undefined);
}

/** The settings that this model will not get. */
export async function unusedSampling(
  ref: string,
  sources: ModelSources,
  thinking: ThinkingLevel,
  sampling: Sampling,
): Promise<string[]> {
  const resolved = await resolveModel(ref, sources);
  if (typeof resolved === "string") return [];
  return settingsIn(sampling).filter((setting) => !wireNameOf(setting, resolved, thinking, sampling));
}

export function addSampling(body: unknown, resolved: ResolvedModel, thinking: ThinkingLevel, sampling: Sampling): void {
  const payload = body as Payload;
  // Ollama and Gemini each have an object for them.
  const target = (payload.options ?? payload.config ?? payload) as Payload;
  for (const setting of settingsIn(sampling)) {
    const name = wireNameOf(setting, resolved, thinking, sampling);
    if (name) target[name] = sampling[setting];
  }
}

/** Ollama cannot be made to call a tool, and neither can Claude while it thinks. */
export function requireCall(body: unknown, resolved: ResolvedModel, thinking: ThinkingLevel): void {
  const payload = body as Payload;
  const { api } = resolved.model;
  if (api === "ollama" || claudeThinks(resolved, thinking)) return;
  if (api !== "google-generative-ai") payload.tool_choice = api === "anthropic-messages" ? { type: "any" } : "required";
  else payload.config = { ...payload.config, toolConfig: { functionCallingConfig: { mode: "ANY" } } };
}
