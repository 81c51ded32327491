import { join } from "node:path";
import type { Program } from "../program/types.ts";
import { BUILT_IN_PROVIDERS } from "../providers.ts";
import type { ModelSources } from "../types.ts";

/** With these, beside what every program gets, the subprocess trusts the same authorities as the gateway. */
const NETWORK_VARIABLES = /^(NODE_USE_SYSTEM_CA|SSL_CERT_(FILE|DIR))$/;

function pick<T>(record: Record<string, T | undefined>, wanted: (key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter(([key]) => wanted(key))) as Record<string, T>;
}

export function shippedProgram(cwd: string): Program {
  // The bundle is flat, so there too the entry lies beside this code.
  const entry = join(import.meta.dirname, import.meta.url.endsWith(".ts") ? "subprocess.ts" : "subprocess.js");
  const env = pick(process.env, (name) => NETWORK_VARIABLES.test(name));
  return { command: process.execPath, args: [entry], env, cwd };
}

/** Only what the provider of `model` needs. */
export function sourcesFor(model: string, { providers, env }: ModelSources): ModelSources {
  const [id = ""] = model.split("/");
  const { keyVariables = [], baseUrlVariable, headerVariables = {} } = BUILT_IN_PROVIDERS.get(id) ?? {};
  const variables = new Set([...keyVariables, baseUrlVariable, ...Object.values(headerVariables)]);
  return { providers: pick(providers, (key) => key === id), env: pick(env, (name) => variables.has(name)) };
}
