import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { plainMessage } from "./plain-messages.ts";

// Here, so that no program can describe a fault in the validator's own words: tRPC and MCP do their own parsing.
z.config({ customError: plainMessage });

/** Every way a call can fail, with its HTTP status. */
export const ERROR_STATUS = {
  invalid_request: 400,
  tool_error: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  rate_limited: 429,
  internal: 500,
  run_failed: 502,
  unavailable: 503,
} as const;
export type ErrorType = keyof typeof ERROR_STATUS;

/** The `rule` of a conflict over a write whose `baseRevision` is no longer the stored one. */
export const STALE_RULE = "baseRevision";

export const errorBodySchema = z.object({
  type: z.enum(Object.keys(ERROR_STATUS) as [ErrorType]),
  message: z.string(),
  rule: z.string().optional().describe("The rule or setting that refused the call"),
  code: z.string().optional().describe("On OpenAI's routes, the code that its clients know"),
  retryAfterSeconds: z.number().optional(),
  taskId: z.string().optional(),
});
export type ErrorBody = z.infer<typeof errorBodySchema>;
export type ErrorExtras = Omit<ErrorBody, "type" | "message">;

/** A failure whose message is written for the caller. The message of any other error stays in the log. */
export class MusterError extends Error {
  override readonly name = "MusterError";
  readonly type: ErrorType;
  readonly extras: ErrorExtras;

  constructor(type: ErrorType, message: string, extras: ErrorExtras = {}) {
    super(message);
    this.type = type;
    this.extras = extras;
  }

  toJSON(): ErrorBody {
    return { type: this.type, message: this.message, ...this.extras };
  }
}

/** One line that names each field at fault. */
export function describeIssues(error: z.ZodError, prefix: PropertyKey[] = []): string {
  return error.issues
    .slice(0, 5)
    .map((issue) => {
      const path = toDotPath([...prefix, ...issue.path]);
      return path ? `${path}: ${issue.message}` : issue.message;
    })
    .join("; ");
}

export function parseInput<S extends z.ZodType>(schema: S, input: unknown, prefix: PropertyKey[] = []): z.output<S> {
  const parsed = schema.safeParse(input);
  if (!parsed.success) throw new MusterError("invalid_request", describeIssues(parsed.error, prefix));
  return parsed.data;
}
