// Each of these would take JavaScript's engine longer than a lifetime.
import { expect, test } from "vitest";
import { getValidator } from "../src/tools/outside/mcp-schemas.ts";
import { ownTool } from "../src/tools/outside/own-tool.ts";

const parameters = {
  type: "object",
  properties: { words: { type: "string", pattern: String.raw`^(\w+ ?)+$` } },
} as const;
const SLOW = { words: `${"a".repeat(100)}!` };

test("an own tool refuses a value on which its pattern backtracks, and checks the next as usual", async () => {
  const config = { description: "Say", parameters, command: ["echo", "{words}"], env: {}, readOnly: true };
  const schema = ownTool("say", config as never).parameters;
  expect(schema.safeParse(SLOW).error?.message).toContain("took too long");
  await Promise.resolve();
  expect(schema.safeParse({ words: "!" }).error?.issues).toMatchObject([{ path: ["words"] }]);
  expect(schema.parse({ words: "two words" })).toEqual({ words: "two words" });
});

test("an MCP server is left to check a value on which its pattern backtracks", () => {
  const validate = getValidator(parameters);
  expect(validate({ words: "!" }).valid).toBe(false);
  expect(validate(SLOW).valid).toBe(true);
});
