// Building a long statement takes longer than Postgres takes to run it. So those of every step are built once.
import type { CompiledQuery, RawBuilder } from "kysely";
import { sql, type Statement } from "./sql.ts";

/** Stands in a statement for the values that each use of it brings. */
export type Given<Values> = { [Name in keyof Values]: RawBuilder<Exclude<Values[Name], undefined>> };

class Slot {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

/**
 * Call it at the top of a module, so that `build` can see no value but those it is given. Each use must bring the same
 * names. `build` is called once for each `form`, by which it can choose between statements.
 */
export function template<Values extends object, Row, Form extends string = never>(
  build: (given: Given<Values>, form: Form) => Statement<Row>,
): (values: Values, ...form: [Form] extends [never] ? [] : [Form]) => Statement<Row> {
  const built = new Map<Form | undefined, CompiledQuery<Row>>();
  return (values, ...[form]) => {
    let compiled = built.get(form);
    if (!compiled) {
      const given = Object.fromEntries(Object.keys(values).map((name) => [name, sql.val(new Slot(name))]));
      built.set(form, (compiled = build(given as Given<Values>, form as Form).compile()));
    }
    const parameters = compiled.parameters.map((each) =>
      each instanceof Slot ? values[each.name as keyof Values] : each,
    );
    const filled = { ...compiled, parameters };
    return { compile: () => filled };
  };
}
