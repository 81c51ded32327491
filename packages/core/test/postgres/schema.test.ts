import { globSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startCore } from "./harness.ts";

const SQL_TYPES: Record<string, string> = {
  String: "text",
  "String[]": "text[]",
  "Float[]": "double precision[]",
  Int: "integer",
  "Int[]": "integer[]",
  BigInt: "bigint",
  Float: "double precision",
  Boolean: "boolean",
  "DateTime Timestamptz(3)": "timestamp(3) with time zone",
  "Json Json": "json",
  Json: "jsonb",
  Bytes: "bytea",
};
const OWN_TABLE = "c.relnamespace = 'public'::regnamespace AND c.relkind = 'r' AND c.relname <> 'muster_migrations'";

const { pool } = (await startCore()).app.db;
const linesOf = async (query: string) =>
  (await pool.query({ text: query, rowMode: "array" })).rows.flat().toSorted(byText);
const byText = (a: string, b: string) => a.localeCompare(b);

// Prisma's own reading of a schema leaves out the conditions of indexes, and columns of unsupported types.
const schema = globSync(`${import.meta.dirname}/../../../../prisma/*.prisma`)
  .map((path) => readFileSync(path, "utf8"))
  .join("\n");
const blocks = (kind: string) =>
  [...schema.matchAll(new RegExp(`^${kind} (\\w+) \\{$([^]*?)^\\}`, "gm"))].map(([, name, body]) => ({
    name: name!,
    body: body!,
    sqlName: /@@map\("(\w+)"\)/.exec(body!)![1]!,
  }));
const [models, enums] = [blocks("model"), blocks("enum")];
const fields = models.flatMap(({ body, sqlName: table }) =>
  [...body.matchAll(/^ +(\w+) +([^\s?]+)(\??)(.*)/gm)].map(([, name, type, optional, attributes]) => ({
    table,
    name: name!,
    type: type!,
    optional: !!optional,
    attributes: attributes!,
    target: models.find((model) => model.name === type!.replace("[]", "")),
  })),
);
const columns = fields.filter(({ target }) => !target);
const snakeCase = (names: string) => names.replaceAll(/[A-Z]/g, "_$&").toLowerCase();

test("a field's name is its column's in camel case, as built queries take it to be", () => {
  const mapped = columns.map(({ name, attributes }) => /@map\("(\w+)"\)/.exec(attributes)?.[1] ?? name);
  expect(mapped).toEqual(columns.map(({ name }) => snakeCase(name)));
});

test("the schema has every column, with its type, nullability and whether it has a default", async () => {
  const declared = columns.map(({ table, name, type, optional, attributes }) => {
    const native = /@db\.(\S+)/.exec(attributes)?.[1];
    const sqlType =
      enums.find((each) => each.name === type)?.sqlName ??
      /^Unsupported\("(.*)"\)/.exec(type)?.[1] ??
      SQL_TYPES[native ? `${type} ${native}` : type];
    return `${table}.${snakeCase(name)} ${sqlType} null=${optional} default=${attributes.includes("@default")}`;
  });
  expect(declared).toContain("tasks.status task_status null=false default=false");
  expect(declared.toSorted(byText)).toEqual(
    await linesOf(`
      SELECT format('%s.%s %s null=%s default=%s', relname, attname, format_type(atttypid, atttypmod),
        (NOT attnotnull)::text, (atthasdef OR attidentity <> '')::text)
      FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE ${OWN_TABLE} AND attnum > 0 AND NOT attisdropped`),
  );
});

test("each enum has the values that its domain allows", async () => {
  const declared = enums.flatMap(({ body, sqlName }) =>
    body.match(/(?<=^ +)\w+/gm)!.map((value) => `${sqlName} ${value}`),
  );
  expect(declared.toSorted(byText)).toEqual(
    await linesOf(`
      SELECT contypid::regtype || ' ' || (regexp_matches(pg_get_constraintdef(oid), '''(\\w+)''', 'g'))[1]
      FROM pg_constraint WHERE contypid <> 0 AND connamespace = 'public'::regnamespace`),
  );
});

test("the relations are the foreign keys", async () => {
  const declared = fields.flatMap(({ table, target, attributes }) => {
    const [, from, to, onDelete] = /fields: \[(.*?)\], references: \[(.*?)\], onDelete: (\w+)/.exec(attributes) ?? [];
    const action = onDelete === "NoAction" ? "" : ` ON DELETE${onDelete?.replaceAll(/[A-Z]/g, " $&").toUpperCase()}`;
    return from
      ? `${table} FOREIGN KEY (${snakeCase(from)}) REFERENCES ${target!.sqlName}(${snakeCase(to!)})${action}`
      : [];
  });
  expect(declared.toSorted(byText)).toEqual(
    await linesOf(`
      SELECT relname || ' ' || pg_get_constraintdef(k.oid) FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
      WHERE ${OWN_TABLE} AND contype = 'f'`),
  );
});

test("the schema has every index, with its columns and its condition, and names those that it cannot express", async () => {
  const definitions = (where: string) =>
    linesOf(`
      SELECT regexp_replace(pg_get_indexdef(indexrelid), ' \\w+(?= ON )| WITH \\([^)]*\\)', '', 'g')
      FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE ${OWN_TABLE} AND indexprs IS NULL AND ${where}`);
  const migrated = await definitions("true");
  const onFields = columns.flatMap(({ table, name, attributes }) =>
    /@(id|unique)\b/.test(attributes) ? [{ table, kind: "unique", names: name, rest: "" }] : [],
  );
  const onModels = models.flatMap(({ body, sqlName: table }) =>
    [...body.matchAll(/@@(id|unique|index)\(\[(.*?)\](.*)/g)].map(([, kind, names, rest]) => ({
      table,
      kind,
      names,
      rest,
    })),
  );
  // Postgres builds each one beside the migration's, so that both are spelled in its own way.
  for (const [number, { table, kind, names, rest }] of [...onFields, ...onModels].entries()) {
    await pool.query(`
      CREATE ${kind === "index" ? "" : "UNIQUE"} INDEX declared_${number} ON ${table}
      USING ${/type: (\w+)/.exec(rest!)?.[1] ?? "btree"} (${snakeCase(names!.replace("(ops: JsonbPathOps)", " jsonbPathOps"))}) WHERE ${/raw\("(.*)"\)/.exec(rest!)?.[1] ?? "true"}`);
  }
  const declared = await definitions("indexrelid::regclass::text LIKE 'declared%'");
  expect(declared.map((each) => each.replace(/ WHERE true$/, "")).toSorted(byText)).toEqual(migrated);
  expect(schema.match(/(?<=holds an expression: )\w+/g)!.toSorted(byText)).toEqual(
    await linesOf(`
      SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class c ON c.oid = indrelid
      WHERE ${OWN_TABLE} AND indexprs IS NOT NULL`),
  );
});
