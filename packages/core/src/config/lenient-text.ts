// Credentials that only one feature needs. If one cannot be had, that feature goes without, and the config still loads.
import { MusterError } from "@muster/protocol";
import { z } from "zod";
import type { Warn } from "./config-error.ts";
import { type Env, expandVariables } from "./prepare-values.ts";
import type { Located } from "./spellings.ts";

/** Text, or OpenClaw's reference to a secret. */
export const lenientText = z.union([
  z.string(),
  z.number(),
  z.boolean(),
  z.looseObject({ source: z.string(), id: z.string() }),
]);

export function readText(
  { path, value }: Located<z.output<typeof lenientText>>,
  { env, warn }: { env: Env; warn: Warn },
): string | undefined {
  if (typeof value === "object" && value.source !== "env") {
    warn(path, `left out; a secret from "${value.source}" cannot be read, so write \${VAR} or \${secret:NAME}`);
    return undefined;
  }
  try {
    return expandVariables(typeof value === "object" ? `\${${value.id}}` : String(value), path, env) || undefined;
  } catch (error) {
    if (!(error instanceof MusterError)) throw error;
    warn([], `${error.message}, so this setting is left out`);
    return undefined;
  }
}
