import { findEndpoint, type ModelSources, type ProviderConfig } from "@muster/runtime";
import type { AgentConfig, McpServerConfig } from "../kernel/config.ts";
import { type App, perApp } from "../kernel/context.ts";
import { formatTarget, targetOf } from "../kernel/network.ts";
import { noteUse, openSecrets, secretsOf, type SecretUser, whyNotSent } from "./store.ts";

/** It needs no escape in a URL, a header, JSON or a shell. It is worth nothing without the proxy, so it need not be secret. */
export const PLACEHOLDERS = /muster-secret-(\w+)-placeholder/g;

export function placeholderOf(name: string): string {
  return `muster-secret-${name}-placeholder`;
}

export function secretsNamedIn(value: unknown): string[] {
  return [...new Set(Array.from(JSON.stringify(value).matchAll(PLACEHOLDERS), ([, name = ""]) => name))];
}

/** Settings with each placeholder filled in or, as a sentence, why one cannot be. `url` is null for a program's variables. */
export function fillSettings<Settings extends object>(
  app: App,
  settings: Settings,
  url: string | null,
): Settings | string {
  const secrets = openSecrets(app);
  const names = secretsNamedIn(settings);
  for (const name of names) {
    const secret = secrets.get(name);
    if (!secret) return `There is no secret ${name}. Add it on the dashboard, or with: muster secrets set ${name}`;
    const why = url !== null && whyNotSent(secret, new URL(url));
    if (why) return why;
  }
  if (names.length === 0) return settings;
  const escaped = (_: string, name: string): string => JSON.stringify(secrets.get(name)?.value).slice(1, -1);
  return JSON.parse(JSON.stringify(settings).replace(PLACEHOLDERS, escaped)) as Settings;
}

/** Kept for as long as the config and the secrets are, since what is learnt of a provider is kept by its settings. */
const filledOf = perApp(() => new WeakMap<object, { secrets: object; filled: ModelSources["providers"] }>());

/** A provider whose secret is missing, or is not for its address, gets a `problem` and no request. */
export function fillProviders(app: App, providers: ModelSources["providers"]): ModelSources["providers"] {
  const [secrets, known] = [openSecrets(app), filledOf(app).get(providers)];
  if (known?.secrets === secrets) return known.filled;
  const entries = Object.entries(providers).map(([id, provider]): [string, ProviderConfig] => {
    const endpoint = findEndpoint(id, provider, app.env);
    const whole = typeof endpoint === "string" ? provider : fillSettings(app, provider, endpoint.baseUrl);
    return [id, typeof whole === "string" ? { ...provider, problem: `Provider "${id}": ${whole}` } : whole];
  });
  const filled = Object.fromEntries(entries);
  filledOf(app).set(providers, { secrets, filled });
  return filled;
}

export function fillMcpServer(app: App, server: McpServerConfig): McpServerConfig {
  const whole = fillSettings(app, server, server.url ?? null);
  return typeof whole === "string" ? { ...server, problem: whole } : whole;
}

/** Keeps the last use of the secrets that a provider's or a server's settings name. */
export function noteConfigUse(app: App, place: string, settings: object | undefined, url: string | undefined): void {
  if (!settings || openSecrets(app).size === 0) return;
  const parsed = URL.parse(url ?? "");
  for (const name of secretsNamedIn(settings)) noteUse(app, name, place, parsed && formatTarget(targetOf(parsed)));
}

export function placeholdersOf(secrets: { name: string }[]): Record<string, string> {
  return Object.fromEntries(secrets.map(({ name }) => [name, placeholderOf(name)]));
}

/** The agent with the variables that its commands will have, which is what a skill's `requires.env` is checked against. */
export function withSecretVariables(app: App, agent: AgentConfig, rights: Omit<SecretUser, "agentId">): AgentConfig {
  const secrets = secretsOf(app, { ...rights, agentId: agent.id });
  if (secrets.length === 0) return agent;
  return { ...agent, exec: { ...agent.exec, env: { ...placeholdersOf(secrets), ...agent.exec.env } } };
}
