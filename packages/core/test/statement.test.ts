import * as fc from "fast-check";
import { expect, test } from "vitest";
import { join, raw, type Sql, sql } from "../src/kernel/sql.ts";

/** A statement, beside the text that it should come to with its values written in. */
type Built = [Sql, string];

const number = fc.integer({ min: 0, max: 2 });
const { built } = fc.letrec<{ built: Built }>((tie) => ({
  built: fc.oneof(
    { maxDepth: 4 },
    // A raw text may be the same as a separator.
    fc.constantFrom("", ",", " AND ", "x").map((text): Built => [raw(text), text]),
    number.map((n): Built => [sql`a = ${n}`, `a = <${n}>`]),
    tie("built").map(([part, text]): Built => [sql`(${part})`, `(${text})`]),
    // One template, whose places take values or SQL.
    fc
      .tuple(
        ...[0, 1].map(() =>
          fc.oneof(
            tie("built"),
            number.map((n): [unknown, string] => [n, `<${n}>`]),
          ),
        ),
      )
      .map(([a, b]): Built => [sql`${a![0]} + ${b![0]}`, `${a![1]} + ${b![1]}`]),
    fc
      .tuple(fc.array(tie("built"), { minLength: 1, maxLength: 3 }), fc.constantFrom(",", " AND "))
      .map(([parts, by]): Built => [
        join(
          parts.map(([part]) => part),
          by,
        ),
        parts.map(([, text]) => text).join(by),
      ]),
  ),
}));

test("however a statement is put together, it has its own text and values, and shares its key with no other", async () => {
  const byKey = new Map<string, string>();
  const property = fc.property(built, ([statement, expected]) => {
    const places: number[] = [];
    const filled = statement.text.replaceAll(
      /\$(\d+)/g,
      (_, place) => `<${String(statement.values[places.push(+place) - 1])}>`,
    );
    expect(filled).toBe(expected);
    expect(places).toEqual(statement.values.map((_, index) => index + 1));
    expect(byKey.get(statement.key) ?? expected).toBe(expected);
    byKey.set(statement.key, expected);
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 3000 });
});

test("a backslash in a template is read as in any string", () => {
  expect(sql`SELECT '\\d', ${1}`.text).toBe(String.raw`SELECT '\d', $1`);
});

test("statements stay right when there are more shapes than are remembered", () => {
  const kept = sql`a = ${1}`;
  const make = (n: number) => sql`${kept} AND ${raw(`b${n}`)} = ${n}`;
  const statements = Array.from({ length: 12_000 }, (_, n) => make(n));
  expect(statements.filter(({ text }, n) => text !== `a = $1 AND b${n} = $2`)).toEqual([]);
  expect(new Set(statements.map(({ key }) => key)).size).toBe(12_000);
  // The first shape was forgotten, so it is made again.
  expect(make(0).key).not.toBe(statements[0]!.key);
  expect(make(0).text).toBe(statements[0]!.text);
});
