import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "../..");
const read = (pattern: string) =>
  globSync(pattern, { cwd: root, exclude: ["**/generated/**"] }).map((file) => ({
    file,
    text: readFileSync(join(root, file), "utf8"),
  }));

const schema = read("prisma/*.prisma")
  .map(({ text }) => text.replaceAll(/^enum [^]*?^\}/gm, ""))
  .join("\n");
const fields = [...schema.matchAll(/^ +(\w+) +\w/gm)].map(([, name]) =>
  name!.replaceAll(/[A-Z]/g, "_$&").toLowerCase(),
);
const names = new Set([...fields, ...[...schema.matchAll(/@@map\("(\w+)"\)/g)].map(([, table]) => table!)]);

/** The text of each `sql` template in a source file, without what is put into it. */
function sqlTexts(source: string): string[] {
  return [...source.matchAll(/\bsql(?:<[^`]*?>)?`/g)].map(({ index, 0: opening }) => {
    let text = "";
    for (let at = index + opening.length, depth = 0; depth > 0 || source[at] !== "`"; at++) {
      if (source[at] === "{" && (depth > 0 || source[at - 1] === "$")) depth++;
      else if (source[at] === "}" && depth > 0) depth--;
      else if (depth === 0) text += source[at];
    }
    return text;
  });
}

/** Keywords are written in capitals. A function, a cast, an alias, a string and a named argument are no columns. */
function schemaNamesIn(source: string): string[] {
  return sqlTexts(source)
    .filter((text) => !text.includes("graphile_worker."))
    .flatMap((text) => text.replaceAll(/'[^']*'|(?:::|AS )\w+|\w+ ?(\(|=>)/g, " ").match(/\b[a-z_]+\b/g) ?? [])
    .filter((word) => names.has(word));
}

test("the check finds a column in SQL text, and none in a typed reference", () => {
  expect(schemaNamesIn("sql<number>`cardinality(s.ancestors) FROM tasks`")).toEqual(["ancestors", "tasks"]);
  expect(schemaNamesIn('sql<number>`cardinality(${s.ref("s.ancestors")})::text`')).toEqual([]);
});

test("no table or column is named in SQL text, where the type checker would not see it renamed", () => {
  const found = read("packages/core/src/**/*.ts").flatMap(({ file, text }) => [
    ...schemaNamesIn(text).map((name) => `${file}: ${name}`),
    ...(text.match(/\bsql\.(?:raw|ref|table)\("[^"]*"\)|\$castTo.*/g) ?? []).map((call) => `${file}: ${call}`),
  ]);
  expect(found).toEqual([]);
});
