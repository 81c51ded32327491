// Writes src/builtin-tools.ts from what the compiler knows of each tool: the input of its zod schema, and the `details`
// that its `execute` returns. With --check it writes nothing, and fails if the file is stale.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SymbolFlags, TypeFlags } from "typescript/sync";
import { Compiler, partsOf } from "../../../scripts/reference/compiler.ts";

const root = join(import.meta.dirname, "../../..");
const target = join(root, "packages/client/src/builtin-tools.ts");

const compiler = new Compiler();
const { checker } = compiler;

const distinct = (texts) => [...new Set(texts)].toSorted((a, b) => (a < b ? -1 : 1));

function union(types) {
  const parts = distinct(types.flatMap(partsOf).map(print));
  return parts.includes("unknown") ? "unknown" : parts.join(" | ").replace("false | true", "boolean");
}

/** Spells a type out, since its name would mean nothing outside the server. */
function print(type) {
  if (type.flags & TypeFlags.Any) return "unknown";
  if (type.isUnionType()) return union([type]);
  if (!type.isObjectType() && !type.isIntersectionType()) return checker.typeToString(type);
  if (checker.isArrayType(type)) return `(${print(checker.getTypeArguments(type)[0])})[]`;
  if (type.isTupleType()) return `[${checker.getTypeArguments(type).map(print).join(", ")}]`;
  // As JSON carries it.
  if (type.getSymbol()?.name === "Date") return "string";
  const fields = type.getProperties().map((field) => {
    const optional = field.flags & SymbolFlags.Optional ? "?" : "";
    return `${JSON.stringify(field.name)}${optional}: ${print(checker.getTypeOfSymbol(field))};`;
  });
  const others = type.getStringIndexType();
  if (others) fields.push(`[key: string]: ${print(others)};`);
  return fields.length > 0 ? `{ ${fields.join(" ")} }` : "Record<string, never>";
}

// An outcome with no details parks a run, which a direct call never does.
const tools = compiler
  .tools("builtin")
  .map(
    ({ name, parameters, details, onlyWaits }) =>
      `"${name}": {\nparameters: ${print(parameters)}; details: ${union(details) || (onlyWaits ? "never" : "unknown")} };`,
  );
compiler[Symbol.dispose]();

const input = `// Generated from the tools' own schemas and code by \`npm run generate -w packages/client\`. Do not edit.

export interface BuiltinTools {\n${distinct(tools).join("\n")}\n}`;
const formatter = join(root, "node_modules/.bin/oxfmt");
const text = execFileSync(formatter, [`--stdin-filepath=${target}`], { input, cwd: root, encoding: "utf8" });

if (!process.argv.includes("--check")) writeFileSync(target, text);
else if (readFileSync(target, "utf8") !== text) {
  console.error("The client's tool types are stale. Run: npm run generate -w packages/client");
  process.exit(1);
}
