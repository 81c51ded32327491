// The checks that need no model.
import { setImmediate as afterInput } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type Checks, fieldAt, MusterError, type WrittenCase } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import { withinCpuTime } from "../kernel/time-limit.ts";
import { outputCheck, readOutput } from "../tasks/output-schema.ts";

export interface Answer {
  reply: string;
  /** The names of the tools that the model called. */
  called: string[];
  cost: number;
}

const listOf = (given: Checks["contains"]): string[] => [given ?? []].flat().map(String);

/** What is wrong with the answer, in a sentence for each check that it fails. */
export async function faultsOf(app: App, checks: Checks, { reply, called, cost }: Answer): Promise<string[]> {
  const { equals, matches, schema, fields = {}, maxUsd } = checks;
  const lower = reply.toLowerCase();
  // As a tool policy reads it, or `notCalled: group:fs` would always pass.
  const wasCalled = (pattern: string): boolean => called.some((name) => app.toolNames.matches(pattern, name));
  const has = (text: string): boolean => lower.includes(text.toLowerCase());
  const faults = [
    equals !== undefined && reply.trim() !== String(equals).trim() && `The reply is not "${equals}".`,
    ...listOf(checks.contains).map((text) => !has(text) && `The reply lacks "${text}".`),
    ...listOf(checks.notContains).map((text) => has(text) && `The reply contains "${text}".`),
    ...listOf(checks.called).map((name) => !wasCalled(name) && `${name} was not called.`),
    ...listOf(checks.notCalled).map((name) => wasCalled(name) && `${name} was called.`),
    maxUsd !== undefined && cost > maxUsd && `It cost $${Number(cost.toPrecision(3))}, over $${maxUsd}.`,
  ];
  if (matches) {
    const found = withinCpuTime(() => new RegExp(matches).test(reply));
    if (!found) faults.push(found === null ? `/${matches}/ took too long.` : `The reply does not match /${matches}/.`);
  }
  if (schema ?? checks.fields) {
    const output = readOutput(reply, await outputCheck(schema ?? {}, app.config.current.limits));
    const value: unknown = "json" in output && JSON.parse(output.json);
    if ("fault" in output) faults.push(output.fault);
    else
      for (const [path, wanted] of Object.entries(fields)) {
        const found = fieldAt(value, path);
        if (!isDeepStrictEqual(found, wanted))
          faults.push(`${path} is ${JSON.stringify(found) ?? "missing"}, not ${JSON.stringify(wanted)}.`);
      }
  }
  return faults.filter((fault) => typeof fault === "string");
}

/** So that a schema that cannot be used is refused at once, and not found in a run. */
export async function requireUsableSchemas(app: App, cases: Partial<WrittenCase>[]): Promise<void> {
  for (const [at, { outputSchema, expect }] of cases.entries()) {
    for (const [name, schema] of Object.entries({ outputSchema, "expect.schema": expect?.schema })) {
      if (!schema) continue;
      await outputCheck(schema, app.config.current.limits).catch(({ message }: Error) => {
        const place = cases.length > 1 ? `cases[${at}].${name}` : name;
        throw new MusterError("invalid_request", message.replace("outputSchema", place));
      });
      await afterInput();
    }
  }
}
