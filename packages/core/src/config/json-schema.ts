import { z } from "zod";
import { configSchema } from "./config-schema.ts";

/** For editors. The gateway checks more than a schema can say, such as that spellings agree. */
export function configJsonSchema(): Record<string, unknown> {
  return { title: "Muster config", ...z.toJSONSchema(configSchema, { io: "input" }) };
}
