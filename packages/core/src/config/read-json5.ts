import { parse as parseTree, type ValueNode } from "@humanwhocodes/momoa";
import type { ConfigDocument } from "@muster/protocol";
import JSON5 from "json5";
import { DEFAULT_LIMITS } from "../kernel/limits.ts";
import { configError, type Path } from "./config-error.ts";

/** JSON lets the later of two equal keys win in silence, which could drop a deny list. */
function refuseRepeatedKeys(node: ValueNode, path: Path): void {
  if (path.length > DEFAULT_LIMITS.jsonDepth) throw new RangeError();
  if (node.type === "Array") node.elements.forEach(({ value }, index) => refuseRepeatedKeys(value, [...path, index]));
  if (node.type !== "Object") return;
  const lines = new Map<string, number>();
  for (const { name, value } of node.members) {
    const key = name.type === "String" ? name.value : name.name;
    const { line } = name.loc.start;
    if (key === "__proto__") throw configError([...path, key], "this name is reserved");
    if (lines.has(key)) throw configError([...path, key], `set twice, on lines ${lines.get(key)} and ${line}`);
    lines.set(key, line);
    refuseRepeatedKeys(value, [...path, key]);
  }
}

function describeSyntaxError(error: SyntaxError): string {
  const [, cause, line, column] = /^JSON5: (.*) at (\d+):(\d+)$/s.exec(error.message) ?? [];
  const why = cause === "invalid end of input" ? "the config ends before it is complete" : `not valid JSON5 (${cause})`;
  return `line ${line}, column ${column}: ${why}`;
}

/** json5 places a syntax error exactly but keeps no tree; momoa keeps the tree that shows repeated keys. */
export function readJson5(text: string): ConfigDocument {
  if (text.trim() === "") throw configError([], "the config is empty; write {} for the defaults");
  try {
    const value: ConfigDocument = JSON5.parse(text);
    const root = parseTree(text, { mode: "json5" }).body;
    if (root.type !== "Object") throw configError([], "the config must be one object, in { }");
    refuseRepeatedKeys(root, []);
    return value;
  } catch (error) {
    if (error instanceof RangeError) throw configError([], "the config is nested too deeply");
    throw error instanceof SyntaxError ? configError([], describeSyntaxError(error)) : error;
  }
}
