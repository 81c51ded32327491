import type { ProviderConfig } from "@muster/runtime";
import { skeletonOf, spellOut } from "@muster/sandbox/look-alike";
import type { DefaultsBlock, ModelChoice } from "./agent-schema.ts";
import { configError, type Path, type Warn } from "./config-error.ts";
import type { ConfigFile } from "./config-schema.ts";
import { field, type Located } from "./spellings.ts";

export interface ModelNames {
  providers: Record<string, ProviderConfig>;
  aliases: Map<string, string>;
  warn: Warn;
}

/** Splits at the first slash only. The provider's name has no case; the model's own name keeps its. */
function fullReference(reference: string): string | undefined {
  const [, provider, model] = /^([^\s/]+)\/(\S.*)$/.exec(reference) ?? [];
  return provider && `${provider.toLowerCase()}/${model}`;
}

/** OpenClaw takes a key such as `GROQ_API_KEY` for the name of a variable. */
export function variableNamedBy(apiKey: unknown): string | undefined {
  return typeof apiKey === "string" ? /^(?:env:)?([A-Z][A-Z\d_]*_(?:KEY|TOKEN))$/.exec(apiKey)?.[1] : undefined;
}

export function resolveModelNames(file: ConfigFile, defaults: Located<DefaultsBlock>[], warn: Warn): ModelNames {
  if (file.models?.mode === "replace") warn(["models", "mode"], "ignored; the built-in providers stay available");
  const providers: Record<string, ProviderConfig> = {};
  for (const [name, provider] of Object.entries(file.models?.providers ?? {})) {
    const id = name.toLowerCase();
    if (Object.hasOwn(providers, id)) throw configError(["models", "providers", name], `"${id}" is defined twice`);
    providers[id] = provider;
    const variable = variableNamedBy(provider.apiKey);
    if (variable && provider.api !== "ollama")
      warn(
        ["models", "providers", name, "apiKey"],
        `is sent as it is written; for the variable, write \${${variable}}`,
      );
  }

  const aliases = new Map<string, string>();
  for (const { path, value } of field(defaults, "models")) {
    for (const [written, { alias }] of Object.entries(value)) {
      if (alias === undefined) continue;
      const reference = fullReference(written);
      if (!reference) throw configError([...path, written], "expected provider/model");
      const taken = aliases.get(alias.toLowerCase()) ?? reference;
      if (taken !== reference) throw configError([...path, written, "alias"], `"${alias}" already means ${taken}`);
      aliases.set(alias.toLowerCase(), reference);
    }
  }
  return { providers, aliases, warn };
}

/** A model need not be listed, so one that just misses its entry would quietly go without its window and its prices. */
function warnOfNearMiss(reference: string, at: Path, { providers, warn }: ModelNames): void {
  const listed = Object.entries(providers).flatMap(([name, { models }]) => models.map(({ id }) => `${name}/${id}`));
  const shape = (text: string): string => skeletonOf(text).replace(/\.$/, "");
  const near = listed.includes(reference) ? undefined : listed.find((each) => shape(each) === shape(reference));
  if (near)
    warn(at, `${spellOut(reference)} differs from the listed ${spellOut(near)}, whose settings do not apply to it`);
}

/** A model's bare name will do if exactly one provider lists it. */
function listedAs(id: string, { providers }: ModelNames): string | undefined {
  const [only, other] = Object.entries(providers).filter(([, { models }]) => models.some((model) => model.id === id));
  return only && !other ? `${only[0]}/${id}` : undefined;
}

/** A choice of model as full references. Undefined parts are left to the next, more general choice. */
export function resolveModelChoice(
  { path, value }: Located<ModelChoice>,
  names: ModelNames,
): Located<{ primary: string | undefined; fallbacks: string[] }> {
  const resolve = (written: string, at: Path): string => {
    const reference = names.aliases.get(written.toLowerCase()) ?? fullReference(written) ?? listedAs(written, names);
    if (!reference) throw configError(at, `${JSON.stringify(written)} is neither provider/model nor an alias`);
    warnOfNearMiss(reference, at, names);
    return reference;
  };
  if (typeof value === "string") return { path, value: { primary: resolve(value, path), fallbacks: [] } };
  const fallbacks = (value.fallbacks ?? []).map((written, index) => resolve(written, [...path, "fallbacks", index]));
  return { path, value: { primary: value.primary && resolve(value.primary, [...path, "primary"]), fallbacks } };
}
