import type { ToolResult } from "@muster/protocol";
import { z } from "zod";
import { parametersOf, validatorOf } from "../../config/own-tool-schema.ts";
import type { CustomToolConfig } from "../../kernel/config.ts";
import { withinCpuTime } from "../../kernel/time-limit.ts";
import { bashTool } from "../builtin/bash.ts";
import { forOwnTool } from "../task-folder.ts";
import type { Tool } from "../tool.ts";
import { originEnv, originOf } from "./call-origin.ts";
import { buildArguments, type Params, type ValueSchema } from "./own-arguments.ts";
import { portableTool } from "./portable-tool.ts";

/** The operator chose the command, so it needs no approval. It runs where the session's other commands do. */
export function ownTool(name: string, config: CustomToolConfig): Tool<Params> {
  const jsonSchema = parametersOf(config);
  const schemas = jsonSchema.properties as Record<string, ValueSchema>;
  const declared = timed(validatorOf(config) as z.ZodType<Params>);
  const tool: Tool<Params> = {
    name,
    description: config.description,
    parameters: declared.superRefine((params, context) => {
      for (const [parameter, message] of buildArguments(config.command, schemas, params).faults)
        context.addIssue({ code: "custom", path: [parameter], message });
    }),
    outside: true,
    changes: () => !config.readOnly,
    parallel: config.readOnly,
    async execute(params, call) {
      const { argv: command } = buildArguments(config.command, schemas, params);
      const { timeoutSeconds } = config;
      const placed = forOwnTool(call);
      const env = { ...config.env, ...originEnv(originOf(call)), ...placed.env };
      const outcome = (await bashTool.execute({ command, env, timeoutSeconds }, placed.call)) as ToolResult;
      const structure = !outcome.isError && structureIn((outcome.details as { stdout: string }).stdout);
      return structure ? { ...outcome, details: structure } : outcome;
    },
  };
  return portableTool(tool, jsonSchema, `tools.custom.${name}`);
}

/** A `pattern` such as `^(\w+ ?)+$` can take hours over a short value that does not match. */
function timed(schema: z.ZodType<Params>): z.ZodType<Params> {
  return z.unknown().transform((given, context) => {
    const parsed = withinCpuTime(() => schema.safeParse(given));
    if (parsed?.success) return parsed.data;
    if (!parsed) context.addIssue("A value took too long to check against its pattern, and so was refused");
    for (const issue of parsed?.error.issues ?? []) context.addIssue({ ...issue });
    return z.NEVER;
  });
}

function structureIn(stdout: string): object | null {
  try {
    const value: unknown = JSON.parse(stdout.trim());
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}
