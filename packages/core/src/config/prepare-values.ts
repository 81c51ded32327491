import { z } from "zod";
import { placeholderOf } from "../secrets/placeholders.ts";
import { configError, type Path, type Warn } from "./config-error.ts";
import { foreignKeys, reviewUnknownKey } from "./foreign-keys.ts";

export type Env = Record<string, string | undefined>;

/** Where a placeholder is filled in when it is used. Anywhere else it would be taken for the value. */
const TAKES_SECRET =
  /^(?:models\.providers\..+\.(?:apiKey|headers\.[^.]+)|mcp\.servers\..+\.(?:headers|env)\.[^.]+|(?:.+\.)?tools\.(?:exec|bash|custom\..+)\.env\.[^.]+|.+\.(?:web\.search(?:\.\w+)?|webSearch)\.apiKey|skills\.entries\..+\.(?:apiKey|env\.[^.]+))$/;

export function expandVariables(text: string, path: Path, env: Env): string {
  return text.replace(/\$(\$?)\{([^{}]*)\}/g, (written, escaped: string, name: string) => {
    if (escaped) return written.slice(1);
    const secret = /^secret:(\w+)$/.exec(name)?.[1];
    if (secret && TAKES_SECRET.test(path.join("."))) return placeholderOf(secret);
    if (secret) {
      const places =
        "a provider's apiKey or headers, a search service's or a skill's apiKey, an MCP server's headers or env, and the env of exec, a skill or an own tool";
      throw configError(path, `a secret can be named only in ${places}`);
    }
    if (!/^[A-Za-z_]\w*$/.test(name)) throw configError(path, "write a variable as ${NAME}, or $${ for a plain ${");
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    if (!value) throw configError(path, `the environment variable ${name} is ${value === "" ? "empty" : "not set"}`);
    return value;
  });
}

function leftOut(written: unknown, kept: unknown, path: Path): string[] {
  if (kept === undefined) return [z.core.toDotPath(path)];
  if (!z.core.util.isPlainObject(written) || !z.core.util.isPlainObject(kept)) return [];
  return Object.entries(written).flatMap(([key, item]) => leftOut(item, kept[key], [...path, key]));
}

/** The schema that says what an object or array at this place holds. */
function containerOf(schema: z.core.$ZodType): z.core.$ZodType {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    return containerOf(schema.unwrap());
  if (schema instanceof z.ZodUnion) return schema.options.find((option) => option instanceof z.ZodObject) ?? schema;
  return schema;
}

/**
 * Walks a value beside its schema, ahead of validation. It expands `${VAR}`, and takes out each key that Muster does
 * not act on, with a warning or an error. Variables under such a key need not be set. With no `env`, none is expanded.
 */
export function prepareValues(
  schema: z.core.$ZodType,
  value: unknown,
  path: Path,
  env: Env | null,
  warn: Warn,
): unknown {
  if (typeof value === "string") return env ? expandVariables(value, path, env) : value;
  if (typeof value !== "object" || value === null) return value;
  const container = containerOf(schema);
  const prepare = (inner: z.core.$ZodType, key: PropertyKey, item: unknown): unknown =>
    prepareValues(inner, item, [...path, key], env, warn);

  if (Array.isArray(value)) {
    return value.map((item, index) =>
      prepare(container instanceof z.ZodArray ? container.element : container, index, item),
    );
  }
  if (!(container instanceof z.ZodObject)) {
    const inner = container instanceof z.ZodRecord ? container.valueType : container;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, prepare(inner, key, item)]));
  }

  const fields = new Map<string, z.core.$ZodType>(Object.entries(container.shape));
  const kept: Record<string, unknown> = {};
  for (const [key, item] of Object.entries(value)) {
    const field = fields.get(key);
    const foreign = field && foreignKeys.get(field);
    if (foreign?.refused) throw configError([...path, key], foreign.message);
    if (field && foreign?.partly && z.core.util.isPlainObject(item)) {
      // A restriction that cannot be read is kept whole, so that validation says what is wrong with it.
      kept[key] = z.safeParse(field, item).data ?? item;
      const lost = leftOut(item, kept[key], []);
      if (lost.length > 0) warn([...path, key], `${foreign.message}. Left out: ${lost.join(", ")}`);
    } else if (foreign) warn([...path, key], foreign.message);
    else if (field) kept[key] = prepare(field, key, item);
    else {
      const keys = [...fields]
        .filter(([, known]) => !foreignKeys.has(known) || foreignKeys.get(known)?.partly)
        .map(([name]) => name);
      reviewUnknownKey([...path, key], item, { keys, strict: container.def.catchall instanceof z.ZodNever }, warn);
    }
  }
  return kept;
}
