// What the rules of the hosted providers share. Beside each rule is the provider's page that states it, or "Reported"
// where the rule and its wording are known from users' public reports.
import { hash } from "node:crypto";
import type { IncomingHttpHeaders, ServerResponse } from "node:http";

export const MB = 1024 * 1024;

/** A rule throws it. */
export class Refusal extends Error {
  readonly status: number;
  readonly body: object;

  constructor(status: number, message: string, body: object) {
    super(message);
    this.status = status;
    this.body = body;
  }
}

export interface Limits {
  window: number;
  maxTokens: number;
}

export interface Call<Body> {
  body: Body;
  headers: IncomingHttpHeaders;
  /** In place of the model's own. */
  limits?: Partial<Limits> | undefined;
  /** What this server signs thinking with. It refuses any other signature. */
  signature?: string;
}

export async function refusalBy(check: Promise<void>): Promise<Refusal | undefined> {
  try {
    await check;
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

export function sendRefusal(response: ServerResponse, { status, body }: Refusal): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

export function bytesOf({ headers }: Call<unknown>): number {
  return Number(headers["content-length"] ?? 0);
}

export interface Picture {
  /** Where it is in the request. */
  at: string;
  mimeType: string;
  /** Base64. */
  data: string;
}

/** Four bytes of the request to a token, and 1,500 tokens to an image. */
export function tokensIn(call: Call<unknown>, pictures: Picture[]): number {
  const encoded = pictures.reduce((sum, { data }) => sum + data.length, 0);
  return Math.ceil((bytesOf(call) - encoded) / 4) + pictures.length * 1500;
}

export interface Decoded {
  mimeType: string;
  width: number;
  height: number;
  animated: boolean;
}

const decoded = new Map<string, Promise<Decoded | null>>();

/** Null unless all of it can be read. Each request repeats the images of the last, so the answers are kept. */
export function decode({ data }: Picture): Promise<Decoded | null> {
  const key = hash("sha1", data);
  const result = decoded.get(key) ?? read(Buffer.from(data, "base64")).catch(() => null);
  decoded.set(key, result);
  return result;
}

async function read(bytes: Buffer): Promise<Decoded> {
  const image = (await import("sharp")).default(bytes, { failOn: "error" });
  const { format, width, height, pages = 1 } = await image.metadata();
  await image.resize(8, 8, { fit: "fill" }).raw().toBuffer();
  return { mimeType: `image/${format}`, width, height, animated: pages > 1 };
}

export type Schema = Record<string, unknown>;

const TYPES = new Set<unknown>(["object", "array", "string", "number", "integer", "boolean", "null"]);
const NAMED = new Set(["properties", "patternProperties", "$defs", "definitions"]);
const NESTED = new Set(["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"]);

/** Visits a schema and each one inside it. */
export function eachSchema(schema: unknown, visit: (node: Schema, path: string[]) => void, path: string[] = []): void {
  if (typeof schema !== "object" || schema === null) return;
  visit(schema as Schema, path);
  for (const [key, value] of Object.entries(schema)) {
    if (NAMED.has(key) || (NESTED.has(key) && Array.isArray(value)))
      for (const [name, inner] of Object.entries(value ?? {})) eachSchema(inner, visit, [...path, key, name]);
    else if (NESTED.has(key)) eachSchema(value, visit, [...path, key]);
  }
}

/** The value that JSON Schema 2020-12 does not allow here, such as a tuple of draft 7 or a flag of draft 4. */
export function outdatedIn({ type, items, required, exclusiveMinimum, exclusiveMaximum }: Schema): unknown {
  if (Array.isArray(items)) return items;
  if (required !== undefined && !Array.isArray(required)) return required;
  if (typeof exclusiveMinimum === "boolean" || typeof exclusiveMaximum === "boolean") return true;
  return type === undefined || TYPES.has(type) || (Array.isArray(type) && type.every((each) => TYPES.has(each)))
    ? undefined
    : type;
}

export function lacksItems({ type, items }: Schema): boolean {
  return items === undefined && (type === "array" || (Array.isArray(type) && type.includes("array")));
}
