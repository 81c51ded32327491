import { z } from "zod";
import type { CustomToolConfig } from "../kernel/config.ts";

/** `{name}`, or `\{` for a plain brace. `${name}` and `{{name}}` belong to other languages, and are left alone. */
export const PLACEHOLDER = /\\\{|(?<![${])\{([A-Za-z_][\w-]*)\}/g;

const type = z.enum(["string", "number", "integer", "boolean", "array", "object"]);
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const count = z.int().min(0);

const pattern = z.string().superRefine((source, context) => {
  try {
    RegExp(source);
  } catch (error) {
    context.addIssue({ code: "custom", message: (error as SyntaxError).message });
  }
});

/** The keywords that are enforced. Any other is an error, because a misspelled one would guard nothing. */
const keywords = z
  .strictObject({
    $schema: z.string(),
    type,
    title: z.string(),
    description: z.string(),
    default: z.unknown(),
    examples: z.array(z.unknown()),
    enum: z.array(scalar).min(1),
    const: scalar,
    pattern,
    format: z.enum(["email", "uri", "uuid", "date", "date-time", "time", "duration", "ipv4", "ipv6"]),
    minLength: count,
    maxLength: count,
    minimum: z.number(),
    maximum: z.number(),
    exclusiveMinimum: z.number(),
    exclusiveMaximum: z.number(),
    multipleOf: z.number().positive(),
    minItems: count,
    maxItems: count,
    required: z.array(z.string()),
    additionalProperties: z.boolean(),
    items: z.lazy((): z.ZodType => valueSchema),
    properties: z.lazy((): z.ZodType<Record<string, unknown>> => z.record(z.string(), valueSchema)),
  })
  .partial();

const valueSchema = keywords.superRefine((schema, context) => {
  const fault = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
  if (!schema.type && !schema.enum && schema.const === undefined) fault(["type"], "give a type or an enum");
  if (schema.type === "array" && !schema.items) fault(["items"], "say what the list holds");
  for (const [index, name] of (schema.required ?? []).entries()) {
    if (!Object.hasOwn(schema.properties ?? {}, name)) fault(["required", index], `"${name}" is not in properties`);
  }
});

/** A parameter that is not declared is refused, since it would be dropped without a word. */
export function parametersOf({ parameters }: Pick<CustomToolConfig, "parameters">): Record<string, unknown> {
  return { type: "object", properties: {}, additionalProperties: false, ...parameters };
}

export function validatorOf(tool: Pick<CustomToolConfig, "parameters">): z.ZodType {
  return z.fromJSONSchema(parametersOf(tool), { registry: z.registry() });
}

export function checkOwnTool(tool: Pick<CustomToolConfig, "parameters" | "command">, context: z.RefinementCtx): void {
  const fault = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
  const { data, error } = valueSchema.safeParse(parametersOf(tool));
  if (error) return error.issues.forEach(({ path, message }) => fault(["parameters", ...path], message));
  if (data.type !== "object") return fault(["parameters", "type"], 'expected "object"');
  try {
    validatorOf(tool);
  } catch (failure) {
    return fault(["parameters"], (failure as Error).message);
  }
  for (const [index, argument] of tool.command.entries()) {
    for (const [written, name] of argument.matchAll(PLACEHOLDER)) {
      if (name === undefined) continue;
      if (index === 0) fault(["command", 0], "a parameter cannot choose the program");
      else if (!Object.hasOwn(data.properties ?? {}, name))
        fault(["command", index], `${written} is not in parameters.properties; write \\${written} for plain text`);
    }
  }
}
