import type { FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";

/** A route is served, parsed and described in `/openapi.json` from this one definition. */
export interface Route<Input = unknown> {
  method: "GET" | "POST";
  path: string;
  summary: string;
  /** Needs no key. */
  open?: true;
  /** The body of a POST, or the query of a GET. */
  input?: z.ZodType<Input>;
  /** Its body is of any type, and is left for `handle` to read and to bound. */
  takesBytes?: true;
  /** Its body is of any type, and `handle` gets its bytes, within `limits.requestBytes`. */
  takesAnyBody?: true;
  /** In place of `limits.requestBytes`. */
  maxBytes?: number;
  /** The same, as another of the config's limits. */
  sizeLimit?: "imageRequestBytes";
  headers?: Record<string, string>;
  output?: z.ZodType;
  /** Content types other than JSON. */
  produces?: string[];
  /** Sees the body's bytes before they are parsed, and throws to refuse them. Needs an `input`, to refuse no body. */
  verify?: (body: Buffer, request: FastifyRequest) => Promise<void>;
  handle(input: Input, request: FastifyRequest, reply: FastifyReply): unknown;
}

export function route<Input>(definition: Route<Input>): Route {
  return definition as Route;
}
