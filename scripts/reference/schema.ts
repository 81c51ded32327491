// JSON Schema is the one form in which the pages hold a shape, whether it came from Zod or from a TypeScript type.
import { z } from "zod";
import { foreignKeys } from "../../packages/core/src/config/foreign-keys.ts";
import { lenientText } from "../../packages/core/src/config/lenient-text.ts";

export interface Schema {
  $ref?: string;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  description?: string;
  default?: unknown;
  format?: string;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  maxItems?: number;
  /** A key of OpenClaw's that Muster does not act on. */
  foreign?: "ignored" | "refused";
  /** A tool takes it, and does not offer it. */
  hidden?: boolean;
}

export function fromZod(schema: z.ZodType): Schema {
  return z.toJSONSchema(schema, {
    io: "input",
    override({ zodSchema, jsonSchema }) {
      // It also takes a number, and OpenClaw's reference to a secret, which nobody needs to write.
      if (zodSchema === lenientText) Object.assign(jsonSchema, { type: "string", anyOf: undefined });
      const mark = foreignKeys.get(zodSchema);
      if (mark && !mark.partly) jsonSchema.foreign = mark.refused ? "refused" : "ignored";
    },
  }) as Schema;
}

export function variantsOf(schema: Schema): Schema[] {
  const { type, anyOf = schema.oneOf } = schema;
  if (anyOf) return anyOf.flatMap(variantsOf);
  return Array.isArray(type) ? type.map((each) => ({ ...schema, type: each })) : [schema];
}

export function valuesOf({ additionalProperties: values, properties }: Schema): Schema | undefined {
  return typeof values === "object" && !properties ? values : undefined;
}

/** The objects with known fields that a value can be or hold, and what leads from the value to them. */
export function objectsIn(schema: Schema, step: string = ""): { step: string; object: Schema }[] {
  return variantsOf(schema).flatMap((each) => {
    const values = valuesOf(each);
    if (each.items) return objectsIn(each.items, `${step}[]`);
    if (values) return objectsIn(values, `${step}.<name>`);
    return each.properties ? [{ step, object: each }] : [];
  });
}

/** Adds the doc comments of `type`, which is the same shape as the compiler sees it. */
export function withDocs(schema: Schema, type: Schema): Schema {
  const documented = objectsIn(type).map(({ object }) => object.properties!);
  for (const { object } of objectsIn(schema)) {
    for (const [name, field] of Object.entries(object.properties!)) {
      const twin = documented.find((fields) => fields[name])?.[name] ?? {};
      const description = twin.description ?? field.description;
      object.properties![name] = withDocs({ ...field, ...(description && { description }) }, twin);
    }
  }
  return schema;
}
