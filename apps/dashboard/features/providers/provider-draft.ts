import type { ConfigDocument, ListedModel, ProviderStatus } from "@muster/protocol";

/** What the form holds. An empty address or key leaves the stored one as it is. */
export type ProviderDraft = Record<"id" | "baseUrl" | "api" | "apiKey" | "model" | "images" | "thinking", string>;

const NAMES: Record<string, string> = {
  anthropic: "Anthropic",
  openai: "OpenAI",
  google: "Google",
  openrouter: "OpenRouter",
  ollama: "Ollama",
  llamacpp: "llama.cpp",
};

export function providerName({ id, builtIn }: ProviderStatus): string {
  return (builtIn && NAMES[id]) || id;
}

/** What the provider's block says of a model: "true", "false", or "" where it is silent. */
export function traitsOf(
  provider: ProviderStatus | undefined,
  model: string,
): Pick<ProviderDraft, "images" | "thinking"> {
  const listed = provider?.listed.find(({ id }) => id === model.trim());
  return { images: String(listed?.images ?? ""), thinking: String(listed?.thinking ?? "") };
}

export function draftFor(provider: ProviderStatus | undefined): ProviderDraft {
  const model = provider?.suggestedModel ?? "";
  return {
    id: provider?.id ?? "",
    baseUrl: (provider?.configured && provider.baseUrl) || "",
    api: provider ? "" : "openai-completions",
    apiKey: "",
    model,
    ...traitsOf(provider, model),
  };
}

/** A merge patch on the provider's block. */
export function settingsOf({ baseUrl, api, apiKey }: ProviderDraft, known: ProviderStatus | undefined): ConfigDocument {
  // The address that is shown may come from a variable, which must stay in the config.
  const address = baseUrl === draftFor(known).baseUrl ? "" : baseUrl;
  const given = Object.entries({ baseUrl: address, api, apiKey }).map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(given.filter(([, value]) => value));
}

/** Undefined if it says nothing new. */
export function modelOf(draft: ProviderDraft, known: ProviderStatus | undefined): ListedModel | undefined {
  const stored = draftFor(known);
  const id = draft.model.trim();
  if (!id || (id === stored.model && draft.images === stored.images && draft.thinking === stored.thinking))
    return undefined;
  const flag = (text: string): boolean | null => (text ? text === "true" : null);
  return { id, images: flag(draft.images), thinking: flag(draft.thinking) };
}

/** What to add to a config file. The key stays out of it, behind a variable. */
export function snippetOf(draft: ProviderDraft, known: ProviderStatus | undefined, asDefault: boolean): string {
  const name = draft.id.trim().toLowerCase() || "local";
  const variable = `${name.toUpperCase().replaceAll(/\W/g, "_")}_API_KEY`;
  const apiKey = draft.apiKey || known?.credential === "missing" ? `\${${variable}}` : "";
  const model = modelOf(draft, known);
  const input = { true: ["text", "image"], false: ["text"] }[draft.images];
  const models = model && [{ id: model.id, input, reasoning: model.thinking ?? undefined }];
  return JSON.stringify(
    {
      models: { providers: { [name]: { ...settingsOf({ ...draft, apiKey }, known), models } } },
      ...(asDefault && { agents: { defaults: { model: { primary: `${name}/${draft.model.trim()}` } } } }),
    },
    null,
    2,
  );
}
