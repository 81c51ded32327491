import { z } from "zod";
import type { HooksConfig } from "../kernel/config.ts";
import type { Warn } from "./config-error.ts";
import { partly } from "./foreign-keys.ts";
import { lenientText, readText } from "./lenient-text.ts";
import type { Env } from "./prepare-values.ts";

const names = z.array(z.string().trim().toLowerCase()).optional();

export const hooksSchema = partly(
  {
    enabled: z.boolean().optional().describe("Serves `/hooks/wake` and `/hooks/agent`. Default: `false`"),
    token: lenientText.optional().describe("What callers send, best written as `${VAR}`"),
    allowedAgentIds: names.describe("The agents that a call may name. Default: all"),
    allowRequestSessionKey: z
      .boolean()
      .optional()
      .describe("Lets a caller name a session, which is always under `hook:`. Default: `false`"),
    allowedSessionKeyPrefixes: names.describe("That name must start with one of these"),
  },
  "the path is always /hooks, and in place of mappings an automation takes a webhook",
  "OpenClaw's two addresses for outside events. The path is always `/hooks`. In place of `mappings`, an automation takes a webhook",
);

export function resolveHooks(hooks: z.output<typeof hooksSchema>, env: Env, warn: Warn): HooksConfig | null {
  if (!hooks?.enabled) return null;
  const { allowedAgentIds: agents = null, allowRequestSessionKey = false } = hooks;
  const path = ["hooks", "token"];
  const token = hooks.token && readText({ path, value: hooks.token }, { env, warn });
  if (!token) return (warn(path, "is not set, so /hooks/wake and /hooks/agent are off"), null);
  if (token.length < 16) warn(path, "is short enough to guess; use 32 or more random characters");
  const prefixes = hooks.allowedSessionKeyPrefixes?.filter(Boolean) ?? [];
  return {
    token,
    agents: agents?.includes("*") ? null : agents,
    allowRequestSessionKey,
    sessionKeyPrefixes: prefixes.length > 0 ? prefixes : null,
  };
}
