// Makes inputs from a JSON Schema. Each is plain but for one nasty value, so that it gets past validation to the code.
import * as fc from "fast-check";

export interface Schema {
  type?: string | string[];
  format?: string;
  enum?: unknown[];
  const?: unknown;
  anyOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  maxItems?: number;
}

/** What a field's schema does not say. */
export interface Field {
  /** A value that works, such as the key of a session that exists. */
  plain?: unknown;
  /** Puts a nasty text where it can do no harm, or where it will be read. Such a field gets no other nasty value. */
  wrap?: ((text: string) => unknown)[];
}

/** A little under `limits.requestBytes`, which leaves room for the rest of a request. */
const MOST_BYTES = 2_090_000;
/** A little under `limits.jsonValues`. */
const MOST_VALUES = 19_900;
/** As `limits.jsonDepth`, less the levels of a request around the value. */
const DEEPEST = 60;
/** Fields that could make the gateway reach an address, run something, or touch a file. */
const REACHES_OUT = /url|uri|host$|origin|endpoint|command$|script|dir|path|file/i;

// None of these, however often repeated, is an address, a command that does anything, or a way out of a folder.
// prettier-ignore
const UNITS = [
  "a", "a ", "aB", "0f", " ", "\n", "\r\n", "\t", "\0", "\ud800", "\udc00a", "😀", "漢", "ﷺ", "e\u0301", "\u202e", "\u001b[",
  '"', "'", "\\", "%", "_", "*", "*a", "a/", "a.", "-", ",", "(", "[", "{a,", "<", "<think>", "```\n", "${", "a@", "token=",
];

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

function text(maxLength = Infinity): fc.Arbitrary<string> {
  const lengths =
    maxLength === Infinity ? [0, 1, 200, 10_000, 190_000, Infinity, Infinity] : [0, 1, maxLength, maxLength];
  return fc.tuple(fc.constantFrom(...UNITS), fc.constantFrom(...lengths)).map(([unit, length]) => {
    const fit = Math.floor(MOST_BYTES / (bytesOf(unit) - 2));
    return unit.repeat(Math.min(Math.ceil(length / unit.length), fit)).slice(0, length);
  });
}

function many<T>(item: T, most = Infinity): T[] {
  return Array<T>(Math.min(most, Math.floor(MOST_BYTES / (bytesOf(item) + 1)))).fill(item);
}

function nested(depth: number): unknown {
  return depth === 0 ? "a" : { a: nested(depth - 1) };
}

const anyObject: fc.Arbitrary<unknown> = fc.oneof(
  text().map((value) => ({ a: value })),
  text().map((key) => ({ [key]: "a" })),
  fc
    .tuple(fc.constantFrom(0, "a", {}, []), fc.constantFrom(MOST_VALUES, Infinity))
    .map(([item, most]) => ({ a: many(item, most) })),
  fc.constantFrom(DEEPEST, 2000).map(nested),
  fc
    .constantFrom(1000, MOST_VALUES, 150_000)
    .map((count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, "a"]))),
  fc.constantFrom("__proto__", "constructor", "toString").map((key) => ({ [key]: { a: "a" } })),
);

export function inputsFor(root: Schema, fields: Record<string, Field>): fc.Arbitrary<unknown> {
  function object(schema: Schema, nastyName?: string): fc.Arbitrary<unknown> {
    const chosen = Object.entries(schema.properties ?? {}).filter(
      ([name]) => name === nastyName || schema.required?.includes(name) || fields[name]?.plain !== undefined,
    );
    return fc.record(
      Object.fromEntries(chosen.map(([name, each]) => [name, (name === nastyName ? nasty : plain)(each, name)])),
    );
  }

  function plain(schema: Schema, name: string): fc.Arbitrary<unknown> {
    const choices = choicesOf(schema);
    if ("const" in schema) return fc.constant(schema.const);
    if (schema.enum) return fc.constantFrom(...schema.enum);
    if (fields[name]?.plain !== undefined) return fc.constant(fields[name].plain);
    if (choices) return fc.oneof(...choices.map((each) => plain(each, name)));
    if (schema.type === "object") return object(schema);
    if (schema.type === "array") return plain(schema.items ?? {}, name).map((item) => [item]);
    if (schema.type === "boolean") return fc.boolean();
    if (schema.type === "integer" || schema.type === "number") return fc.constant(Math.max(schema.minimum ?? 1, 1));
    if (schema.type === "null") return fc.constant(null);
    requireHarmless(name);
    return fc.constant(schema.format === "date-time" ? "2100-01-01T00:00:00Z" : "a");
  }

  function nasty(schema: Schema, name: string): fc.Arbitrary<unknown> {
    const choices = choicesOf(schema);
    const { wrap } = fields[name] ?? {};
    if (schema.enum || "const" in schema || schema.type === "boolean" || schema.type === "null")
      return plain(schema, name);
    if (wrap) return fc.tuple(fc.constantFrom(...wrap), text(schema.maxLength)).map(([put, value]) => put(value));
    if (choices) return fc.oneof(...choices.map((each) => nasty(each, name)));
    if (schema.type === "array") {
      const { items = {}, maxItems } = schema;
      return fc.oneof(
        nasty(items, name).map((item) => [item]),
        plain(items, name).map((item) => many(item, maxItems)),
      );
    }
    if (schema.type === "integer" || schema.type === "number") {
      const { minimum = -1, maximum = Number.MAX_SAFE_INTEGER } = schema;
      return fc.constantFrom(minimum, maximum, 0, 0.5, Math.min(maximum, 2 ** 31));
    }
    if (schema.format === "date-time") {
      return fc.constantFrom(
        "0000-01-01T00:00:00Z",
        "0001-01-02T00:00:00+15:59",
        "9999-12-30T23:59:59-15:59",
        "2030-01-01T00:00:00+23:59",
        "9999-12-31T23:59:59-15:59",
      );
    }
    if (schema.type === "string") {
      requireHarmless(name);
      return fc.oneof({ weight: 6, arbitrary: text(schema.maxLength) }, fc.constantFrom("__proto__", "9".repeat(15)));
    }
    const names = Object.keys(schema.properties ?? {});
    if (names.length === 0) return anyObject;
    // Text is where the cost is.
    const weightOf = (each: string): number => (schema.properties?.[each]?.type === "boolean" ? 1 : 4);
    return fc.oneof(...names.map((each) => ({ weight: weightOf(each), arbitrary: object(schema, each) })));
  }

  return fc.oneof({ weight: 7, arbitrary: nasty(root, "") }, plain(root, ""));
}

function choicesOf(schema: Schema): Schema[] | undefined {
  return Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : (schema.anyOf ?? schema.oneOf);
}

function requireHarmless(name: string): void {
  if (REACHES_OUT.test(name))
    throw new Error(`Say in e2e/api/sweep/fields.ts how to keep the field "${name}" harmless`);
}

/** Short enough for a report. */
export function describeInput(input: unknown): string {
  const shortened = JSON.stringify(input, (_, value: unknown) => {
    if (typeof value === "string" && value.length > 40) return `${value.slice(0, 12)}… (${value.length})`;
    return Array.isArray(value) && value.length > 3 ? [value[0], `… (${value.length})`] : value;
  });
  return shortened?.slice(0, 240) ?? "";
}
