import { describeProviders, findEndpoint } from "./endpoint.ts";
import { describeModel, type ModelFacts } from "./models.ts";
import { BUILT_IN_PROVIDERS } from "./providers.ts";
import type { ModelSources } from "./types.ts";

/** The models that the providers list, and those in `named`, if their provider has a URL and a key. */
export async function knownModels(sources: ModelSources, named: string[]): Promise<ModelFacts[]> {
  const listed = await Promise.all(describeProviders(sources).map(({ id }) => listedBy(id, sources)));
  const references = [...new Set([...listed.flat(), ...named])].toSorted();
  const found = await Promise.all(references.map((model) => describeModel(model, sources)));
  return found.filter((each) => each !== null);
}

async function listedBy(provider: string, { providers, env }: ModelSources): Promise<string[]> {
  const config = providers[provider];
  const endpoint = findEndpoint(provider, config, env);
  if (typeof endpoint === "string") return [];
  // Another URL under a built-in provider's name need not serve that provider's catalog.
  const catalog = endpoint.custom ? undefined : await BUILT_IN_PROVIDERS.get(provider)?.catalog?.();
  const ids = [...(config?.models.map(({ id }) => id) ?? []), ...Object.keys(catalog ?? {})];
  return ids.map((id) => `${provider}/${id}`);
}
