// Building a long statement takes longer than Postgres takes to run it. So those of every step are built once.
import type { CompiledQuery, RawBuilder } from "kysely";
import { LRUCache } from "lru-cache";
import { sql, type Statement } from "./sql.ts";

/** Stands in a statement for the values that each use of it brings. */
export type Given<Values> = { [Name in keyof Values]: RawBuilder<Exclude<Values[Name], undefined>> };

/** A statement with its values. `kind` is only a type, so that a write cannot be given where a read is asked for. */
export interface Filled<Built extends Statement> {
  compile: Built["compile"];
  kind?: Built;
}

const MAX_FORMS = 200;

class Slot {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

/**
 * Call it at the top of a module, so that `build` can see no value but those it is given. Each use must bring the same
 * names. `build` is called once for each `form`, by which it can choose between statements. A form is JSON data, and
 * `build` gets a copy made from its text, so no statement is ever used for a form that differs in what it could read.
 */
export function template<Values extends object, Built extends Statement, Form = never>(
  build: (given: Given<Values>, form: Form) => Built,
): (values: Values, ...form: [Form] extends [never] ? [] : [Form]) => Filled<Built> {
  const built = new LRUCache<string, CompiledQuery>({ max: MAX_FORMS });
  return (values, ...[given]) => {
    const form = JSON.stringify(given ?? null);
    let compiled = built.get(form);
    if (!compiled) {
      const slots = Object.fromEntries(Object.keys(values).map((name) => [name, sql.val(new Slot(name))]));
      built.set(form, (compiled = build(slots as Given<Values>, JSON.parse(form) as Form).compile()));
    }
    const parameters = compiled.parameters.map((each) =>
      each instanceof Slot ? values[each.name as keyof Values] : each,
    );
    const filled = { ...compiled, parameters };
    return { compile: () => filled };
  };
}
