import * as fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { HAS_MODEL_SERVERS, startLlamaCpp, startOllama } from "../../../e2e/support/model-servers.ts";
import { ODD_SCHEMAS } from "../../../e2e/support/odd-schemas.ts";
import { reservePort } from "../../../e2e/support/ports.ts";
import { checkClaudeTools } from "../../../e2e/support/providers/anthropic.ts";
import { eachSchema, lacksItems } from "../../../e2e/support/providers/rules.ts";
import { portableTool } from "../src/tools/outside/portable-tool.ts";

const base = {
  name: "t",
  description: "T",
  parameters: z.record(z.string(), z.unknown()),
  changes: () => false,
  execute: async () => ({ content: [] }),
};
const toolOf = (schema: unknown) => portableTool(base, schema, "rule");
const shown = (schema: unknown) => JSON.parse(JSON.stringify(toolOf(schema).jsonSchema));

test("a plain schema stays as it is", () => {
  const properties = {
    a: { type: "string", description: "A", enum: ["x"], default: "x" },
    b: { type: "array", items: { type: "integer", minimum: 1 }, maxItems: 3 },
  };
  const schema = { type: "object", properties, required: ["a"], additionalProperties: false };
  expect(shown(schema)).toEqual(schema);
});

test("alternatives at the top become parameters, and the description says which go together", () => {
  const { schema } = ODD_SCHEMAS.union!;
  expect(shown(schema)).toEqual({
    type: "object",
    properties: { kind: { type: "string", enum: ["id", "name"] }, id: { type: "integer" }, name: { type: "string" } },
    required: ["kind"],
  });
  expect(toolOf(schema).description).toBe('T\nGive one of these sets: kind="id", id; kind="name", name.');
});

test("references that double at each level are spelled out only so far", () => {
  const level = (n: number) => ({ $ref: `#/$defs/${n}` });
  const $defs = Array.from({ length: 40 }, (_, n) => ({
    properties: Object.fromEntries([..."abcd"].map((key) => [key, level(n + 1)])),
  }));
  expect(shown({ ...level(0), $defs }).properties.a.properties.b.type).toBe("object");
});

test("whatever a server writes, the tool is either withheld or fit for a provider, and each name maps back", async () => {
  const key = fc.oneof(fc.constantFrom("a", "a b", "a[b]", "a_b", "", "é", "constructor", "k".repeat(70)), fc.string());
  const junk = fc.jsonValue({ maxDepth: 1 });
  const { schema } = fc.letrec((tie) => {
    const or = (usual: fc.Arbitrary<unknown>) =>
      fc.oneof({ arbitrary: usual, weight: 6 }, { arbitrary: junk, weight: 1 });
    const list = or(fc.array(tie("schema"), { maxLength: 2 }));
    const keywords = {
      type: or(fc.constantFrom("object", "object", "array", "string", "int", ["array", "null"])),
      properties: or(fc.dictionary(key, tie("schema"), { maxKeys: 3 })),
      required: or(fc.array(key, { maxLength: 2 })),
      items: fc.oneof(tie("schema"), list),
      $ref: or(fc.constantFrom("#", "#/properties/a", "#/anyOf/0", "#/%", "#/__proto__")),
      anyOf: list,
      oneOf: list,
      allOf: list,
      additionalProperties: tie("schema"),
      enum: junk,
      exclusiveMinimum: junk,
    };
    return {
      schema: fc.oneof(
        { maxDepth: 3 },
        junk,
        fc.record(keywords, { requiredKeys: [] }),
        fc.record(keywords, { requiredKeys: [] }),
      ),
    };
  });
  let offered = 0;
  const property = fc.property(schema, (written) => {
    const parameters = shown(written);
    checkClaudeTools([{ name: "t", parameters }]);
    eachSchema(parameters, (node) => expect(lacksItems(node) || "$ref" in node).toBe(false));
    const names = Object.keys(parameters.properties ?? {});
    expect(names).toEqual(expect.arrayContaining(parameters.required ?? []));
    const sent = toolOf(written).parameters.parse(Object.fromEntries(names.map((name) => [name, 1])));
    expect(Object.keys(sent)).toHaveLength(names.length);
    if (names.length > 0) offered++;
  });
  await fc.assert(property, { seed: 8, numRuns: 500 });
  expect(offered).toBeGreaterThan(50);
});

test.skipIf(!HAS_MODEL_SERVERS)("llama.cpp and Ollama take each odd schema once it is rewritten", async () => {
  await using llamaCpp = await startLlamaCpp(8192, await reservePort());
  await using ollama = await startOllama({ tiny: "" });
  const accepts = async (url: string, parameters: unknown) => {
    const tools = [{ type: "function", function: { name: "t", description: "T", parameters } }];
    const messages = [{ role: "user", content: "Hello." }];
    const body = JSON.stringify({ model: "tiny", messages, tools, max_tokens: 1 });
    return (await fetch(`${url}/v1/chat/completions`, { method: "POST", body })).ok;
  };
  for (const { url } of [llamaCpp, ollama]) {
    expect(await accepts(url, ODD_SCHEMAS.booleans!.schema)).toBe(false);
    for (const [name, { schema }] of Object.entries(ODD_SCHEMAS))
      expect(await accepts(url, shown(schema)), name).toBe(true);
  }
});
