import type { JsonSchemaType, JsonSchemaValidator } from "@modelcontextprotocol/client";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import { z } from "zod";
import { withinCpuTime } from "../../kernel/time-limit.ts";
import type { Params } from "./own-arguments.ts";

export const ANY_ARGUMENTS = z.record(z.string(), z.unknown());

const validators = new CfWorkerJsonSchemaValidator();

/** A server's schema that cannot be read here, or is slow to check as a `pattern` can be, is left to its server. */
export function getValidator<T>(schema: JsonSchemaType): JsonSchemaValidator<T> {
  return (value) => {
    const unchecked = { valid: true, data: value as T, errorMessage: undefined } as const;
    try {
      return withinCpuTime(() => validators.getValidator<T>(structuredClone(schema))(value)) ?? unchecked;
    } catch {
      return unchecked;
    }
  };
}

export function argumentsFor(schema: unknown): z.ZodType<Params> {
  return ANY_ARGUMENTS.superRefine((args, context) => {
    const message = getValidator(schema as JsonSchemaType)(args).errorMessage;
    if (message) context.addIssue({ code: "custom", message });
  });
}
