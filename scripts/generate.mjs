import { spawnSync } from "node:child_process";
import { globSync, readFileSync, writeFileSync } from "node:fs";

const TABLES = "packages/core/src/kernel/generated/kysely/tables.ts";

// Generating needs no native engine, but Prisma downloads one unless this variable names some executable.
const { status } = spawnSync(
  process.execPath,
  ["node_modules/prisma/build/index.js", "generate", "--no-hints", "--schema=prisma"],
  {
    stdio: "inherit",
    env: { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: "1" },
  },
);
if (status !== 0) process.exit(status ?? 1);

// Prisma Client goes by a field's name, and Kysely's types by its column's. Where only one of the two has been renamed,
// the column is left out of those types, so that the type check fails at each use of it.
const schema = globSync("prisma/*.prisma")
  .map((path) => readFileSync(path, "utf8"))
  .join("\n");
let tables = readFileSync(TABLES, "utf8");
for (const [, model, body] of schema.matchAll(/^model (\w+) \{$([^]*?)^\}/gm)) {
  for (const [, field, column] of body.matchAll(/^ +(\w+) .* @map\("(\w+)"\)/gm)) {
    const name = column.replaceAll(/_(\w)/g, (_, letter) => letter.toUpperCase());
    if (name === field) continue;
    console.error(`${model}.${field} must be named as its column "${column}" is, in camel case.`);
    tables = tables.replace(new RegExp(`(export type ${model} = [^]*?)^ +${name}: .*\n`, "m"), "$1");
  }
}
writeFileSync(TABLES, tables);
