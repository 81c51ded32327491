import { textContent } from "@muster/protocol";
import { z } from "zod";
import type { App } from "../kernel/context.ts";
import { outputCheck, type OutputSchema } from "../tasks/output-schema.ts";
import type { RunSettings } from "../tasks/records.ts";
import type { Params } from "./outside/own-arguments.ts";
import { portableTool } from "./outside/portable-tool.ts";
import type { CallSite, Tool } from "./tool.ts";

export const STRUCTURED_OUTPUT = "structured_output";

/** Adds the tool whose arguments are the task's output. It is not offered for an output that is not an object. */
export async function withOutputTool(
  app: App,
  site: CallSite,
  { outputSchema: schema, mustCall }: RunSettings,
): Promise<CallSite> {
  if (!schema || mustCall) return site;
  const check = await outputCheck(schema, app.config.current.limits);
  const tool: Tool<Params> = {
    name: STRUCTURED_OUTPUT,
    description: "Give the task's final result as the arguments. This ends your work, so call it last.",
    parameters: z.custom<Params>().superRefine((value, context) => {
      const fault = check(value);
      if (fault) context.addIssue(`The result does not satisfy the schema. ${fault}`);
    }),
    ofCaller: true,
    changes: () => false,
    execute: async (params) => ({
      content: textContent("Received."),
      details: {},
      endsRunWith: JSON.stringify(params),
    }),
  };
  return { ...site, tools: new Map(site.tools).set(tool.name, portableTool(tool, schema, "outputSchema") as Tool) };
}

/** For the system prompt. It has the whole schema, since a tool's is rewritten to what every provider takes. */
export function describeOutput(schema: OutputSchema, hasTool: boolean): string {
  const how = hasTool
    ? `When the work is done, call ${STRUCTURED_OUTPUT} with the result.`
    : "When the work is done, reply with the result as JSON and nothing else.";
  return `A program reads your final result. ${how} It must satisfy this JSON Schema:\n${JSON.stringify(schema)}`;
}
