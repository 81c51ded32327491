// Beside its words, an entry holds terms for where it was said. So the index itself narrows a common word to the few
// sessions that a caller can see. No word can spell one of them, since words hold no punctuation.
import type { Expression, RawBuilder } from "kysely";
import { aliased, sql } from "../../kernel/sql.ts";
import type { Reach } from "../visibility.ts";
import { quoteTerm } from "./terms.ts";

const s = aliased<"sessions", "s">();

/** A message's terms with those of the place of `sessions as s`. None of these columns ever changes. */
export function withPlace(terms: Expression<string | null>): RawBuilder<string> {
  return sql`${terms}::tsvector || array_to_tsvector(
    ARRAY['@' || ${s.ref("s.agentId")}, '=' || ${s.ref("s.key")}] || ARRAY(SELECT '>' || unnest(${s.ref("s.ancestors")})))`;
}

/** A `tsquery` for the entries within reach. */
export function placeQuery({ agents = [], sessions = [], beneath = [] }: Reach): string {
  const terms = [
    ...agents.map((id) => `@${id}`),
    ...sessions.map((key) => `=${key}`),
    ...beneath.map((key) => `>${key}`),
  ];
  return `(${(terms.length > 0 ? terms : ["@"]).map(quoteTerm).join(" | ")})`;
}
