// Writes src/builtin-tools.ts from what the compiler knows of each tool: the input of its zod schema, and the `details`
// that its `execute` returns. With --check it writes nothing, and fails if the file is stale.
import { execFileSync } from "node:child_process";
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SyntaxKind } from "typescript/ast";
import { API, SymbolFlags, TypeFlags } from "typescript/sync";

const root = join(import.meta.dirname, "../../..");
const target = join(root, "packages/client/src/builtin-tools.ts");

const api = new API({ cwd: root });
const [{ checker, program }] = api.createSnapshot({ openProjects: [join(root, "tsconfig.json")] }).getProjects();

const partsOf = (type) => (type.isUnionType() ? type.getTypes() : [type]);
const distinct = (texts) => [...new Set(texts)].toSorted((a, b) => (a < b ? -1 : 1));

function fieldOf(type, name) {
  const field = type?.getProperty(name);
  return field && checker.getTypeOfSymbol(field);
}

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

function describe(tool) {
  const type = checker.getTypeAtLocation(tool);
  const [execute] = fieldOf(type, "execute").getCallSignatures();
  // An outcome with no details parks a run, which a direct call never does.
  const outcomes = partsOf(checker.getAwaitedType(execute.getReturnType()));
  const details = outcomes
    .map((each) => fieldOf(each, "details"))
    .filter((each) => each && !(each.flags & TypeFlags.Undefined));
  const parameters = fieldOf(fieldOf(fieldOf(type, "parameters"), "_zod"), "input");
  return `{\nparameters: ${print(parameters)}; details: ${union(details) || (outcomes.every((each) => fieldOf(each, "wait")) ? "never" : "unknown")} }`;
}

const tools = [];
function collect(node) {
  if (node.kind === SyntaxKind.ObjectLiteralExpression) {
    const member = (name) => node.properties.find((each) => each.name?.text === name);
    if (member("name") && member("execute")) tools.push(`"${member("name").initializer.text}": ${describe(node)};`);
  }
  node.forEachChild(collect);
}
for (const file of globSync(join(root, "packages/core/src/tools/builtin/*.ts"))) collect(program.getSourceFile(file));
api.close();

const input = `// Generated from the tools' own schemas and code by \`npm run generate -w packages/client\`. Do not edit.

export interface BuiltinTools {\n${distinct(tools).join("\n")}\n}`;
const formatter = join(root, "node_modules/.bin/oxfmt");
const text = execFileSync(formatter, [`--stdin-filepath=${target}`], { input, cwd: root, encoding: "utf8" });

if (!process.argv.includes("--check")) writeFileSync(target, text);
else if (readFileSync(target, "utf8") !== text) {
  console.error("The client's tool types are stale. Run: npm run generate -w packages/client");
  process.exit(1);
}
