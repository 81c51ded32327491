// Brings a value to the type that its JSON Schema asks for, where it has only one reading. All else is left as it is.
export type Fields = Record<string, unknown>;

const MAX_DEPTH = 16;
const MAX_SHAPES = 64;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `file_path`, `filePath` and `FilePath` are one name. */
export function foldName(name: string): string {
  return name.toLowerCase().replace(/(?<=.)[_-]/g, "");
}

function listOf(value: unknown): unknown[] {
  return value === undefined ? [] : [value].flat();
}

function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

function choicesOf(shape: Fields): unknown[] {
  return "const" in shape ? [shape.const] : listOf(shape.enum);
}

function takes(shape: Fields, value: unknown): boolean {
  const types = shape.type === undefined ? choicesOf(shape).map(typeOf) : listOf(shape.type);
  if (types.length === 0 || (value === null && shape.nullable === true)) return true;
  return types.includes(typeOf(value)) || (typeof value === "number" && types.includes("integer"));
}

/** The alternatives that a schema allows, with references followed. One that says nothing takes any value. */
function shapesOf(schema: unknown, root: Fields, budget = { left: MAX_SHAPES }): Fields[] {
  if (!isFields(schema) || budget.left-- <= 0) return [{}];
  const { $ref, anyOf, oneOf, allOf, ...own } = schema;
  const parts = listOf(anyOf ?? oneOf ?? (listOf(allOf).length === 1 ? allOf : undefined));
  if (typeof $ref === "string" && $ref.startsWith("#")) {
    const steps = $ref.split("/").slice(1);
    parts.push(steps.reduce((at: unknown, step) => (isFields(at) ? at[step] : undefined), root));
  }
  if (parts.length === 0 || own.properties) return [own];
  return parts.flatMap((part) => shapesOf(part, root, budget)).map((shape) => ({ ...own, ...shape }));
}

/** Undefined if it is not JSON, or is a number that would lose digits. */
export function decoded(text: string): unknown {
  const bare = text.trim();
  if (/^(true|false|null)$/i.test(bare)) return JSON.parse(bare.toLowerCase());
  try {
    const value: unknown = JSON.parse(bare, (_key, each: unknown) => {
      if (typeof each === "number" && Math.abs(each) > Number.MAX_SAFE_INTEGER) throw new RangeError("Too many digits");
      return each;
    });
    return typeof value === "string" ? decoded(value) : value;
  } catch {
    return undefined;
  }
}

class Fitter {
  readonly #root: Fields;
  readonly #shapes = new Map<unknown, Fields[]>();

  constructor(root: Fields) {
    this.#root = root;
  }

  fit(value: unknown, schema: unknown, depth: number): unknown {
    if (depth > MAX_DEPTH) return value;
    const shapes = this.#shapesOf(schema);
    const fitting = (each: unknown): Fields[] => shapes.filter((shape) => takes(shape, each));
    const [shape, ...others] = fitting(value);
    if (shape) return others.length > 0 ? value : this.#within(value, shape, depth + 1);
    const inner = typeof value === "string" ? decoded(value) : undefined;
    if (inner !== undefined && fitting(inner).length > 0) return this.fit(inner, schema, depth + 1);
    // One item for a list. A string that might itself be a list is not one item.
    const item = isFields(inner) ? inner : value;
    const single = typeof item === "string" ? /^[^\s,;|[{]+$/.test(item) && inner !== null : item !== null;
    return single && fitting([]).length === 1 ? this.fit([item], schema, depth + 1) : value;
  }

  #shapesOf(schema: unknown): Fields[] {
    const shapes = this.#shapes.get(schema) ?? shapesOf(schema, this.#root);
    this.#shapes.set(schema, shapes);
    return shapes;
  }

  #within(value: unknown, shape: Fields, depth: number): unknown {
    if (Array.isArray(value)) {
      const tuple = listOf(shape.prefixItems ?? (Array.isArray(shape.items) ? shape.items : undefined));
      return value.map((item, index) => this.fit(item, tuple[index] ?? shape.items, depth));
    }
    if (isFields(value)) return this.#fields(value, shape, depth);
    if (typeof value !== "string") return value;
    const alike = choicesOf(shape).filter((each) => String(each).toLowerCase() === value.toLowerCase());
    return alike.length === 1 ? alike[0] : value;
  }

  #fields(value: Fields, shape: Fields, depth: number): Fields {
    const properties = new Map(Object.entries(isFields(shape.properties) ? shape.properties : {}));
    const required = listOf(shape.required);
    const meant = Map.groupBy(properties.keys(), foldName);
    const given = Map.groupBy(Object.keys(value), foldName);
    const entries = Object.entries(value).flatMap(([key, each]): [string, unknown][] => {
      const [match, rival] = meant.get(foldName(key)) ?? [];
      const name = match && !rival && given.get(foldName(key))?.length === 1 ? match : key;
      const closed = shape.additionalProperties === false && !shape.patternProperties;
      if (!properties.has(name) && closed && each === null) return [];
      const schema = properties.get(name) ?? shape.additionalProperties;
      const blank = each === null || (typeof each === "string" && /^(null|none|)$/i.test(each));
      const fitted = this.fit(each, schema, depth);
      const unfit = blank && !this.#shapesOf(schema).some((one) => takes(one, fitted));
      return unfit && properties.has(name) && !required.includes(name) ? [] : [[name, fitted]];
    });
    return Object.fromEntries(entries);
  }
}

export function fitArguments(args: Fields, schema: Fields): Fields {
  const fitted = new Fitter(schema).fit(args, schema, 0);
  return isFields(fitted) ? fitted : args;
}
