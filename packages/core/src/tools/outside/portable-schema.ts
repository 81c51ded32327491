// A provider refuses a whole request for one schema that it dislikes, and each dislikes other things. So a tool's schema
// is written anew from the few keywords that all of them take. Arguments are still checked against the original.
import { unescape } from "node:querystring";
import { isDeepStrictEqual } from "node:util";

type Json = Record<string, unknown> & { [ABRIDGED]?: true };

/** Has a `type`, or else `anyOf` with members that do. */
export type Portable = Json & {
  type?: string;
  anyOf?: Portable[];
  description?: string;
  enum?: unknown[];
  properties?: Record<string, Portable>;
  required?: string[];
  additionalProperties?: boolean | Portable;
  items?: Portable;
};

export interface PortableSchema {
  schema: Portable;
  /** What the schema could not say about which parameters go together. */
  note: string;
  /** False if the original is no valid JSON Schema, so that a validator would misread it. */
  checkable: boolean;
}

/** Marks a schema that was cut short, for its depth or because it holds itself. A symbol stays out of JSON. */
export const ABRIDGED = Symbol("abridged");

export class UnfitSchema extends Error {}

const MAX_CHARS = 60_000;
const MAX_NODES = 5000;
/** A schema that is too large is tried again with fewer levels spelled out. */
const DEPTHS = [10, 6, 4, 3, 2, 1];
/** llama.cpp makes a grammar of lengths, and refuses a long one. */
const MAX_COUNT = 1000;

const TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"];
const MISSPELLED = new Map(
  Object.entries({ str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array" }),
);
const KEYWORDS: Record<string, string[]> = {
  object: ["properties", "additionalProperties", "patternProperties"],
  array: ["items", "prefixItems", "minItems", "maxItems"],
  string: ["minLength", "maxLength", "pattern", "format"],
  number: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
};
const ANY: Portable[] = [
  { type: "string" },
  { type: "number" },
  { type: "boolean" },
  { type: "object" },
  { type: "array", items: {} },
];

export const isJson = (value: unknown): value is Json =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const propertiesOf = ({ properties }: Json): Json => (isJson(properties) ? properties : {});
const requiredOf = ({ required }: Json): string[] => listOf(required).filter((name) => typeof name === "string");
const typeOf = (value: unknown): string => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const distinct = <T>(values: T[]): T[] => [...new Map(values.map((each) => [JSON.stringify(each), each])).values()];

/** Throws `UnfitSchema`. A tool with no schema has no parameters. */
export function portableSchema(original: unknown): PortableSchema {
  const root = original === true ? {} : (original ?? {});
  if (!isJson(root)) throw new UnfitSchema("its input schema is not a JSON Schema");
  for (const depth of DEPTHS) {
    try {
      const result = new Rewriter(root).rewrite(depth);
      if (JSON.stringify(result).length <= MAX_CHARS) return result;
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
  }
  throw new UnfitSchema(`its input schema does not fit ${MAX_CHARS} characters`);
}

class Rewriter {
  readonly #root: Json;
  #nodes = 0;
  #checkable = true;

  constructor(root: Json) {
    this.#root = root;
  }

  rewrite(depth: number): PortableSchema {
    const path = new Set<unknown>([this.#root]);
    const root = this.#flatten(this.#root, path) ?? {};
    const types = this.#typesOf(root);
    if (types.length > 0 && !types.includes("object"))
      throw new UnfitSchema(`its input schema describes a value of type ${types[0]}, and arguments are an object`);
    const { schema, note } = this.#object(root, path, depth);
    return { schema: { properties: {}, ...schema }, note, checkable: this.#checkable };
  }

  /** Follows `$ref` and joins `allOf`, adding what it follows to `path`. Null for a schema that nothing fits. */
  #flatten(given: unknown, path: Set<unknown>): Json | null {
    if (++this.#nodes > MAX_NODES) throw new RangeError();
    if (given === false || (isJson(given) && isDeepStrictEqual(given.not, {}))) return null;
    if (typeof given !== "object" && given !== true) this.#checkable = false;
    if (!isJson(given)) return typeof given === "string" ? { type: given } : {};
    const { $ref, allOf, ...own } = given;
    const parts = [...listOf(allOf)];
    const target = typeof $ref === "string" && this.#find($ref);
    if (isJson(target) && path.has(target)) return { type: target.type, ...own, [ABRIDGED]: true };
    if (isJson(target)) parts.push(target);
    // Two parts may well build on the same one.
    const seen = new Set(path).add(target);
    return parts.reduce<Json>((joined, part) => {
      const followed = new Set(seen);
      const flat = this.#flatten(part, followed) ?? {};
      for (const each of followed) path.add(each);
      return join(flat, joined);
    }, own);
  }

  /** Only within the schema. Nothing is fetched. */
  #find(ref: string): unknown {
    if (ref !== "#" && !ref.startsWith("#/")) return undefined;
    return ref
      .split("/")
      .slice(1)
      .reduce<unknown>((node, step) => {
        const key = unescape(step).replaceAll("~1", "/").replaceAll("~0", "~");
        return typeof node === "object" && node && Object.hasOwn(node, key) ? (node as Json)[key] : undefined;
      }, this.#root);
  }

  #typesOf(node: Json): string[] {
    const written = [node.type ?? []].flat();
    if (node.nullable === true || written.some((type) => !TYPES.includes(type as string))) this.#checkable = false;
    const types = written
      .map((type) => (typeof type === "string" ? type.toLowerCase() : ""))
      .flatMap((type) => MISSPELLED.get(type) ?? (TYPES.includes(type) ? type : []));
    if (types.length > 0) return [...new Set(node.nullable === true ? [...types, "null"] : types)];
    const values = valuesOf(node);
    if (values.length > 0) return [...new Set(values.map(typeOf))];
    return Object.keys(KEYWORDS).filter((type) => KEYWORDS[type]?.some((keyword) => keyword in node));
  }

  #value(given: unknown, above: Set<unknown>, depth: number): Portable | null {
    const path = new Set(above);
    const node = this.#flatten(given, path);
    if (!node) return null;
    const { anyOf, oneOf, description, title, default: preset, ...shared } = node;
    const types = this.#typesOf(node);
    const branches = listOf(anyOf ?? oneOf);
    const repeats = node[ABRIDGED];
    let choices: Portable[];
    if (branches.length > 0 && !repeats && !node.properties) {
      choices = branches.flatMap<Portable>((each) => this.#value({ allOf: [each, shared] }, path, depth) ?? []);
      if (choices.length === 0) return null;
    } else choices = types.map((type) => this.#typed(type, node, path, repeats ? 0 : depth));
    const { description: hint, ...value } = either(choices.length > 0 ? choices : ANY);
    const words = [description, repeats && "Has the same shape as the one that holds it.", hint];
    const said = words.filter((each) => typeof each === "string" && each).join(" ");
    return {
      ...value,
      ...((repeats ?? depth === 0) && { [ABRIDGED]: true }),
      ...(typeof title === "string" && { title }),
      ...(said && { description: said }),
      ...(preset !== undefined && preset !== null && { default: preset }),
    };
  }

  #typed(type: string, node: Json, path: Set<unknown>, depth: number): Portable {
    const kind = type === "integer" ? "number" : type;
    if (type === "object" && depth > 0) {
      const { schema, note } = this.#object(node, path, depth);
      return { ...schema, ...(note && { description: note }) };
    }
    const result: Portable = { type };
    const hints: string[] = [];
    if (type === "array") {
      const tuple = listOf(node.prefixItems ?? node.items);
      const rest = Array.isArray(node.items) ? node.additionalItems : node.items;
      const members = tuple.length > 0 && !isJson(rest) ? tuple : [...tuple, rest ?? true];
      const items = depth > 0 ? members.flatMap<Portable>((each) => this.#value(each, path, depth - 1) ?? []) : [];
      result.items = either(items.length > 0 ? items : ANY);
      const order = items.slice(0, tuple.length).map((each) => each.description ?? each.type ?? "any");
      if (order.length > 0) hints.push(`In this order: ${order.join(", ")}.`);
    } else if (type !== "object" && type !== "null") {
      const values = valuesOf(node).filter((value) => typeOf(value) === kind);
      if (values.length > 0) result.enum = distinct(values);
    }
    for (const keyword of KEYWORDS[kind] ?? []) {
      const value = node[keyword];
      if (typeof value === "boolean" && kind === "number") this.#checkable = false;
      if (typeof value !== "number" && typeof value !== "string") continue;
      const isCount = Number.isInteger(value) && Number(value) >= 0 && Number(value) <= MAX_COUNT;
      const isBound = kind === "number" && typeof value === "number" && Math.abs(value) < 2 ** 31;
      const isText = keyword === "pattern" || keyword === "format";
      if (isText ? keyword === "format" && value === "date-time" : isCount || isBound) result[keyword] = value;
      else if (isText || Math.abs(Number(value)) < Number.MAX_SAFE_INTEGER) hints.push(`(${keyword}: ${value})`);
    }
    return { ...result, ...(hints.length > 0 && { description: hints.join(" ") }) };
  }

  /** The parameters of all of its alternatives side by side, since no provider takes alternatives at the top. */
  #object(node: Json, above: Set<unknown>, depth: number): { schema: Portable; note: string } {
    const branches = [...listOf(node.anyOf), ...listOf(node.oneOf)];
    const [choices = [], conditions = []] = [branches, [node.then ?? false, node.else ?? false]].map((list) =>
      list.flatMap((each) => {
        const path = new Set(above);
        const flat = this.#flatten(each, path);
        return flat && flat.type !== "null" ? [this.#object(flat, path, depth).schema] : [];
      }),
    );
    const entries = Object.entries(propertiesOf(node));
    const flagged = entries.flatMap(([name, each]) => (isJson(each) && each.required === true ? [name] : []));
    const inAll = choices[0]?.required?.filter((name) => choices.every((each) => each.required?.includes(name))) ?? [];
    const required = new Set([...requiredOf(node), ...flagged, ...inAll]);
    const properties = new Map(entries.map(([name, each]) => [name, this.#value(each, above, depth - 1)]));
    const offered = [...choices, ...conditions].flatMap((each) => Object.entries(each.properties ?? {}));
    for (const [name, all] of Map.groupBy(offered, ([key]) => key))
      if (!properties.has(name)) properties.set(name, either(all.map(([, each]) => each)));
    for (const name of required) if (!properties.has(name)) properties.set(name, { anyOf: ANY });

    const kept = [...properties].filter((entry): entry is [string, Portable] => entry[1] !== null);
    const needed = [...required].filter((name) => properties.get(name));
    const others = node.patternProperties ? undefined : node.additionalProperties;
    const schema: Portable = {
      type: "object",
      ...(kept.length > 0 && { properties: Object.fromEntries(kept) }),
      ...(needed.length > 0 && { required: needed }),
      ...(typeof others === "boolean" && { additionalProperties: others }),
      ...(isJson(others) && { additionalProperties: this.#value(others, above, depth - 1) ?? false }),
    };
    const sets = distinct(choices.map(describeChoice));
    return { schema, note: sets.length > 1 ? `Give one of these sets: ${sets.join("; ")}.` : "" };
  }
}

function valuesOf(node: Json): unknown[] {
  return "const" in node ? [node.const] : listOf(node.enum);
}

/** What fits both. Where they disagree, `over` is shown. */
function join(under: Json, over: Json): Json {
  const joined = { ...under, ...over };
  if (under.required && over.required) joined.required = [...requiredOf(under), ...requiredOf(over)];
  if (!under.properties || !over.properties) return joined;
  const all = [...Object.entries(propertiesOf(under)), ...Object.entries(propertiesOf(over))];
  const byName = [...Map.groupBy(all, ([name]) => name)];
  const properties = byName.map(([name, both]) => [name, { allOf: both.map(([, each]) => each) }]);
  return { ...joined, properties: Object.fromEntries(properties) };
}

function either(choices: Portable[]): Portable {
  const [only, ...more] = choices;
  if (only && more.length === 0) return only;
  const flat = distinct(choices.flatMap<Portable>((each) => each.anyOf ?? each));
  const [first = {}] = flat;
  if (flat.length === 1) return first;
  const isOneList = flat.every((each) => each.enum && each.type === first.type && !each.description);
  return isOneList ? { ...first, enum: distinct(flat.flatMap((each) => each.enum ?? [])) } : { anyOf: flat };
}

function describeChoice({ properties = {}, required = [] }: Portable): string {
  const names = Object.entries(properties).map(([name, { enum: values }]) => {
    if (values?.length === 1) return `${name}=${JSON.stringify(values[0])}`;
    return required.includes(name) ? name : `${name} (optional)`;
  });
  return names.join(", ") || "none";
}
