// Credentials that only one feature needs. If one cannot be had, that feature goes without, and the config still loads.
import { z } from "zod";
import type { Warn } from "./config-error.ts";
import { type Env, readCredential, secretRefSchema } from "./prepare-values.ts";
import type { Located } from "./spellings.ts";

/** Text, or OpenClaw's reference to a secret. */
export const lenientText = z.union([z.string(), z.number(), z.boolean(), secretRefSchema]);

export function readText(
  { path, value }: Located<z.output<typeof lenientText>>,
  { env, warn }: { env: Env; warn: Warn },
): string | undefined {
  return readCredential(typeof value === "object" ? value : String(value), path, env, warn);
}
