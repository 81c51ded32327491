import type { JsonSchemaType, JsonSchemaValidator } from "@modelcontextprotocol/client";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import { withinCpuTime } from "../../kernel/time-limit.ts";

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
