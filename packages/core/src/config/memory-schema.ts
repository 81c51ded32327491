import { z } from "zod";
import { timeZoneNamed } from "../kernel/clock.ts";
import type { MemoryConfig } from "../kernel/config.ts";
import type { Warn } from "./config-error.ts";
import { ignored } from "./foreign-keys.ts";
import { field, type Located } from "./spellings.ts";

const name = z.string().trim().min(1).optional();

const searchSchema = z.looseObject({
  enabled: z.boolean().optional().describe("`false` takes `memory_search` away. Default: `true`"),
  provider: name.describe(
    "One of `models.providers` that serves OpenAI's `/embeddings`, or `none` to search by words alone. " +
      "With `auto`, an agent on OpenAI's or Google's own service uses that service's. Default: `auto`",
  ),
  model: name.describe("Its embedding model"),
  query: z
    .looseObject({
      maxResults: z
        .int()
        .min(1)
        .optional()
        .describe("The results for a call that names no number, up to 25. Default: 12"),
      minScore: z
        .number()
        .min(0)
        .max(1)
        .optional()
        .describe("The least score for a call that names none. The best passage has 1. Default: 0"),
    })
    .optional(),
  remote: z
    .unknown()
    .optional()
    .describe(
      "It is not read, and makes the search go by words. Put the server under `models.providers`, and name " +
        "it as `provider`",
    ),
  ...ignored(["fallback"], "ignored; if the provider fails, the search is by words"),
  ...ignored(["sources", "rememberAcrossConversations"], "ignored; sessions_search finds what was said"),
});

export const memorySchema = z.looseObject({
  enabled: z
    .boolean()
    .optional()
    .describe(
      "With `false` there is no memory, and `USER.md`, `MEMORY.md` and `memory/` are files like any other. " +
        "Default: `true`",
    ),
  search: searchSchema.optional().describe("How `memory_search` finds things"),
});

/** Among an agent's settings. */
export const memorySettings = {
  memory: memorySchema.optional().describe("What the agent remembers between sessions"),
  memorySearch: searchSchema.optional().describe("Another spelling of `memory.search`"),
  compaction: z
    .looseObject({
      memoryFlush: z
        .looseObject({
          enabled: z
            .boolean()
            .optional()
            .describe("Whether lasting facts are saved before a compaction. Default: `true`"),
        })
        .optional(),
    })
    .optional(),
  userTimezone: z
    .string()
    .refine((zone) => timeZoneNamed(zone) !== null, "expected an IANA time zone, such as Europe/Berlin")
    .optional()
    .describe("The IANA time zone for askers whose own is not known. Default: the machine's"),
};

export type MemorySettings = z.output<z.ZodObject<typeof memorySettings>>;

/** Of two values the later wins. */
export function resolveMemory(layers: Located<MemorySettings>[], warn: Warn): MemoryConfig {
  const searches = layers.flatMap((layer) => [
    ...field([layer], "memorySearch"),
    ...field(field([layer], "memory"), "search"),
  ]);
  const queries = field(searches, "query");
  const provider = field(searches, "provider").at(-1)?.value ?? "auto";
  // Without its server, the provider's name would send the memory to a hosted service.
  const remote = field(searches, "remote").at(-1);
  if (remote) warn(remote.path, "not read, so the search is by words; name a server of models.providers as provider");
  return {
    enabled: field(field(layers, "memory"), "enabled").at(-1)?.value ?? true,
    flush: field(field(field(layers, "compaction"), "memoryFlush"), "enabled").at(-1)?.value ?? true,
    search: {
      enabled: field(searches, "enabled").at(-1)?.value ?? true,
      provider: remote ? "none" : provider,
      model: field(searches, "model").at(-1)?.value ?? null,
      maxResults: Math.min(25, field(queries, "maxResults").at(-1)?.value ?? 12),
      minScore: field(queries, "minScore").at(-1)?.value ?? 0,
    },
  };
}
