import { z } from "zod";
import { sha256 } from "../../kernel/digest.ts";
import type { Tool } from "../tool.ts";
import type { Params } from "./own-arguments.ts";
import {
  ABRIDGED,
  isJson,
  type Portable,
  type PortableSchema,
  portableSchema,
  UnfitSchema,
} from "./portable-schema.ts";

/** What Anthropic takes as a parameter's name. */
const PLAIN_KEY = /^(?!__proto__$)[\w.-]{1,64}$/;

/**
 * The tool as every provider takes it. A parameter that had to be renamed may be given by either name. `lenient` checks
 * the arguments if the schema is not valid.
 */
export function portableTool(
  tool: Tool<Params>,
  original: unknown,
  rule: string,
  lenient: z.ZodType<Params> = tool.parameters,
): Tool<Params> {
  try {
    const portable = portableSchema(original);
    return withSchema(portable.checkable ? tool : { ...tool, parameters: lenient }, portable);
  } catch (error) {
    if (error instanceof UnfitSchema) return unfitTool(tool, rule, error.message);
    throw error;
  }
}

/** It is neither offered nor run, and "explain" says why. */
export function unfitTool(tool: Tool<Params>, rule: string, cause: string): Tool<Params> {
  const refusal = { layer: "tool", rule, reason: `${tool.name} cannot be offered: ${cause}` };
  return { ...tool, jsonSchema: { type: "object" }, unavailableAt: () => refusal };
}

function withSchema(tool: Tool<Params>, { schema, note }: PortableSchema): Tool<Params> {
  const names = new Set(namesIn(schema));
  const shown = new Map<string, string>();
  for (const name of [...names].filter((each) => !PLAIN_KEY.test(each))) {
    const plain = name.replaceAll(/[^\w.-]+/g, "_").replaceAll(/^_+|(?<!_)_+$/g, "");
    const free =
      PLAIN_KEY.test(plain) && !names.has(plain) ? plain : `${plain.slice(0, 55)}_${sha256(name).slice(0, 8)}`;
    names.add(free);
    shown.set(name, free);
  }
  const description = [tool.description, note].filter(Boolean).join("\n");
  if (shown.size === 0) return { ...tool, description, jsonSchema: schema };
  const originals = new Map([...shown].map(([name, plain]) => [plain, name]));
  return {
    ...tool,
    description,
    jsonSchema: rename(schema, shown),
    parameters: z.preprocess((args) => restore(args, [schema], originals), tool.parameters),
  };
}

function namesIn({ properties = {}, anyOf = [], items, additionalProperties: others }: Portable): string[] {
  const inner = [...Object.values(properties), ...anyOf, items, others].filter((each) => typeof each === "object");
  return [...Object.keys(properties), ...inner.flatMap(namesIn)];
}

function rename(schema: Portable, shown: Map<string, string>): Portable {
  const { properties, required, anyOf, items, additionalProperties: others } = schema;
  const renamed = Object.entries(properties ?? {}).map(([name, each]): [string, Portable] => {
    const plain = shown.get(name);
    const description = `${each.description ?? ""} (for ${JSON.stringify(name)})`.trim();
    return [plain ?? name, { ...rename(each, shown), ...(plain && { description }) }];
  });
  return {
    ...schema,
    ...(properties && { properties: Object.fromEntries(renamed) }),
    ...(required && { required: required.map((name) => shown.get(name) ?? name) }),
    ...(anyOf && { anyOf: anyOf.map((each) => rename(each, shown)) }),
    ...(items && { items: rename(items, shown) }),
    ...(typeof others === "object" && { additionalProperties: rename(others, shown) }),
  };
}

/** The keys of a free-form object are data, and stay. Where the schema was cut short, any key may be a renamed one. */
function restore(value: unknown, schemas: Portable[], originals: Map<string, string>): unknown {
  const choices = schemas.flatMap((each) => [each, ...(each.anyOf ?? [])]);
  const cut = choices.filter((each) => each[ABRIDGED]);
  if (Array.isArray(value)) {
    const items = [...cut, ...choices.flatMap<Portable>((each) => each.items ?? [])];
    return value.map((each) => restore(each, items, originals));
  }
  if (!isJson(value)) return value;
  const declared = (name: string): Portable[] =>
    choices.flatMap<Portable>(({ properties = {} }) => (Object.hasOwn(properties, name) && properties[name]) || []);
  const others = choices.map((each) => each.additionalProperties).filter((each) => typeof each === "object");
  const entries = Object.entries(value).map(([key, each]) => {
    const original = originals.get(key) ?? key;
    const name = cut.length > 0 || declared(original).length > 0 ? original : key;
    return [name, restore(each, [...cut, ...declared(name), ...others], originals)];
  });
  return Object.fromEntries(entries);
}
