import type { App } from "@muster/core";
import { MusterError } from "@muster/protocol";

/** Parsing JSON that is deep, or made of very many values, is safe. Validating, redacting or storing it is not. */
export function checkJsonSize(app: App, json: unknown): void {
  const { jsonDepth, jsonValues } = app.config.current.limits;
  let values = 0;
  function visit(value: unknown, depth: number): void {
    if (typeof value !== "object" || value === null) return;
    if (depth === jsonDepth) refuse(`is nested more than ${jsonDepth} deep`, "limits.jsonDepth");
    values += (Array.isArray(value) ? value : Object.keys(value)).length;
    if (values > jsonValues) refuse(`holds more than ${jsonValues} values`, "limits.jsonValues");
    for (const each of Object.values(value)) visit(each, depth + 1);
  }
  visit(json, 0);
}

function refuse(fault: string, rule: string): never {
  throw new MusterError("invalid_request", `The JSON ${fault} (${rule}).`, { rule });
}
