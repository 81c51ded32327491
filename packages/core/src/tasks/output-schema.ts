// A caller's JSON Schema for a task's output. It is an outsider's, so it is compiled and applied under a time limit.
import { jsonExcess, MusterError } from "@muster/protocol";
import type { ErrorObject, Options, ValidateFunction } from "ajv";
import { LRUCache } from "lru-cache";
import { fingerprint } from "../kernel/digest.ts";
import type { Limits } from "../kernel/limits.ts";
import { withinCpuTime } from "../kernel/time-limit.ts";

export type OutputSchema = Record<string, unknown>;
/** What is wrong with a value, in words for the model, or null. */
export type OutputCheck = (value: unknown) => string | null;

const MAX_SCHEMA_CHARS = 100_000;
const OWN_MS = 50;
const FAULTS_NAMED = 10;
const FENCED = /^ {0,3}```[ \t]*(?:json)?[ \t\r]*$/gim;

/** Patterns that were written for other engines, with `\-` and the like, are not valid in Unicode mode. */
function toRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const OPTIONS: Options = {
  strict: false,
  strictNumbers: true,
  allErrors: true,
  ownProperties: true,
  logger: false,
  code: { regExp: Object.assign(toRegExp, { code: "toRegExp" }), optimize: false },
  inlineRefs: false,
};

let compiler: Promise<(schema: OutputSchema) => ValidateFunction> | undefined;
const compiled = new LRUCache<string, ValidateFunction>({ max: 200 });

async function loadCompiler(): Promise<(schema: OutputSchema) => ValidateFunction> {
  const [older, newer, formats] = await Promise.all([import("ajv"), import("ajv/dist/2020.js"), import("ajv-formats")]);
  // Made here, since what the time limit may stop must change nothing that outlives it.
  const drafts = [newer.default, older.default].map((Ajv) => {
    const ajv = new Ajv({ strict: false });
    return { Ajv, isSchema: ajv.compile({ $ref: ajv.defaultMeta() as string }) };
  });
  return ({ $schema, ...schema }) => {
    // This is ajv's own, and would make every value pass.
    delete schema.$async;
    const tried = typeof $schema === "string" && $schema.includes("/draft-0") ? drafts.toReversed() : drafts;
    const draft = tried.find(({ isSchema }) => isSchema(schema));
    if (!draft) throw new Error(describeFaults(tried[0]?.isSchema.errors?.slice(0, 1) ?? []));
    const ajv = new draft.Ajv({ ...OPTIONS, meta: false, validateSchema: false });
    const validate = formats.default.default(ajv).compile(schema);
    // A schema that refers straight to itself compiles, and then overflows the stack.
    validate(null);
    return validate;
  };
}

/** Throws `invalid_request` if the schema cannot be used, so call it before the task is accepted too. */
export async function outputCheck(schema: OutputSchema, limits: Limits): Promise<OutputCheck> {
  const validate = await compile(schema);
  return (value) => {
    const excess = jsonExcess(value, limits);
    if (excess) return `The JSON ${excess.fault} (${excess.rule}).`;
    const faults = withinCpuTime(() => (validate(value) ? "" : describeFaults(validate.errors ?? [])), OWN_MS);
    return (faults ?? "Checking it took too long, as a `pattern` can on a long string.") || null;
  };
}

async function compile(schema: OutputSchema): Promise<ValidateFunction> {
  const key = fingerprint(schema);
  const known = compiled.get(key);
  if (known) return known;
  const refuse = (why: string): never => {
    throw new MusterError("invalid_request", `outputSchema: ${why}`);
  };
  const { length } = JSON.stringify(schema);
  if (length > MAX_SCHEMA_CHARS) refuse(`it is longer than ${MAX_SCHEMA_CHARS} characters.`);
  const toValidator = await (compiler ??= loadCompiler());
  let validate: ValidateFunction | null;
  try {
    validate = withinCpuTime(() => toValidator(schema), OWN_MS + length / 500);
  } catch (error) {
    const cause = error instanceof RangeError ? "It refers to itself without end." : (error as Error).message;
    return refuse(`it is not a usable JSON Schema. ${cause}`);
  }
  if (!validate) return refuse("it takes too long to compile. Make it smaller.");
  compiled.set(key, validate);
  return validate;
}

function describeFaults(errors: ErrorObject[]): string {
  const lines = errors.slice(0, FAULTS_NAMED).map(({ instancePath, message, params }) => {
    const which: unknown =
      params.allowedValues ?? params.allowedValue ?? params.additionalProperty ?? params.unevaluatedProperty;
    const line = `${instancePath || "The value"} ${message}${which === undefined ? "" : `: ${JSON.stringify(which)}`}`;
    return `${line.slice(0, 500).toWellFormed()}.`;
  });
  const more = errors.length > FAULTS_NAMED ? [`There are ${errors.length - FAULTS_NAMED} more faults.`] : [];
  return [...new Set(lines), ...more].join(" ");
}

/**
 * The JSON text of a reply that satisfies the check, or else what is wrong. A reply's one code block is its JSON. JSON
 * amid prose is not looked for, since it may be an example or a quotation.
 */
export function readOutput(reply: string, check: OutputCheck): { json: string } | { fault: string } {
  const parts = reply.split(FENCED, 4);
  const json = (parts.length === 3 ? (parts[1] ?? "") : reply).trim();
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    return { fault: json ? `It is not JSON (${(error as Error).message.toWellFormed()}).` : "It is empty." };
  }
  const fault = check(value);
  return fault ? { fault } : { json };
}
