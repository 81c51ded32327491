interface Case {
  schema: unknown;
  /** A model's arguments, and what the tool must get if that differs. */
  given: Record<string, unknown>;
  sent?: Record<string, unknown>;
}

const string = { type: "string" };
const object = (properties: object, more: object = {}): object => ({ type: "object", properties, ...more });

/** Schemas as MCP servers write them, and as some provider or other refuses them. */
export const ODD_SCHEMAS: Record<string, Case> = {
  untyped: {
    schema: { properties: { a: { description: "Anything" }, b: { enum: [1, "x"] } } },
    given: { a: [1], b: 1 },
  },
  empty: { schema: {}, given: {} },
  union: {
    schema: {
      oneOf: [
        object({ kind: { const: "id" }, id: { type: "integer" } }, { required: ["kind", "id"] }),
        object({ kind: { const: "name" }, name: string }, { required: ["kind", "name"] }),
      ],
    },
    given: { kind: "id", id: 3 },
  },
  joined: {
    schema: {
      allOf: [{ $ref: "#/definitions/a~1b" }, object({ b: string })],
      definitions: { "a/b": object({ a: string }) },
    },
    given: { a: "1", b: "2" },
  },
  keys: {
    schema: object({ "filter[status]": string, $top: { type: "integer" }, top: string, labels: { type: "object" } }),
    given: { filter_status: "open", top: "x", labels: { filter_status: "data" } },
    sent: { "filter[status]": "open", top: "x", labels: { filter_status: "data" } },
  },
  cycle: {
    schema: object(
      { tree: { $ref: "#/$defs/node" } },
      { $defs: { node: object({ "@id": string, kids: { type: "array", items: { $ref: "#/$defs/node" } } }) } },
    ),
    given: { tree: { id: "a", kids: [{ id: "b", kids: [{ id: "c" }] }] } },
    sent: { tree: { "@id": "a", kids: [{ "@id": "b", kids: [{ "@id": "c" }] }] } },
  },
  dangling: { schema: object({ a: { $ref: "#/$defs/gone" }, b: { $ref: "other.json" } }), given: { a: 1, b: "x" } },
  lists: {
    schema: object({ at: { type: "array", items: [{ type: "number" }, string] }, any: { type: ["array", "null"] } }),
    given: { at: [1, "a"], any: [{ b: 2 }] },
  },
  booleans: {
    schema: object({ any: true, never: false, none: { not: {} } }, { required: ["any", "unlisted"] }),
    given: { any: 1, unlisted: 2 },
  },
  antique: {
    schema: object({
      n: { type: "int", required: true, minimum: 0, exclusiveMinimum: true },
      s: { type: "STRING", nullable: true },
    }),
    given: { n: 1, s: null },
  },
  strings: {
    schema: object({
      name: { ...string, pattern: String.raw`(?!-)\p{L}+`, maxLength: 100_000 },
      link: { ...string, format: "uri" },
    }),
    given: { name: "é", link: "a:b" },
  },
};
