import { z } from "zod";
import { isCredentialName } from "../kernel/redaction/credential-names.ts";
import { placeholderOf } from "../secrets/placeholders.ts";
import { ConfigError, configError, type Path, type Warn } from "./config-error.ts";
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

/** OpenClaw's way to say where a credential is. */
export const secretRefSchema = z.looseObject({ source: z.string(), id: z.string() });

/** A credential that cannot be had is left out with a warning. Only what needs it goes without. */
export function readCredential(
  value: string | z.output<typeof secretRefSchema>,
  path: Path,
  env: Env,
  warn: Warn,
): string | undefined {
  if (typeof value === "object" && value.source !== "env") {
    warn(path, `left out; a secret from "${value.source}" cannot be read, so write \${VAR} or \${secret:NAME}`);
    return undefined;
  }
  try {
    return expandVariables(typeof value === "object" ? `\${${value.id}}` : value, path, env) || undefined;
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    warn(path, `${error.reason}, so this setting is left out`);
    return undefined;
  }
}

function holdsCredential(path: Path): boolean {
  return isCredentialName(String(path.at(-1))) || path.at(-2) === "headers" || path.at(-2) === "env";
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
 * not act on, with a warning. Variables under such a key need not be set. With no `env`, none is expanded. What cannot
 * be left out stays as it is written, and `refuse` is told.
 */
export function prepareValues(
  schema: z.core.$ZodType,
  value: unknown,
  path: Path,
  env: Env | null,
  warn: Warn,
  refuse: (error: ConfigError) => void = () => {},
): unknown {
  if (typeof value === "string") {
    try {
      return env ? expandVariables(value, path, env) : value;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      refuse(error);
      return value;
    }
  }
  if (typeof value !== "object" || value === null) return value;
  const reference = "source" in value && holdsCredential(path) && secretRefSchema.safeParse(value).data;
  if (reference) return env ? readCredential(reference, path, env, warn) : value;
  const container = containerOf(schema);
  const prepare = (inner: z.core.$ZodType, key: PropertyKey, item: unknown): unknown =>
    prepareValues(inner, item, [...path, key], env, warn, refuse);

  if (Array.isArray(value)) {
    return value.map((item, index) =>
      prepare(container instanceof z.ZodArray ? container.element : container, index, item),
    );
  }
  if (!(container instanceof z.ZodObject)) {
    const inner = container instanceof z.ZodRecord ? container.valueType : container;
    const entries = Object.entries(value).map(([key, item]) => [key, prepare(inner, key, item)]);
    return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
  }

  const fields = new Map<string, z.core.$ZodType>(Object.entries(container.shape));
  const kept: Record<string, unknown> = {};
  for (const [key, item] of Object.entries(value)) {
    const field = fields.get(key);
    const foreign = field && foreignKeys.get(field);
    if (foreign?.refused) {
      refuse(configError([...path, key], foreign.message));
      kept[key] = item;
    } else if (field && foreign?.partly && z.core.util.isPlainObject(item)) {
      // A restriction that cannot be read is kept whole, so that validation says what is wrong with it.
      kept[key] = z.safeParse(field, item).data ?? item;
      const lost = leftOut(item, kept[key], []);
      if (lost.length > 0) warn([...path, key], `${foreign.message}. Left out: ${lost.join(", ")}`);
    } else if (foreign) warn([...path, key], foreign.message);
    else if (field) {
      const prepared = prepare(field, key, item);
      if (prepared !== undefined) kept[key] = prepared;
    } else {
      const keys = [...fields]
        .filter(([, known]) => !foreignKeys.has(known) || foreignKeys.get(known)?.partly)
        .map(([name]) => name);
      const strict = container.def.catchall instanceof z.ZodNever;
      const refusal = reviewUnknownKey([...path, key], item, { keys, strict }, warn);
      if (!refusal) continue;
      refuse(configError([...path, key], refusal));
      kept[key] = item;
    }
  }
  return kept;
}
