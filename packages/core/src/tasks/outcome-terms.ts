// What the ledger's search finds a task by, besides its title.
import { headAndTail } from "@muster/sandbox";
import type { App } from "../kernel/context.ts";
import { toTsvector } from "../sessions/search/terms.ts";

const INDEXED_BYTES = 20_000;

/** Redacted first, so that no search can confirm a secret. Of a long text it takes the start and the end. */
export function outcomeTerms({ redactor }: App, result: string | null, error: string | null): string {
  const texts = [result, error].map((text) => (text ? headAndTail(redactor.brief(text), INDEXED_BYTES).text : ""));
  return toTsvector(texts.join("\n"));
}
