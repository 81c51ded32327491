import { format } from "oxfmt";
import { expect, test } from "vitest";
import { configJsonSchema } from "../src/config/config-schema.ts";

test("docs/config.schema.json is current; `npm run docs` writes it again", async () => {
  const { code } = await format("config.schema.json", JSON.stringify(configJsonSchema()), { printWidth: 120 });
  await expect(code).toMatchFileSnapshot("../../../docs/config.schema.json");
});
