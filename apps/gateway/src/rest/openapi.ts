import { errorBodySchema } from "@muster/protocol";
import type { AnyTRPCProcedure } from "@trpc/server";
import { z } from "zod";
import { appRouter } from "../trpc/router.ts";
import { type Route, route } from "./route.ts";

const JSON_TYPE = "application/json";
const PATH_PARAMETER = /:(\w+)/g;

/** Describes `routes`, itself and every tRPC procedure, from the schemas that parse their input. */
export function openApiRoute(routes: Route[], version: string): Route {
  const self: Route = route({
    method: "GET",
    path: "/openapi.json",
    summary: "This description",
    handle: () => ({
      openapi: "3.1.0",
      info: { title: "Muster", version },
      security: [{ key: [] }],
      components: {
        securitySchemes: { key: { type: "http", scheme: "bearer" } },
        schemas: { Failure: toSchema(z.object({ ok: z.literal(false), error: errorBodySchema })) },
      },
      paths: byPath([
        ...[...routes, self].map(describeRoute),
        ...Object.entries(appRouter._def.procedures).map(describeProcedure),
      ]),
    }),
  });
  return self;
}

/** A path may have several methods. */
function byPath(operations: [string, object][]): Record<string, object> {
  const paths: Record<string, object> = {};
  for (const [path, operation] of operations) paths[path] = { ...paths[path], ...operation };
  return paths;
}

function describeRoute({
  method,
  path,
  summary,
  open,
  input,
  takesBytes,
  takesAnyBody,
  headers = {},
  output,
  produces = [],
}: Route): [string, object] {
  const schema = input && toSchema(input);
  const query = Object.entries(method === "GET" ? (schema?.properties ?? {}) : {});
  const content = {
    ...Object.fromEntries(produces.map((type) => [type, {}])),
    ...(output && jsonContent(toSchema(output))),
  };
  const operation = {
    summary,
    ...(open && { security: [] }),
    parameters: [
      ...Array.from(path.matchAll(PATH_PARAMETER), ([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...query.map(([name, each]) => ({
        name,
        in: "query",
        required: schema?.required?.includes(name) ?? false,
        schema: each,
      })),
      ...Object.entries(headers).map(([name, description]) => ({
        name,
        in: "header",
        description,
        schema: { type: "string" },
      })),
    ],
    ...(method === "POST" && schema && { requestBody: { required: true, content: jsonContent(schema) } }),
    ...(takesBytes && { requestBody: { required: true, content: { "application/octet-stream": {} } } }),
    ...(takesAnyBody && { requestBody: { content: { "*/*": {} } } }),
    responses: {
      "2XX": { description: "Success", content },
      default: { description: "Failure", content: jsonContent({ $ref: "#/components/schemas/Failure" }) },
    },
  };
  return [path.replaceAll(PATH_PARAMETER, "{$1}"), { [method.toLowerCase()]: operation }];
}

function describeProcedure([name, procedure]: [string, unknown]): [string, object] {
  const { type, inputs } = (procedure as AnyTRPCProcedure)._def;
  const content = inputs[0] && jsonContent(toSchema(inputs[0] as z.ZodType));
  const operation = {
    summary: `tRPC ${type}`,
    tags: ["trpc"],
    "x-trpc-type": type,
    ...(content &&
      (type === "mutation" ? { requestBody: { content } } : { parameters: [{ name: "input", in: "query", content }] })),
    responses: { default: { description: "tRPC's envelope: `result.data`, or `error`" } },
  };
  return [`/trpc/${name}`, { [type === "mutation" ? "post" : "get"]: operation }];
}

function toSchema(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}

function jsonContent(schema: object): object {
  return { [JSON_TYPE]: { schema } };
}
